"""What a family's theory predicts of some runs, which is all that a figure asks of it."""


class Predictions:
    """A family with no theory predicts nothing."""
