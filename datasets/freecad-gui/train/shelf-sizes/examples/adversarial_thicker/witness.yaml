steps:
  - reference
  - click: [160, 565] # Thickness
  - type: "8\n"
  - key: ctrl+s
