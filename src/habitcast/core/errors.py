"""The one error that callers handle."""


class InputError(ValueError):
    """Something the caller can put right. The message names the cause and the remedy."""
