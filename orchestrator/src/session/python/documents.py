"""Saves and closes the documents that a trial opened, and no others."""

import os
from typing import Any

import FreeCAD


def claimed() -> list[Any]:
    """The trial's documents that are still open.

    The list lives in FreeCAD's own memory, so it outlasts a killed trueup but never a restart of FreeCAD.
    """
    documents: list[Any] = vars(FreeCAD).setdefault("trueup_documents", [])
    still_open = list(FreeCAD.listDocuments().values())
    documents[:] = [document for document in documents if any(document is other for other in still_open)]
    return documents


def claim(names: list[str]) -> None:
    claimed().extend(document for name, document in FreeCAD.listDocuments().items() if name in names)


def save_claimed(folder: str) -> None:
    """Saves each as FOLDER/NAME.FCStd, unless the agent has put a file there itself."""
    for document in claimed():
        path = os.path.join(folder, document.Name + ".FCStd")
        if not os.path.lexists(path):
            document.saveCopy(path)


def close_claimed() -> None:
    for name in {document.Name for document in claimed()}:
        FreeCAD.closeDocument(name)
