config_format: nemo-agents-spec-v1
name: cad-agent
description: Builds parts in FreeCAD.

instructions:
  system:
    content: You are a CAD assistant. Use the FreeCAD tools to do what the user asks.

default_harness: deepagents
harnesses:
  deepagents:
    kind: deepagents
    settings:
      deepagents:
        subagents: []

models:
  default: {provider: openai, model: gpt-5}

mcp:
  servers:
    freecad:
      transport: stdio
      url: freecad-mcp
      args: [--only-text-feedback]
      # The others need FreeCAD's window, its parts library or a second FreeCAD.
      allowed_tools:
        [create_document, create_object, delete_object, edit_object, execute_code, get_object, get_objects, list_documents]

runtime:
  max_turns: 60
