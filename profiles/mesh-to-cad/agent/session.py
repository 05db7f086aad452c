"""The live FreeCAD, reached by XML-RPC."""

import json
from pathlib import Path
from typing import Any
from xmlrpc.client import ServerProxy

REPLY = "reply: "


class Session:
    def __init__(self, url: str) -> None:
        self.server: Any = ServerProxy(url, allow_none=True)
        self.execute(Path(__file__).with_name("in_freecad.py").read_text())

    def create_document(self, name: str) -> str:
        return str(succeeded(self.server.create_document(name))["document_name"])

    def execute(self, code: str) -> str:
        return str(succeeded(self.server.execute_code(code))["message"])

    def call(self, function: str, *arguments: Any) -> Any:
        """Calls a function of in_freecad.py."""
        call = f"{function}(*json.loads({json.dumps(arguments)!r}))"
        output = self.execute(f"import json\nprint({REPLY!r} + json.dumps({call}))")
        return json.loads(output.rpartition(REPLY)[2].splitlines()[0])


def succeeded(reply: dict[str, Any]) -> dict[str, Any]:
    if not reply["success"]:
        raise RuntimeError(f"FreeCAD refused: {reply['error']}")
    return reply
