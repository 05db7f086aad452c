values: {label: Bore}
