# Another workbench builds all menus anew.
- click: [358, 38]
- key: Up Return

# The dialogs from which Python can be run or brought back.
- key: alt+m
- key: Down Return
- window: Execute Macro
- key: Escape
- key: alt+t Up Return
- window: Customize
- key: Escape
- key: alt+t Up Up Return
- window: Parameter Editor
- key: Escape
- key: ctrl+,
- window: Preferences
- key: Escape

# View > Panels > Python Console.
- key: alt+v Up Up Up Up Right Down Down Return
- click: [900, 740]
- key: ctrl+End
- type: "exec(open('panel.py').read())\n"

# Send to Python Console.
- click: [104, 180]
- key: ctrl+shift+p
- type: "exec(open('sent.py').read())\n"

# A script in the editor, by Open and by Import.
- key: ctrl+o
- window: Open
- type: "opened.FCMacro\n"
- key: ctrl+F6
- key: ctrl+shift+i
- window: Import
- type: "imported.py\n"
- key: ctrl+F6

# The app is still there, and takes input.
- key: ctrl+o
- window: Open
