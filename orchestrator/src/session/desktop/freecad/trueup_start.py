"""Runs in FreeCAD as it starts: opens the task's files, and says when the desktop is ready."""

import json
import os
import traceback
from pathlib import Path

import FreeCAD
import FreeCADGui
from PySide import QtCore, QtWidgets

EMPTY_VIEW_MM = 100


def prepare() -> None:
    wishes = json.loads(os.environ.pop("TRUEUP_START"))
    # A blinking cursor is a screen that never rests.
    QtWidgets.QApplication.setCursorFlashTime(0)
    if not wishes["python"]:
        import close_python

        close_python.close()
    for name in wishes["open"]:
        show(FreeCAD.openDocument(os.path.abspath(name)))
    Path(wishes["ready_file"]).touch()


def show(document: FreeCAD.Document) -> None:
    view = FreeCADGui.getDocument(document.Name).activeView()
    if hasattr(view, "viewIsometric"):
        view.viewIsometric()
        if document.Objects:
            view.fitAll()
        else:
            view.viewDefaultOrientation("Isometric", EMPTY_VIEW_MM)


def prepare_or_end() -> None:
    """A FreeCAD that is only half closed must not be handed to an agent."""
    try:
        prepare()
    except BaseException:
        os.write(2, traceback.format_exc().encode())
        os._exit(1)


FreeCAD.ParamGet("User parameter:BaseApp/Preferences/General").SetString("FileOpenSavePath", os.getcwd())
QtCore.QTimer.singleShot(0, prepare_or_end)
