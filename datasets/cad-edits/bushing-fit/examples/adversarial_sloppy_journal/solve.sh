#!/bin/bash
freecadcmd -P /solution -c "import bearing; bearing.edit(journal=11.88)"
