values: {radius: 10}
