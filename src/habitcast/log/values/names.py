"""The names of events, however they are typed. No table library is imported, since `Ranker` needs this too."""

import re
import unicodedata
from functools import lru_cache

from habitcast.core import kinds
from habitcast.log.values.columns import key

#: Two events this close together may tell of one launch.
SAME_LAUNCH_SECONDS = 2
#: An app that is back this soon after a keyboard or a dialog came up was never left.
COVERED_MINUTES = 5
_OPENING = re.compile(
    r"(app|application|activity)?(launch|open|start|resume|foreground|focus|movetoforeground)(e?d)?(app|application)?"
    r"|(app|application)(click|tap|use|usage|switch)(e?d)?"
)


def _bare(text: str) -> str:
    return re.sub(r"[\s_.-]", "", unicodedata.normalize("NFKC", text).lower())


_BUILT_IN = {_bare(kind): kind for kind in (kinds.LAUNCH, *kinds.CONTEXT)}


@lru_cache(maxsize=1024)
def built_in_kind(text: str) -> str | None:
    """The launch or context kind that an event's name stands for, if any.

    >>> built_in_kind("Screen On"), built_in_kind("purchase")
    ('screen_on', None)
    """
    return _BUILT_IN.get(_bare(text))


def is_opening(text: str) -> bool:
    """Whether an event's name is one of those that products give to a launch.

    >>> is_opening("App Opened"), is_opening("purchase")
    (True, False)
    """
    return _OPENING.fullmatch(key(text)) is not None
