"""What the core raises."""


class TrainingError(Exception):
    """Training could not give a usable model; the message says why."""


class ModelFormatError(Exception):
    """A saved model is damaged or comes from a newer release."""
