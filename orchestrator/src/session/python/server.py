"""The managed session: freecad-mcp's XML-RPC methods, served by a FreeCAD with no GUI.

It says on stdout when it is `ready`, `busy` and `idle`. A line on stdin makes it save the open documents and end.
"""

import contextlib
import faulthandler
import io
import os
import re
import select
from collections.abc import Iterator
from typing import Any
from xmlrpc.server import SimpleXMLRPCServer

import documents
import FreeCAD
import objects
from objects import Plain

MCP_PROTOCOL_VERSION = 1
# XML cannot carry these, and one of them would make the whole reply unreadable.
NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def failure(error: BaseException, output: str = "") -> Plain:
    text = f"{type(error).__name__}: {error}" + (f"\nOutput: {output}" if output else "")
    return {"success": False, "error": NOT_XML.sub("\ufffd", text)}


def recomputed(target: Any) -> Plain:
    target.Document.recompute()
    if target.isValid():
        return {"success": True, "object_name": target.Name}
    return {"success": False, "object_name": target.Name, "error": f"{target.Name}: {target.getStatusString()}"}


class Methods:
    """Each public method can be called."""

    def __init__(self) -> None:
        self._names: Plain = {"__name__": "__main__", "FreeCAD": FreeCAD, "App": FreeCAD}

    def ping(self) -> bool:
        return True

    def get_rpc_status(self) -> Plain:
        return {
            "success": True,
            "rpc_server": "running",
            "gui_dispatch": {"state": "healthy"},
            "protocol_version": MCP_PROTOCOL_VERSION,
        }

    def list_documents(self) -> list[str]:
        return list(FreeCAD.listDocuments())

    def create_document(self, name: str = "New_Document") -> Plain:
        return {"success": True, "document_name": FreeCAD.newDocument(name).Name}

    def reload_document(self, name: str) -> Plain:
        path = FreeCAD.getDocument(name).FileName
        if not os.path.isfile(path):
            raise FileNotFoundError(f"Document '{name}' has no file to reload from")
        FreeCAD.closeDocument(name)
        return {"success": True, "document_name": FreeCAD.openDocument(path).Name}

    def create_object(self, document: str, wanted: Plain) -> Plain:
        properties = wanted.get("Properties") or {}
        owner = FreeCAD.getDocument(document)
        made = objects.create(owner, wanted["Type"], wanted.get("Name", "New_Object"), properties)
        if wanted.get("Analysis"):
            objects.find(owner, wanted["Analysis"]).addObject(made)
        objects.set_properties(made, properties)
        return recomputed(made)

    def edit_object(self, document: str, name: str, wanted: Plain) -> Plain:
        target = objects.find(FreeCAD.getDocument(document), name)
        objects.set_properties(target, wanted.get("Properties") or {})
        return recomputed(target)

    def delete_object(self, document: str, name: str) -> Plain:
        owner = FreeCAD.getDocument(document)
        owner.removeObject(objects.find(owner, name).Name)
        owner.recompute()
        return {"success": True, "object_name": name}

    def get_objects(self, document: str) -> list[Plain]:
        owner = FreeCAD.listDocuments().get(document)
        return [objects.describe(target) for target in owner.Objects] if owner else []

    def get_object(self, document: str, name: str) -> Plain | None:
        owner = FreeCAD.listDocuments().get(document)
        target = owner.getObject(name) if owner else None
        return objects.describe(target) if target else None

    def execute_code(self, code: str, timeout: float | None = None) -> Plain:
        if timeout:
            faulthandler.dump_traceback_later(timeout, exit=True, file=2)
        output = io.StringIO()
        try:
            with contextlib.redirect_stdout(output):
                exec(code, self._names)
        except BaseException as error:  # `sys.exit()` in a script is no reason to end the session.
            return failure(error, output.getvalue())
        return {
            "success": True,
            "message": NOT_XML.sub("\ufffd", f"Python code executed.\nOutput: {output.getvalue()}"),
        }

    def get_active_screenshot(self, *_: Any) -> None:
        """There is no 3D view, and the add-on answers with nothing when it has none."""

    def get_parts_list(self) -> list[str]:
        return []


class Session:
    def __init__(self, call_limit: float) -> None:
        self.methods = Methods()
        self.call_limit = call_limit
        # FreeCAD prints progress to stdout, so stdout moves aside and becomes trueup's alone.
        self.events = os.dup(1)
        os.dup2(2, 1)
        self.orders = os.dup(0)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    def say(self, event: str) -> None:
        os.write(self.events, f"\n{event}\n".encode())

    @contextlib.contextmanager
    def working(self) -> Iterator[None]:
        """A hang inside OpenCascade cannot be interrupted, so the limit ends the process."""
        self.say("busy")
        faulthandler.dump_traceback_later(self.call_limit, exit=True, file=2)
        try:
            yield
        finally:
            faulthandler.cancel_dump_traceback_later()
            self.say("idle")

    def _dispatch(self, name: str, arguments: tuple[Any, ...]) -> Any:
        if name.startswith("_") or not hasattr(self.methods, name):
            raise NotImplementedError(f'method "{name}" is not supported')
        with self.working():
            try:
                return getattr(self.methods, name)(*arguments)
            except Exception as error:
                return failure(error)


def serve(port: int, call_limit: float) -> None:
    session, workdir = Session(call_limit), os.getcwd()
    server = SimpleXMLRPCServer(("127.0.0.1", port), logRequests=False, allow_none=True)
    server.register_instance(session)
    session.say("ready")
    while session.orders not in select.select([server.fileno(), session.orders], [], [])[0]:
        server.handle_request()
    with session.working():
        documents.claim(list(FreeCAD.listDocuments()))
        documents.save_claimed(workdir)
    session.say("saved")
    os._exit(0)
