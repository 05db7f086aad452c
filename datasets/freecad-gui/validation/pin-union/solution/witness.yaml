values: {x: 30, z: 10, label: Stand}
steps:
  - click: [98, 198] # Pin
  - key: alt+e
  - key: l # Placement
  - click: [970, 241]
  - key: ctrl+a
  - type: "$x\t20\t$z"
  - click: [985, 747] # OK
  - click: [102, 180] # Block
  - click: {at: [98, 198], hold: ctrl}
  - click: [728, 116] # Union
  - click: [104, 180]
  - key: F2
  - type: "$label\n"
  - key: ctrl+s
