"""The one error that callers handle, and the wording of options in messages.

Messages are written with the command line's flags, and put a flag's value in quotes: `--phones 'each'`.
A Python caller reads the same message with keywords: `phones='each'`.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_ON_COMMAND_LINE = ContextVar("on_command_line", default=False)
#: The flags whose keyword is not their own name.
_KEYWORDS = {"set": "settings", "ignore-app": "ignore_apps", "quiet-day": "quiet_days", "device": "settings['device']"}
_QUOTED = r"'[^']*'|\"[^\"]*\""
# Quoted text is matched first and left alone, since it may come from the user's log.
_FLAG = re.compile(rf"(?<!\w)(?:{_QUOTED})|(?<![^\s(])--(?P<flag>[a-z][a-z-]*[a-z])(?: (?P<value>{_QUOTED}|\d+\b))?")


class InputError(ValueError):
    """Something the caller can put right. The message names the cause and the remedy.

    >>> print(InputError("Found no user column. Name it with --user, or give --phones 'one'."))
    Found no user column. Name it with user=, or give phones='one'.
    """

    def __str__(self) -> str:
        return worded(super().__str__())


def worded(message: str) -> str:
    """A message as its reader would write the options in it."""
    return message if _ON_COMMAND_LINE.get() else _FLAG.sub(_as_keyword, message)


@contextmanager
def on_command_line() -> Iterator[None]:
    """Within the block, messages name flags."""
    token = _ON_COMMAND_LINE.set(True)
    try:
        yield
    finally:
        _ON_COMMAND_LINE.reset(token)


def _as_keyword(match: re.Match[str]) -> str:
    if not (flag := match["flag"]):
        return match[0]
    if flag.startswith("no-"):
        return f"{flag.removeprefix('no-')}=False"
    return f"{_KEYWORDS.get(flag, flag.replace('-', '_'))}={match['value'] or ''}"
