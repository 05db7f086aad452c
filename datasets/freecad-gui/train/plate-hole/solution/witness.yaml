values: {radius: 5, x: 80, z: -2, tilt: 0, label: Hole, row: [110, 198]}
steps:
  - click: [448, 77] # Primitive
  - click: [1060, 255]
  - type: "cy\n\t$radius"
  - click: [1140, 597] # Position, then a rotation about X
  - key: ctrl+a
  - type: "$x\t50\t$z\t\t1\t\t0\t$tilt"
  - click: [1034, 173] # Create
  - click: [1120, 173] # Close
  - click: $row # The new cylinder, in the tree
  - key: F2
  - type: "$label\n"
  - click: [104, 180] # Plate
  - click: {at: $row, hold: ctrl}
  - click: [695, 116] # Cut
  - key: ctrl+s
