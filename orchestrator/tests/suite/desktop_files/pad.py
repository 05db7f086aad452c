"""A small app that writes down the input that it gets, as lines of JSON."""

import json
import os
import tkinter

window = tkinter.Tk()
window.title("Note pad")
log = open("events.jsonl", "a", buffering=1)  # noqa: SIM115 - open for as long as the app runs
press_times = set()


def note(*event):
    print(json.dumps(event, ensure_ascii=False), file=log)


def held(event):
    return "+".join(name for name, bit in [("ctrl", 4), ("shift", 1)] if event.state & bit)


def pressed(event):
    if event.time in press_times:
        note("Qt would miss a double click, as two presses share a millisecond")
    press_times.add(event.time)
    note("press", event.num, event.x_root, event.y_root, held(event))
    window.configure(background=f"#{event.x_root % 256:02x}{event.y_root % 256:02x}00")


def key(event):
    if event.keysym == "F9":
        os.abort()
    if not event.keysym.endswith("_L"):
        note("key", event.keysym, held(event))


window.bind("<ButtonPress>", pressed)
window.bind("<ButtonRelease-1>", lambda event: note("release", event.x_root, event.y_root))
window.bind("<KeyPress>", key)
window.mainloop()
