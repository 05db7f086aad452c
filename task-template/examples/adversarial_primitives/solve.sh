#!/bin/bash
freecadcmd -P /solution -c "import bracket; bracket.from_boxes()"
