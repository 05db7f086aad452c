values: {z: -100}
