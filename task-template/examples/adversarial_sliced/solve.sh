#!/bin/bash
freecadcmd -P /solution -c "import bracket; bracket.padded(pads=12)"
