#!/bin/bash
freecadcmd -P /solution -c "import bearing; bearing.edit(seat=20.02, journal=11.92)"
