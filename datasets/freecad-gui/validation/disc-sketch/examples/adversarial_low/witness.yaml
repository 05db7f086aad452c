values: {height: 10}
