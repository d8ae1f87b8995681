"""From Android's usage events to launches. It imports no table library, as it also runs beside `Ranker`."""

import re
from collections.abc import Sequence
from functools import lru_cache

from habitcast.core import kinds

#: The codes of `android.app.usage.UsageEvents.Event` that matter here.
RESUMED, NOTIFICATION_INTERRUPTION, SCREEN_INTERACTIVE, SCREEN_NON_INTERACTIVE, DEVICE_SHUTDOWN = 1, 12, 15, 16, 26
CODES = {
    "activity_resumed": RESUMED,
    "move_to_foreground": RESUMED,
    "notification_interruption": NOTIFICATION_INTERRUPTION,
    "screen_interactive": SCREEN_INTERACTIVE,
    "screen_non_interactive": SCREEN_NON_INTERACTIVE,
    "device_shutdown": DEVICE_SHUTDOWN,
}
#: What tables call the column of type codes, besides the usual names for events.
CODE_COLUMNS = ("type", "event_code", "type_code", "code")

# Each pattern matches a whole name in lower case. The phone library gets them as data, so they keep to what means
# the same in Java.
#: Home and lock screens: whoever is there has left the app before.
HOME = "|".join(
    [
        r"com\.(android|google\.android|google\.android\.apps|sec\.android\.app|motorola|huawei\.android"
        r"|hihonor\.android|oppo|coloros|realme|bbk|vivo|asus|htc|lge|nothing|microsoft|teslacoilsw|mi\.android"
        r"|transsion|sonymobile|tcl\.android|zte\.mifavor|meizu\.flyme|lenovo|zui|fairphone|amazon|gau\.go|oneplus)"
        r"\.[a-z0-9_]*launcher(3|2|ex)?",
        r"[a-z0-9_.]+\.launcher3|net\.oneplus\.(h2)?launcher|com\.(miui|sonymobile|sonyericsson)\.home",
        r"com\.mi\.android\.globallauncher|com\.sec\.android\.app\.easylauncher",
        # Launchers that people install.
        r"fr\.neamar\.kiss|app\.lawnchair(\.play)?|ch\.deletescape\.lawnchair(\.plah|\.ci)?|bitpit\.launcher",
        r"app\.olauncher|de\.mm20\.launcher2(\.release)?|ginlemon\.flower(free|pro)|com\.actionlauncher\.playstore",
        r"org\.lineageos\.trebuchet|com\.cyanogenmod\.trebuchet|foundation\.e\.blisslauncher|org\.fossify\.home",
        r"com\.anddoes\.launcher|com\.benny\.openlauncher|com\.saggitt\.omega|com\.qqlabs\.minimalistlauncher",
        # Display names.
        r"quickstep|trebuchet|lawnchair|launcher3?|(one ui|samsung experience|touchwiz|huawei|honor|xperia) home",
        r"(pixel|system|nova|poco|moto app|oneplus|microsoft|nothing|niagara|smart|kiss|miui|asus) launcher",
        # Apple's, Windows' and Linux's.
        r"(com\.apple\.)?(springboard|loginwindow)|com\.apple\.sleeplockscreen|screensaverengine",
        r"(lockapp|logonui)(\.exe)?|i3lock|swaylock|xscreensaver|(gnome|cinnamon)-screensaver|kscreenlocker_greet",
    ]
)
#: System UI, dialogs and keyboards: they come up over an app, which stays in front.
OVERLAY = "|".join(
    [
        r"android|com\.android\.(systemui|intentresolver|keyguard)",
        r"com\.(google\.|samsung\.)?android\.(permissioncontroller|packageinstaller)",
        r"android system|system ui|permission controller|package installer|intent ?resolver",
        r"[a-z0-9_.]+\.inputmethod(\.[a-z0-9_.]+)?|com\.samsung\.android\.honeyboard|com\.touchtype\.swiftkey(\.beta)?",
        r"com\.baidu\.input(_[a-z]+)?|com\.lge\.ime|com\.syntellia\.fleksy\.keyboard|com\.menny\.android\.anysoftkeyboard",
        r"helium314\.keyboard|dev\.patrickgold\.florisboard|com\.grammarly\.android\.keyboard",
        r"gboard|(samsung|google|android|swiftkey|microsoft swiftkey) keyboard( \(aosp\))?",
    ]
)


@lru_cache(maxsize=4096)
def is_home(app: str) -> bool:
    """Whether a package or a display name is that of a well-known home or lock screen."""
    return re.fullmatch(HOME, app.lower()) is not None


@lru_cache(maxsize=4096)
def is_overlay(app: str) -> bool:
    """Whether it is System UI, a system dialog or a keyboard."""
    return re.fullmatch(OVERLAY, app.lower()) is not None


def is_system(app: str) -> bool:
    """Whether it is any of those, and so no app to forecast.

    >>> [is_system(app) for app in ("Pixel Launcher", "LockApp.exe", "com.epicgames.launcher")]
    [True, True, False]
    """
    return is_home(app) or is_overlay(app)


def code_of(spelled: object) -> int | None:
    """An event's type code, from its number or its name in any spelling. None for other names.

    >>> [code_of(each) for each in (1, "15.0", "Screen Non-interactive", "Unknown importance: 12", "launch")]
    [1, 15, 16, 12, None]
    """
    text = str(spelled).strip().lower()
    # Chronicle writes the codes that it has no name for in this way.
    if number := re.fullmatch(r"(?:unknown importance: *)?([0-9]{1,4})(?:\.0)?", text):
        return int(number[1])
    return CODES.get(re.sub(r"[ -]", "_", text))


class Cleaner:
    """Reads one phone's events in time order, and says which are launches, notifications and screen changes.

    Android reports a resume for each activity, so a run of one package's resumes is one launch unless the home
    screen or a dark screen came between. `home` names home screens beyond the well-known ones.

    >>> cleaner = Cleaner()
    >>> [cleaner.feed(package, 1) for package in ("mail", "com.android.systemui", "mail", "Quickstep", "mail")]
    ['launch', None, None, None, 'launch']
    """

    def __init__(self, home: Sequence[str] = ()) -> None:
        self._home = frozenset(name.lower() for name in home)
        #: All that is remembered between events, as JSON: the app in front, and the last screen event.
        self.state: dict[str, str | None] = {"front": None, "screen": None}

    def feed(self, package: str, code: int) -> str | None:
        """The kind of this event, or None if it is to be dropped."""
        if code == RESUMED:
            return self._resume(package)
        if code == NOTIFICATION_INTERRUPTION:
            return None if not package or self._is_home(package) or is_overlay(package) else kinds.NOTIFICATION
        if code == SCREEN_INTERACTIVE:
            return self._screen(kinds.SCREEN_ON)
        if code == SCREEN_NON_INTERACTIVE:
            self.state = {**self.state, "front": None}
            return self._screen(kinds.SCREEN_OFF)
        if code == DEVICE_SHUTDOWN:
            self.state = dict.fromkeys(self.state)
        return None

    def _resume(self, package: str) -> str | None:
        if not package or package == self.state["front"] or is_overlay(package):
            return None
        at_home = self._is_home(package)
        self.state = {**self.state, "front": None if at_home else package}
        return None if at_home else kinds.LAUNCH

    def _is_home(self, package: str) -> bool:
        return package.lower() in self._home or is_home(package)

    def _screen(self, kind: str) -> str | None:
        # An unlock after a wake, or a second profile's copy of an event, changes nothing.
        if self.state["screen"] == kind:
            return None
        self.state = {**self.state, "screen": kind}
        return kind
