values: {length: 210}
