config_format: nemo-agents-spec-v1
name: mesh-to-cad
description: Rebuilds a mesh as a parametric FreeCAD model by measuring it. Uses no language model.
default_harness: offline
harnesses:
  offline:
    kind: command
    settings:
      # The axes to model along: the file's own (world), those of the surface's spread (principal),
      # or those that most faces are square to (faces).
      axes: world
      # Cells along the part's longest side when it is measured. More see thinner walls and take longer.
      resolution: 48
      # The most steps in the tree, each of which fits what the earlier ones left over, and the most corners in one
      # outline. More of either follows the mesh better. But only 24 corners after the first step are dimensioned:
      # further outlines are fixed in place, and the model is then less editable.
      max_steps: 2
      max_corners: 8
      # The least gain in IoU, by the agent's own estimate, that earns a step its place.
      min_gain: 0.03
      # What the agent may try besides pads.
      revolve: false
      loft: false
      cut: false
