values: {label: Post}
