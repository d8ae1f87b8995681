"""The tables behind each section of the report. They come from the tasks; a part only chooses and arranges them."""

from habitcast.core.errors import InputError


class OffTopic(InputError):
    """A forecast that the log was never about, so that the page need not mention it."""
