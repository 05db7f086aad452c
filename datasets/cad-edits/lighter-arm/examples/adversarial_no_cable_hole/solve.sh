#!/bin/bash
freecadcmd -P /solution -c "import arm; arm.edit(variant='no_cable_hole')"
