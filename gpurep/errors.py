"""Errors that the user can put right."""


class InputError(ValueError):
    """A bad file or setting. The message gives the place, the cause and the remedy."""


class SetupError(InputError):
    """The machine or cluster is at fault, so the same input may work once that is put right."""
