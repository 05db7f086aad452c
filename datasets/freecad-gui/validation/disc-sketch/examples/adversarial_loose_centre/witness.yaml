values: {centre: [620, 430]}
