#!/bin/bash
freecadcmd -P /solution -c "import arm; arm.edit(start=6)"
