#!/bin/bash
freecadcmd -P /solution -c "import bearing; bearing.edit(seat=19.9)"
