values: {row: [110, 216]}
steps:
  - click: [284, 77] # Cylinder
  - reference
