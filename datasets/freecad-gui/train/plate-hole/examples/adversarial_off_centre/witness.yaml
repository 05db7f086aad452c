values: {x: 82}
