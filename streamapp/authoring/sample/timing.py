"""Finds the columns that say when each row was measured."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from streamapp.authoring.sample.columns import Column
from streamapp.authoring.sample.hints import Hints, QuestionError, columns_named, option
from streamapp.authoring.sample.loading import Sample
from streamapp.domains.mappings import HEADER, RowMapping
from streamapp.domains.pack import Window
from streamapp.sources.files.cells import joined_time
from streamapp.sources.files.rows import loose
from streamapp.sources.files.timestamps import (
    MICROSECONDS,
    TIME_NAME,
    TimeReader,
    UnstatedError,
    abbreviations,
)
from streamapp.times import Duration

DAY_US = 86_400_000_000

_PARTS = (
    ("year|yr|yy|yyyy|ano|jahr|annee", 1900, 2100),
    ("month|mon|mo|mm|mes|monat|mois", 1, 12),
    ("day|dy|dd|dia|tag|jour", 1, 31),
    ("hour|hr|hh|hora|stunde|heure|uur", 0, 24),
    ("minute|min|mn|mi|mm", 0, 59),
    ("second|sec|ss", 0, 60),
)
_HOUR_NAME = re.compile(
    "(hour|hr|hh|hhmm|he|hora|stunde|heure|uur|time)( (of "
    "day|(end|begin|start)[a-z]*|utc|local|[a-z]{2,3}t))*$"
)
_PLAUSIBLE_US = (631e12, 3786e12)  # 1990 to 2089: narrow enough to tell the epoch units apart.
_COMPACT = r"^(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])"
_COMPACT_FORMATS = {
    "$": "%Y%m%d",
    r"([01]\d|2[0-3])$": "%Y%m%d%H",
    r"([01]\d|2[0-3])[0-5]\d$": "%Y%m%d%H%M",
    r"([01]\d|2[0-3])[0-5]\d[0-5]\d$": "%Y%m%d%H%M%S",
}
_SHORT_YEAR = r"^(\d\d?)[-/.](\d\d?)[-/.](\d\d)(?:\D|$)"
_ANSWERS = {
    "day_first": "--day-first or --month-first",
    "timezone": "--timezone, such as UTC",
    "daylight_saving": "--daylight-saving earlier or later",
}


@dataclass
class Clock:
    """One way to tell the time of each row."""

    parts: list[Column]
    time_format: str = "auto"

    @property
    def names(self) -> list[str]:
        return [part.name for part in self.parts]

    @cached_property
    def texts(self) -> pl.Series:
        return joined_time([part.texts for part in self.parts], self.time_format)

    @cached_property
    def distinct(self) -> list[str]:
        return [text for text in self.texts.unique(maintain_order=True) if text]

    @cached_property
    def as_utc(self) -> pl.Series:
        """Good enough to compare columns by, before anything is asked."""
        order = self.order()
        # Letters like EDT count only in a stated zone, so they are left off.
        texts = (
            self.texts.str.replace(r" [A-Z]{2,4}T$", "")
            if self.parts[-1].mostly(" [A-Z]{2,4}T$")
            else self.texts
        )
        return self.read(texts, timezone="UTC", day_first=order is not False, lenient=True)

    @cached_property
    def names_its_zone(self) -> bool:
        try:
            self.read(day_first=True, texts=self.texts.head(200))
        except UnstatedError:
            return False
        return True

    @property
    def is_named_utc(self) -> bool:
        return any({"utc", "gmt"}.intersection(part.words) for part in self.parts)

    @property
    def has_no_hours(self) -> bool:
        return bool(self.as_utc.count() and (self.as_utc % DAY_US == 0).all())

    @property
    def is_certain(self) -> bool:
        return self.names_its_zone or self.is_named_utc

    def adds_nothing_to(self, other: "Clock") -> bool:
        """Whether it is only the other's date, a date like that of installation, or a copy with no zone."""
        if set(self.names) < set(other.names):
            return True
        gaps = (other.as_utc - self.as_utc).drop_nulls()
        if not len(gaps) or set(other.names) < set(self.names):
            return False
        if self.has_no_hours and not other.has_no_hours and gaps.is_between(-DAY_US // 2, 1.5 * DAY_US).all():
            return len(other.distinct) > len(self.distinct)
        if 5 * len(self.distinct) < len(other.distinct) and _span(gaps) > _span(other.as_utc) / 2:
            return True
        # Zones are whole quarters of an hour apart.
        same_clock = gaps.n_unique() <= 26 and ((gaps % 900_000_000 == 0) & (gaps.abs() <= 14 * 3600e6)).all()
        return same_clock and other.is_certain and not self.is_certain

    def order(self) -> bool | None:
        reader = TimeReader(RowMapping(time=""))
        reader.learn_order(self.distinct)
        return reader.day_first

    def read(self, texts: pl.Series | None = None, lenient: bool = False, **settings: Any) -> pl.Series:
        """In microseconds since the epoch."""
        texts = self.texts if texts is None else texts
        if self.time_format.startswith("epoch"):
            epochs = texts.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
            return _plausible((epochs * MICROSECONDS[self.time_format]).cast(pl.Int64, strict=False))
        reader = TimeReader(RowMapping(time="", time_format=self.time_format, **settings))
        known: dict[str, int | None] = {}
        for text in self.distinct if texts is self.texts else texts.unique():
            try:
                known[text] = reader.microseconds(text)
            except UnstatedError:
                if not lenient:
                    raise
        return _plausible(texts.replace_strict(known, default=None, return_dtype=pl.Int64))


def _plausible(times: pl.Series) -> pl.Series:
    """Without those that a pack refuses by default, like 9999-12-31 for "unknown"."""
    first, last = Window(size=Duration(1)).years
    low, high = (datetime(year, 1, 1, tzinfo=UTC).timestamp() * 1e6 for year in (first, last + 1))
    return times.set(~times.is_between(low, high, "left").fill_null(True), None)


def local_times(microseconds: pl.Series, zone: str) -> pl.Series:
    """What the zone's clocks show, in seconds."""
    instants = microseconds.cast(pl.Datetime("us", "UTC")).dt.convert_time_zone(zone)
    return instants.dt.replace_time_zone(None).dt.epoch("s")


def _span(values: pl.Series) -> float:
    return float(np.ptp(values.drop_nulls().to_numpy()))


def clock_of(parts: list[Column], time_format: str = "auto") -> Clock:
    """The clock of columns that are known to hold the time."""
    alone = _format(parts[0], None, named=True) if len(parts) == 1 and time_format == "auto" else None
    return Clock(parts, alone or time_format)


def clocks(columns: Sequence[Column], time_format: str | None = None) -> list[Clock]:
    """Every way in which these columns give a time for most rows."""
    dates = [Clock([one], found) for one in columns if (found := _format(one, time_format))]
    # Beside a real date, a number like 45000 is an uptime rather than a spreadsheet's day.
    dates = [one for one in dates if one.time_format != "spreadsheet"] or dates
    dates += [Clock(parts) for parts in [_numbered_parts(columns)] if parts]
    taken = {name for date in dates for name in date.names}
    hours = [one for one in columns if one.name not in taken and (one.is_clock or _is_hour(one))]
    days = [date for date in dates if date.has_no_hours and date.time_format in ("auto", "%Y%m%d")]
    places = {one.name: place for place, one in enumerate(columns)}
    for hour in hours if days else ():
        day = min(days, key=lambda day: _distance(day.parts[-1], hour, places))
        after = columns[places[hour.name] + 1 :][:1]
        minutes = [one for one in after if not hour.is_clock and _is_part(one, *_PARTS[4])]
        halves = [one for one in after if one.mostly("(?i)^[ap]m$")]
        dates.append(Clock([*day.parts, hour, *minutes, *halves]))
    return [one for one in dates if 2 * one.as_utc.count() > len(one.texts)]


def _format(column: Column, stated: str | None, named: bool = False) -> str | None:
    """How a column's values are times, if they are. Plain numbers are so only under a fitting name."""
    if stated:
        return stated if named or "%" in stated or TIME_NAME.search(loose(column.name)) else None
    if column.is_date:
        return "auto"
    if column.numbers is None and not column.mostly(r"^\d+,\d+$"):
        return None
    for ending, pattern in _COMPACT_FORMATS.items():
        fits = column.values.str.contains(_COMPACT + ending).sum()
        if fits >= 0.95 * len(column.values) - 1 and fits and not (column.names_entity or column.names_id):
            return pattern
    if named or TIME_NAME.search(loose(column.name)):
        numbers = column.values.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
        for epoch in ("epoch_s", "epoch_ms", "epoch_us", "epoch_ns"):
            if 2 * (numbers * MICROSECONDS[epoch]).is_between(*_PLAUSIBLE_US).sum() > len(numbers):
                return epoch
        if 2 * numbers.is_between(32_874, 69_398).sum() > len(numbers) and not column.name.endswith("at"):
            return "spreadsheet"
    return None


def _is_part(column: Column, names: str, low: int, high: int) -> bool:
    return bool(re.fullmatch(f"({names})( (utc|gmt|local))?", " ".join(column.words))) and column.within(
        low, high
    )


def _numbered_parts(columns: Sequence[Column]) -> list[Column]:
    """Year, month and day, and as much of the time of day as follows."""
    parts: list[Column] = []
    for names, low, high in _PARTS:
        free = [one for one in columns if all(one is not part for part in parts)]
        fitting = [one for one in free if _is_part(one, names, low, high)]
        if len(parts) == 1:
            fitting += [one for one in free if one.words == ["month"] and one.is_time]
        # Next to a measurement called "min", a minute is known by standing beside the hour.
        if len(parts) > 3:
            order = [one.name for one in columns]
            fitting = [
                one for one in fitting if abs(order.index(one.name) - order.index(parts[-1].name)) == 1
            ]
        if not fitting:
            break
        parts.append(fitting[0])
    return parts if len(parts) >= 3 else []


def _is_hour(column: Column) -> bool:
    """Hours from 0 to 24, or hours and minutes like 930."""
    if column.numbers is None or not _HOUR_NAME.match(" ".join(column.words)):
        return False
    with_minutes = (
        column.within(0, 2400) and (column.numbers % 100 < 60).all() and (column.numbers > 300).any()
    )
    return column.within(0, 24) or bool(with_minutes)


def _distance(day: Column, hour: Column, places: dict[str, int]) -> tuple[bool, bool, int]:
    """ "Date Local" goes with "Time Local", and otherwise a date with the time that follows it."""
    rest = [[word for word in one.words if word not in ("date", "time", "hour")] for one in (day, hour)]
    gap = places[hour.name] - places[day.name]
    return rest[0] != rest[1], gap < 0, abs(gap)


def find_time(sample: Sample, hints: Hints) -> tuple[Clock, pl.Series]:
    """Takes the time's columns out of the sample, and the rows that have no time. Returns each row's time."""
    found = clocks(list(sample.columns.values()), hints.time_format)
    clock = _stated(sample, hints) if hints.time else _choose(sample, found)
    if hints.timezone and len(clock.parts) < 3 and clock.time_format == "auto":
        zones = "|".join(filter(str.isalpha, abbreviations(hints.timezone, 2025)))
        named = [one for one in sample.columns.values() if zones and one.mostly(f"(?i)^({zones})$")]
        clock = Clock([*clock.parts, named[0]]) if named and not clock.names_its_zone else clock
    settings, times = _settle(sample, clock, hints)
    if 2 * times.count() <= len(times):
        raise QuestionError(
            f"{', '.join(clock.names)}: {(clock.distinct or [''])[0][:40]!r} is not a time as it stands; "
            "give its spelling, like --time-format '%d%m%Y %H:%M', other columns with --time, "
            "or the --timezone that its letters stand for"
        )
    sample.files |= {"time": clock.names if len(clock.names) > 1 else clock.names[0], **settings}
    others = dict.fromkeys(name for one in found for name in one.names if name not in clock.names)
    if others:
        sample.files["skip_columns"] = list(others)
    if others and not hints.time:
        sample.notes.append(
            f"The time is {', '.join(clock.names)}, not {', '.join(others)}; --time chooses another."
        )
    for name in (*clock.names, *others):
        del sample.columns[name]
    sample.keep(times.is_not_null())
    return clock, times.drop_nulls()


def _stated(sample: Sample, hints: Hints) -> Clock:
    names = columns_named("--time", hints.time or "", list(sample.columns))[: len(_PARTS)]
    if HEADER in sample.columns and HEADER not in names:
        names.append(HEADER)
    return clock_of([sample.columns[name] for name in names], hints.time_format or "auto")


def _choose(sample: Sample, found: list[Clock]) -> Clock:
    if HEADER in sample.columns:
        found = [one for one in found if HEADER in one.names]
    if not found:
        raise QuestionError(
            "no column reads as times; name it with --time, and spell it like 2025-03-14 08:00 "
            "or give --time-format"
        )
    telling = [one for one in found if not any(one.adds_nothing_to(two) for two in found if two is not one)]
    # A value is measured before its period ends, and before it is reported.
    first, *later = sorted(telling or found, key=lambda one: one.as_utc.drop_nulls().to_numpy().mean())
    if unclear := [one for one in later if (first.as_utc > one.as_utc).sum() > 0.05 * len(one.texts)]:
        choices = " or ".join(option("time", *one.names) for one in (first, *unclear))
        raise QuestionError(f"several columns could say when a row was measured; give {choices}")
    return first


def _settle(sample: Sample, clock: Clock, hints: Hints) -> tuple[dict[str, Any], pl.Series]:
    """The settings that read this clock, and its times."""
    settings: dict[str, Any] = {
        "timezone": "UTC" if clock.is_named_utc else hints.timezone,
        "day_first": _day_first(clock, hints),
        "daylight_saving": hints.daylight_saving,
    }
    try:
        try:
            times = clock.read(**settings)
        except UnstatedError as error:
            if "daylight_saving" not in str(error):
                raise
            settings["daylight_saving"] = _clock_change(sample, clock, settings)
            times = clock.read(**settings)
    except UnstatedError as error:
        fault, _, advice = str(error).rpartition("; ")
        raise QuestionError(f"{fault}; give {next(o for s, o in _ANSWERS.items() if s in advice)}") from None
    settings["time_format"] = None if clock.time_format == "auto" else clock.time_format
    return {name: value for name, value in settings.items() if value is not None}, times


def _day_first(clock: Clock, hints: Hints) -> bool | None:
    if hints.day_first is not None or clock.time_format != "auto":
        return hints.day_first
    if not clock.parts[0].mostly(_SHORT_YEAR):
        return clock.order()
    first, second, last = (
        clock.texts.str.extract(_SHORT_YEAR, n).cast(pl.Int32).drop_nulls() for n in (1, 2, 3)
    )
    # The year changes least. Where that is not the last number, the year may be the first.
    if (
        last.n_unique() < max(first.n_unique(), second.n_unique())
        and (first > 12).any() != (second > 12).any()
    ):
        return (first > 12).any()
    raise QuestionError(
        f"{clock.distinct[0]!r} may begin with the day, the month or the year; give --day-first or "
        "--month-first, or its spelling, like --time-format '%y/%m/%d %H:%M'"
    )


def _clock_change(sample: Sample, clock: Clock, settings: dict[str, Any]) -> str:
    """An hour that comes twice is natural. One that never came shows a clock that ignores the change."""
    zone = settings["timezone"]
    earlier, later = (
        clock.read(timezone=zone, day_first=settings["day_first"], daylight_saving=rule)
        for rule in ("earlier", "later")
    )
    doubtful = (earlier != later).fill_null(False)
    first, second = (local_times(times.filter(doubtful), zone) for times in (earlier, later))
    skipped = first != second
    if skipped.any():
        raise QuestionError(
            f"clocks in {zone} skip {clock.texts.filter(doubtful).filter(skipped)[0]!r}. If the file ignores "
            "daylight saving, give a fixed --timezone, such as UTC or Etc/GMT-1 for UTC+1; "
            f"otherwise give {_ANSWERS['daylight_saving']}"
        )
    sample.notes.append(
        f"Clocks in {zone} repeat {clock.texts.filter(doubtful)[0]}, "
        "which is read as the earlier of the two; --daylight-saving chooses."
    )
    return "earlier"


def ends_periods(clock: Clock) -> bool:
    """A day that runs from after midnight to 24:00 gives each period by its end."""
    ends, starts = (clock.texts.str.contains(rf"[ T]{hour}(:00(:00)?)?Z?$") for hour in ("24", "0?0"))
    return bool(ends.any() and not starts.any())


def is_calendar_part(column: Column) -> bool:
    """Whether it only repeats a part of the time, such as its hour or its weekday."""
    names = "year|yr|month|mnth|week|weekday|dayofweek|dow|dayofyear|doy|day|hour|hr|season"
    return bool(re.fullmatch(names, "".join(column.words))) and column.within(0, 2100)
