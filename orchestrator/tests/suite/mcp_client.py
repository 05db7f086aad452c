"""An agent that builds a drilled box through the real freecad-mcp server, over stdio."""

import itertools
import json
import subprocess

server = subprocess.Popen(["freecad-mcp"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
ids = itertools.count(1)


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)


def request(method, **params):
    send(id=next(ids), method=method, params=params)
    return next(reply for reply in map(json.loads, server.stdout) if "id" in reply)["result"]


def tool(name, /, fails=False, **arguments):
    result = request("tools/call", name=name, arguments=arguments)
    assert bool(result.get("isError")) == fails, result
    return result["content"][0]["text"]


def create(kind, name, **properties):
    tool("create_object", doc_name="model", obj_type=kind, obj_name=name, obj_properties=properties)


request("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo={"name": "test", "version": "1"})
send(method="notifications/initialized")
assert tool("create_document", name="model") == "Document 'model' created successfully"
create("Part::Box", "Box", Length=1, ViewObject={"ShapeColor": [1, 0, 0, 1]})
create("Part::Cylinder", "Drill", Radius=1, Placement={"Base": {"x": 5, "y": 5, "z": 0}})
create("Part::Cut", "Cut", Base="Box", Tool="Drill")
create("Part::Tube", "Tube", InnerRadius=1, OuterRadius=2, Height=3)
create("Draft::Wire", "Wire", Points=[{"x": 0, "y": 0, "z": 0}, {"x": 1, "y": 1, "z": 0}])
tool("delete_object", doc_name="model", obj_name="Tube")
tool("edit_object", doc_name="model", obj_name="Box", obj_properties={"Length": 37.5})
cut = json.loads(tool("get_object", doc_name="model", obj_name="Cut"))
assert abs(cut["Shape"]["Volume"] - (3750 - 31.416)) < 0.01, cut
assert len(json.loads(tool("get_objects", doc_name="model"))) == 4
assert "model" in tool("list_documents")
assert "42" in tool("execute_code", code="print(6 * 7)")
assert "ZeroDivisionError" in tool("execute_code", fails=True, code="1 / 0")
