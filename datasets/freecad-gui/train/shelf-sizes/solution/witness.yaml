values: {length: 120, hole: 8}
steps:
  - click: [104, 180] # Sizes
  - click: [160, 546] # Length
  - type: "$length\n"
  - click: [160, 527] # HoleDiameter
  - type: "$hole\n"
  - key: ctrl+s
