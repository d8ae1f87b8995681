"""The names of events, however they are typed. No table library is imported, since `Ranker` needs this too."""

import re
import unicodedata
from functools import lru_cache

from habitcast.core import kinds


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
