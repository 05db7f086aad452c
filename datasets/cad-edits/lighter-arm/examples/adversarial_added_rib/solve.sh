#!/bin/bash
freecadcmd -P /solution -c "import arm; arm.edit(variant='added_rib')"
