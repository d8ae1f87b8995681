"""From Android's usage events to launches. It imports no table library, as it also runs beside `Ranker`."""

import re
from collections.abc import Sequence

from habitcast.core import kinds

#: The codes of `android.app.usage.UsageEvents.Event` that matter here.
RESUMED, SCREEN_INTERACTIVE, SCREEN_NON_INTERACTIVE, DEVICE_SHUTDOWN = 1, 15, 16, 26

_HOME = re.compile(
    r"com\.(android|google\.android|google\.android\.apps|sec\.android\.app|motorola|huawei\.android|hihonor\.android"
    r"|oppo|coloros|bbk|vivo|asus|htc|lge|nothing|microsoft|teslacoilsw|mi\.android|transsion)\.\w*launcher\d*"
    r"|net\.oneplus\.launcher|com\.miui\.home|com\.sonymobile\.home|com\.sonyericsson\.home"
    r"|quickstep|one ui home|samsung experience home|touchwiz home|(huawei|honor|xperia) home"
    r"|(pixel|system|nova|poco|moto app|oneplus|microsoft|nothing) launcher|launcher3?",
    re.IGNORECASE,
)
_OVERLAY = re.compile(
    r"android|com\.android\.(systemui|intentresolver)"
    r"|com\.(google\.)?android\.(permissioncontroller|packageinstaller)"
    r"|android system|system ui|permission controller|package installer|intent ?resolver",
    re.IGNORECASE,
)


class Cleaner:
    """Reads one phone's events in time order, and says which are launches and screen changes.

    Android reports a resume for each activity, so a run of one package's resumes is one launch unless the home
    screen or a dark screen came between. `home` names home screens beyond the well-known ones.

    >>> cleaner = Cleaner()
    >>> [cleaner.feed(package, 1) for package in ("mail", "com.android.systemui", "mail", "Quickstep", "mail")]
    ['launch', None, None, None, 'launch']
    """

    def __init__(self, home: Sequence[str] = ()) -> None:
        self._home = frozenset(home)
        #: All that is remembered between events, as JSON: the app in front, and the last screen event.
        self.state: dict[str, str | None] = {"front": None, "screen": None}

    def feed(self, package: str, code: int) -> str | None:
        """The kind of this event, or None if it is to be dropped."""
        if code == RESUMED:
            return self._resume(package)
        if code == SCREEN_INTERACTIVE:
            return self._screen(kinds.SCREEN_ON)
        if code == SCREEN_NON_INTERACTIVE:
            self.state = {**self.state, "front": None}
            return self._screen(kinds.SCREEN_OFF)
        if code == DEVICE_SHUTDOWN:
            self.state = dict.fromkeys(self.state)
        return None

    def _resume(self, package: str) -> str | None:
        if not package or package == self.state["front"] or _OVERLAY.fullmatch(package):
            return None
        at_home = package in self._home or _HOME.fullmatch(package)
        self.state = {**self.state, "front": None if at_home else package}
        return None if at_home else kinds.LAUNCH

    def _screen(self, kind: str) -> str | None:
        # An unlock after a wake, or a second profile's copy of an event, changes nothing.
        if self.state["screen"] == kind:
            return None
        self.state = {**self.state, "screen": kind}
        return kind
