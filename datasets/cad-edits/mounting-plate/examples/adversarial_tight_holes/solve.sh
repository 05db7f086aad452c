#!/bin/bash
freecadcmd -P /solution -c "import plate; plate.edit(holes=6)"
