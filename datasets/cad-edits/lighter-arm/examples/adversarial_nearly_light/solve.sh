#!/bin/bash
freecadcmd -P /solution -c "import arm; arm.edit(depth=3)"
