#!/bin/bash
freecadcmd -P /solution -c "import plate; plate.edit(variant='blind_bore')"
