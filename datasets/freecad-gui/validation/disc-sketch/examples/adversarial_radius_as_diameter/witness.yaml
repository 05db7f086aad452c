values: {diameter: 20}
