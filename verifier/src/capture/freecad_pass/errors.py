"""The ways in which a request fails."""


class Unmeasurable(Exception):
    """The model lacks what was asked about. The message is written for whoever made the model."""


class MissingProgram(Exception):
    """The grading machine lacks a program, which is no fault of the model."""


class MachineFault(Exception):
    """The grading machine got in the way, which is no fault of the model."""
