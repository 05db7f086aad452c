"""Run from an open console: closes Python, and then does what only a missed button or an exported file could."""

import os
import sys

import close_python
import FreeCADGui

close_python.close()
sys.path.append("/app")
# It would stay open, and this would never end.
FreeCADGui.showPreferences()
with open("/app/refused.txt", "w") as refused:
    for attempt in (lambda: __import__("panel"), lambda: os.system("true")):
        try:
            attempt()
        except PermissionError as error:
            print(error, file=refused)
