#!/bin/bash
freecadcmd -P /solution -c "import bearing; bearing.edit(seat=20.07)"
