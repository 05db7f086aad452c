"""Closes the ways to Python that FreeCAD's window offers."""

import os
import sys
from collections.abc import Callable
from typing import Any

import FreeCAD
import FreeCADGui
from PySide import QtCore, QtWidgets

# By the start of their names.
COMMANDS = (
    # Macros and the console
    *("Std_DlgMacro", "Std_Macro", "Std_RecentMacros", "Std_OpenMacrosFolder", "Std_ToggleBreakpoint"),
    *("Std_SendToPythonConsole", "Std_CommandLine"),
    # What could bring them back, or pack a script into a model
    *("Std_DlgCustomize", "Std_DlgParameter", "Std_DlgPreferences", "Std_AddonMgr", "Std_RestartInSafeMode"),
    *("Std_ProjectUtil", "Std_TextDocument"),
    # What starts another program
    *("Std_DependencyGraph", "Std_ExportDependencyGraph", "Mesh_RemeshGmsh", "Std_WhatsThis", "Std_OnlineHelp"),
    *("Std_FreeCAD", "Std_ReportBug", "Std_DevHandbook", "Std_PythonHelp"),
)
# Other buttons lead to some of these.
DIALOGS = ("DlgPreferencesImp", "DlgCustomizeImp", "DlgParameterImp", "DlgMacroExecuteImp", "DlgMacroRecordImp")
SCRIPTS = (".py", ".fcmacro", ".fcscript")
PROCESS_EVENTS = {"os.exec", "os.fork", "os.forkpty", "os.posix_spawn", "os.spawn", "os.system", "subprocess.Popen"}
INSTALLED = tuple(os.path.realpath(folder) + os.sep for folder in (sys.prefix, FreeCAD.getHomePath()))


def close() -> None:
    window = FreeCADGui.getMainWindow()
    # FreeCAD writes to the console, so it must stay. Disabled, it takes no key, click or drop.
    console().setEnabled(False)
    hide_commands()
    window.workbenchActivated.connect(hide_commands)
    QtWidgets.QApplication.instance().focusChanged.connect(dismiss_dialog)
    for name in ("open", "insert"):
        setattr(FreeCADGui, name, refusing_scripts(getattr(FreeCADGui, name)))
    sys.addaudithook(audit)


def console() -> QtWidgets.QDockWidget:
    return FreeCADGui.getMainWindow().findChild(QtWidgets.QDockWidget, "Python console")


def hide_commands(_workbench: str = "") -> None:
    """A hidden action is in no menu or toolbar, and its shortcut is dead."""
    window = FreeCADGui.getMainWindow()
    commands = (FreeCADGui.Command.get(name) for name in FreeCADGui.listCommands() if name.startswith(COMMANDS))
    actions = [action for command in commands for action in command.getAction()]
    actions += [action for action in window.menuBar().actions() if action.data() == "&Macro"]
    for panel in (console(), window.findChild(QtWidgets.QToolBar, "Macro")):
        panel.hide()
        actions.append(panel.toggleViewAction())
    for action in actions:
        action.setVisible(False)
        action.blockSignals(True)


def dismiss_dialog(_old: QtWidgets.QWidget, new: QtWidgets.QWidget | None) -> None:
    if new is not None and new.window().metaObject().className().endswith(DIALOGS):
        new.window().setEnabled(False)
        QtCore.QTimer.singleShot(0, new.window().close)


def refusing_scripts(load: Callable[..., object]) -> Callable[..., object]:
    """File > Open, Import and a dropped file all come through here."""

    def checked(path: str, *more: object) -> object:
        if path.lower().endswith(SCRIPTS):
            raise PermissionError("scripts cannot be opened in this task")
        return load(path, *more)

    return checked


def audit(event: str, arguments: tuple[Any, ...]) -> None:
    """Export can write a file of any name and text, so only FreeCAD's own files may run."""
    if event in PROCESS_EVENTS:
        raise PermissionError("programs cannot be started in this task")
    file = arguments[1] if event == "compile" else None
    if isinstance(file, str) and os.path.isfile(file) and not os.path.realpath(file).startswith(INSTALLED):
        raise PermissionError("scripts cannot be run in this task")
