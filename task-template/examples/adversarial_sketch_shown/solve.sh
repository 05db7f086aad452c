#!/bin/bash
freecadcmd -P /solution -c "import bracket; bracket.padded(show_sketch=True)"
