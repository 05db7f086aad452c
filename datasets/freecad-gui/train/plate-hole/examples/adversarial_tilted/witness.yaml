values: {tilt: 5}
