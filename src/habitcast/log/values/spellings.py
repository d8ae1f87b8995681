"""From the look of a written time to the `strptime` format that reads it."""

import datetime as dt
import re
import unicodedata
import zoneinfo
from collections.abc import Iterator

import polars as pl

from habitcast.core.errors import InputError

#: The spellings of numbers, which are read by their size.
WHOLE, DECIMAL = "whole", "decimal"
_MOST_SPELLINGS = 24

# These patterns describe a value whose digits have all been replaced by 0.
_NUMBER = re.compile(r"[+-]?0+([.,]0*)?(E[+-]?0+)?", re.IGNORECASE)
_PARTS = re.compile(
    r"(?P<weekday>(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*(?=,? ))?(?P<comma>,? )?(?P<date>.{6,24}?)"
    r"(?:(?P<gap>T|_|:|,? +(?:at |- )?)(?P<clock>00?[:.h]00(?:[:.]00)?|000000)(?P<fraction>\.0+)?(?P<half> ?[AP]M)?"
    r"(?P<zone> ?(?:Z|UTC|GMT)?)(?P<offset>[+-]00(?::?00)?)?)?",
    re.IGNORECASE,
)
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATES = {
    r"0000([-/.]|\. )00?\1(?:00?)(\.?)": r"%Y\1%m\1%d\2",
    r"0000年00?月00?日": "%Y年%m月%d日",
    r"00000000": "%Y%m%d",
    r"00?([-/.]|\. )00?\1(?:0000)": r"%1\1%2\1%Y",
    r"00?([-/.])00?\1(?:00)": r"%1\1%2\1%y",
    rf"00?([- /]|\. |){_MONTH}([- /]|[.,] |)0000": r"%d\1%B\2%Y",
    rf"00?([- /]){_MONTH}\1(?:00)": r"%d\1%B\1%y",
    rf"{_MONTH}(\.? |-)00?(,? |-)0000": r"%B\1%d\2%Y",
}
#: What `strptime` cannot take.
_REWRITES = {
    r"(?i)([ap])\. ?m\.$": "${1}M",
    r"(:\d\d),(\d)": "$1.$2",
    # The year at the end, as C and Java print it.
    r"^(\w{3} \w{3}) +(\d\d?) (\d\d:.+) (\d{4})$": "$1 $2 $4 $3",
    # An offset of one digit; and the zone's name after an offset, as JavaScript, Java and Go print it.
    r"(UTC|GMT)([+-])(\d(?::\d\d)?)\b": "${1}${2}0$3",
    r"(:\d\d.*[+-]\d\d:?\d\d) ?(\(.*\)|\[.*\]|[A-Z]{3,5})$": "$1",
    # A day number that pandas worked out from two dates.
    r"^(\d+) days?( 00:00:00)?$": "$1",
    # An hour with no minutes.
    r"(?i)^((?:\d+[-/.]\d+[-/.]\d+|\d{8}|\d+ [a-z]+ \d{4}|[a-z]+ \d+, \d{4}))(?:,? |[T_-])(\d\d?)h?"
    r"( ?[AP]M|Z| UTC|[+-]\d\d:\d\d)?$": "$1 $2:00$3",
}
#: A time's offset from UTC, in a value that `tidy` has been through.
OFFSET = r":\d\d.*?(?<sign>[+-])(?<hours>\d\d):?(?<minutes>\d\d)?$"

#: Zones' abbreviations, with their hours east of UTC. Those with none stand for several zones.
_HOURS = dict(
    re.findall(
        r"([A-Z]+)(\S*)",
        """HST-10 AKST-09 AKDT-08 PST-08 PDT-07 MST-07 MDT-06 CDT-05 EST-05 EDT-04 BRT-03 ART-03 WET+00 WEST+01 CET+01
        WAT+01 CEST+02 EET+02 SAST+02 EEST+03 MSK+03 EAT+03 PKT+05 WIB+07 ICT+07 HKT+08 SGT+08 AWST+08 JST+09 KST+09
        AEST+10 AEDT+11 NZST+12 NZDT+13 CST IST BST AST ADT GST NST NDT ACST ACDT IDT""",
    )
)


def tidy(text: pl.Series, zone: str | None) -> pl.Series:
    """The values as `strptime` can take them. `zone`, if the user has named one, says what CST or IST means."""
    text = text.str.normalize("NFKC").str.strip_chars()
    for pattern, replacement in _REWRITES.items():
        text = text.str.replace(pattern, replacement)
    return spell_offsets(text, zone)


def spell_offsets(text: pl.Series, zone: str | None) -> pl.Series:
    """Offsets in place of zones' abbreviations, which `strptime` would pass over."""
    for name in text.str.extract(rf"\d.*\b({'|'.join(_HOURS)})\b").drop_nulls().unique().sort():
        seasons = [dt.datetime(2024, month, 1, tzinfo=zoneinfo.ZoneInfo(zone or "UTC")) for month in (1, 7)]
        offset = next((f"{season:%z}" for season in seasons if season.tzname() == name), None)
        if offset is None and not _HOURS[name]:
            raise InputError(
                f"The times are marked {name!r}, which stands for several zones. "
                "Give the one meant with --timezone, by a name such as 'America/Chicago' or 'Asia/Shanghai'."
            )
        text = text.str.replace(rf"\b{name}\b", offset or f"{_HOURS[name]}00")
    return text


def commonest(text: pl.Series) -> Iterator[str]:
    """The formats of the commonest values. `%1` and `%2` are day and month in an order yet unknown."""
    masks = text.drop_nulls().str.head(80).str.replace_all("[0-9]", "0").rename("mask").value_counts()
    ranked = masks.sort("count", "mask", descending=True)["mask"].head(5000)
    formats = dict.fromkeys(_format(unicodedata.normalize("NFKC", mask)) for mask in ranked)
    return iter([format for format in formats if format][:_MOST_SPELLINGS])


def exact(value: str) -> str | None:
    """The format of values just like this one. Polars is seven times as fast when every field has a fixed width."""
    if not (format := _format(re.sub("[0-9]", "0", value[:80]))):
        return None
    if (fraction := re.search(r":\d\d\.(\d+)", value)) and len(fraction[1]) in (3, 6, 9):
        format = format.replace("%.f", f".%{len(fraction[1])}f")
    if offset := re.search(r"[+-]\d\d(:?\d\d)?$", value):
        format = format.replace("%#z", offset[0])
    return format


def _format(mask: str) -> str | None:
    if _NUMBER.fullmatch(mask):
        return WHOLE if mask.isdigit() else DECIMAL
    if not (match := _PARTS.fullmatch(mask)):
        return None
    part = match.groupdict("")
    dates = ((re.fullmatch(pattern, part["date"], re.IGNORECASE), format) for pattern, format in _DATES.items())
    if not (date := next((found.expand(format) for found, format in dates if found), None)):
        return None
    fields = iter(["%I" if part["half"] else "%H", "%M", "%S"])
    return "".join(
        [
            "%A" * bool(part["weekday"]) + part["comma"] + date + part["gap"],
            re.sub("00?", lambda _: next(fields), part["clock"]) + "%.f" * bool(part["fraction"]),
            re.sub("(?i)[AP]M", "%p", part["half"]),
            part["zone"] + "%#z" * bool(part["offset"]),
        ]
    )
