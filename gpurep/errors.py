"""Errors that the user can put right."""


class InputError(ValueError):
    """A bad file or setting. The message gives the place, the cause and the remedy."""


class SetupError(InputError):
    """Something is missing from this machine or cluster, so the same command may work elsewhere."""


class CohortError(InputError):
    """The analysis does not suit this cohort, wherever it is run. `run` skips it, and goes on."""
