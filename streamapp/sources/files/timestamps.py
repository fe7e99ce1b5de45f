"""Reads times as people and programs write them, and guesses nothing that could be read two ways."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta, timezone
from functools import lru_cache
from zoneinfo import ZoneInfo

from streamapp.domains.mappings import RowMapping

MICROSECONDS = {"auto": 1e6, "epoch_s": 1e6, "epoch_ms": 1e3, "epoch_us": 1.0, "epoch_ns": 1e-3}

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_LOCAL_EPOCH = _EPOCH.replace(tzinfo=None)
_MICROSECOND = timedelta(microseconds=1)
_SPREADSHEET_EPOCH = datetime.fromisoformat("1899-12-30")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_CLOCK = (
    r"(?:(?:t|,? +)(?P<hour>\d\d?)(?::(?P<minute>\d\d?)(?::(?P<second>\d\d?(?:[.,]\d+)?))?)?"
    r" *(?P<half>[ap]m)? *(?P<utc>z|utc|gmt)?"
    r" *(?:(?P<sign>[+-])(?P<zone_hours>\d\d)(?::?(?P<zone_minutes>\d\d))?)?)?"
)
_EITHER_ORDER = r"(?P<first>\d\d?)[-/](?P<other>\d\d?)[-/](?P<year>\d{4})"
_SPELLINGS = [
    re.compile(date + _CLOCK)
    for date in (
        r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
        r"(?P<day>\d\d?)\.(?P<month>\d\d?)\.(?P<year>\d{4})",
        r"(?P<day>\d\d?)[- /](?P<month>[a-z]{3,9})\.?[- /](?P<year>\d{4})",
        r"(?P<month>[a-z]{3,9})\.? (?P<day>\d\d?),? (?P<year>\d{4})",
        _EITHER_ORDER,
    )
]


class UnstatedError(Exception):
    """A value has more than one meaning, and the pack does not say which holds."""


class TimeReader:
    """
    >>> reader = TimeReader(RowMapping(time="date", timezone="Europe/Dublin"))
    >>> reader.microseconds("1-jan-1970 24:00") / 3600e6  # Ireland was an hour ahead then.
    23.0
    """

    def __init__(self, mapping: RowMapping) -> None:
        self._mapping = mapping
        self.day_first = mapping.day_first

    def learn_order(self, texts: Iterable[str]) -> None:
        """Settle whether days or months come first, if these dates can be read one way only."""
        if self.day_first is None:
            dates = [found for found in map(re.compile(_EITHER_ORDER).match, texts) if found]
            day_first, month_first = (any(int(d[part]) > 12 for d in dates) for part in ("first", "other"))
            if day_first != month_first:
                self.day_first = day_first

    def microseconds(self, text: str) -> int | None:
        """Since the epoch, or None for a text that is no time."""
        mapping = self._mapping
        return _read(text, mapping.time_format, self.day_first, mapping.timezone, mapping.daylight_saving)


# The files of several stations tend to repeat the same times.
@lru_cache(maxsize=65_536)
def _read(
    text: str, time_format: str, day_first: bool | None, zone: str | None, rule: str | None
) -> int | None:
    try:
        time = _parse(text, time_format, day_first)
    except (ValueError, OverflowError, re.error):
        return None
    if time.tzinfo:
        return (time - _EPOCH) // _MICROSECOND
    if zone is None:
        raise UnstatedError(f'{text!r} names no zone; set timezone = "UTC", or the zone of its clock')
    offsets = {ZoneInfo(zone).utcoffset(local) or timedelta() for local in (time, time.replace(fold=1))}
    if len(offsets) > 1 and rule is None:
        raise UnstatedError(
            f'clocks in {zone} repeat or skip {text!r}; set daylight_saving = "earlier" or "later"'
        )
    return (time - _LOCAL_EPOCH - (max if rule == "earlier" else min)(offsets)) // _MICROSECOND


def _parse(text: str, time_format: str, day_first: bool | None) -> datetime:
    if "%" in time_format:
        text, midnights = re.subn(r"(?<![:\d])24(?=:00(:00)?(?![:\d]))", "00", text)
        return datetime.strptime(text, time_format) + timedelta(days=midnights)  # noqa: DTZ007
    if time_format == "spreadsheet" and re.fullmatch(r"\d+([.,]\d+)?", text):
        return _SPREADSHEET_EPOCH + timedelta(seconds=round(float(text.replace(",", ".")) * 86_400))
    if text[10:11] == "T" or text[8:9] == "T":
        try:
            return datetime.fromisoformat(text)
        except ValueError:
            pass
    for spelling in _SPELLINGS:
        if match := spelling.fullmatch(text.lower()):
            parts = match.groupdict("")
            if "first" in parts:
                if day_first is None and int(parts["first"]) != int(parts["other"]):
                    raise UnstatedError(f"{text!r} may begin with the day or the month; set day_first")
                order = ("day", "month") if day_first else ("month", "day")
                parts |= zip(order, (parts["first"], parts["other"]), strict=True)
            return _assemble(parts)
    raise ValueError(text)


def _assemble(parts: dict[str, str]) -> datetime:
    month = int(parts["month"]) if parts["month"].isdigit() else _MONTHS.index(parts["month"][:3]) + 1
    hour, minute = int(parts["hour"] or 0), int(parts["minute"] or 0)
    second = float(parts["second"].replace(",", ".") or 0)
    if (hour, minute, second) > (12 if parts["half"] else 24, 60 if parts["half"] else 0, 0):
        raise ValueError(hour)
    if minute > 59 or second >= 61:
        raise ValueError(minute)
    if parts["half"]:
        hour = hour % 12 + (12 if parts["half"] == "pm" else 0)
    zone = UTC if parts["utc"] else None
    if parts["sign"]:
        offset = timedelta(hours=int(parts["zone_hours"]), minutes=int(parts["zone_minutes"] or 0))
        zone = timezone(offset if parts["sign"] == "+" else -offset)
    day = datetime(int(parts["year"]), month, int(parts["day"]), tzinfo=zone)
    return day + timedelta(hours=hour, minutes=minute, seconds=second)
