values: {hole: 4}
