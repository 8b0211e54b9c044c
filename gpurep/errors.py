"""Errors that the user can put right."""


class InputError(ValueError):
    """A bad file or setting. The message gives the place, the cause and the remedy."""
