values: {z: 11}
