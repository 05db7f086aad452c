values: {x: 25}
