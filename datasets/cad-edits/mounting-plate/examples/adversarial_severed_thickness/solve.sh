#!/bin/bash
freecadcmd -P /solution -c "import plate; plate.edit(variant='severed_thickness')"
