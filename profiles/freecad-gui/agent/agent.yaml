config_format: nemo-agents-spec-v1
name: freecad-gui
description: Changes models in FreeCAD's window.

instructions:
  system:
    content: You operate FreeCAD. Do what the user asks, and then say what you did.

default_harness: deepagents
harnesses:
  deepagents:
    kind: deepagents
    settings:
      computer: {keep_screenshots: 3}

models:
  default: {provider: openai, model: gpt-5}

runtime:
  max_turns: 100
