values: {centre: [594, 455], diameter: 40, height: 12}
steps:
  - click: [358, 38] # The workbench
  - key: Up Return # Part Design
  - click: [62, 116] # New Sketch
  - click: [1020, 249] # XY-plane
  - click: [1064, 173] # OK
  - click: [287, 116] # Circle
  - click: $centre
  - move: [700, 380]
  - type: "$diameter\n"
  - click: [1104, 211] # Close
  - click: [254, 116] # Pad
  - type: "$height\n"
  - key: ctrl+s
