#!/bin/bash
freecadcmd -P /solution -c "import arm; arm.edit(depth=4.8, flange=5)"
