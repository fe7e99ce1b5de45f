"""Usual values: an entity's fading average at a time of day, over past days in the same situation."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from streamapp.domains import Pack
from streamapp.state.arrays import Bools, Floats, Ints, Stored
from streamapp.state.slots import Slots, cleared
from streamapp.usual.profiles import DAY, MOST_BINS
from streamapp.usual.situations import Situation

HOLIDAY = 7
"""The kind of day that follows Monday (0) to Sunday (6)."""
SITUATIONS_PER_ENTITY = 8
"""On average, at `limits.entities`. Beyond that, the one unseen for longest is forgotten."""
TRUST_PER_DAY = 1.2
"""One day's value moves the usual 70% of the way from what it backs off to."""
OTHER_SITUATIONS = 0.03
"""How much a day says about a more general situation, once that has had OWN_DAYS of its own."""
OWN_DAYS = 1.5
WEEKDAY_HALF_LIFE = 10
WEEKDAY_PRIOR = 1.5
SPREAD_PRIOR = 4
OVERALL_HALF_LIFE_DAYS = 3
DAYS_AFTER_A_SHIFT = 3
MOST_SPREADS = 3
"""A value that is further from the usual counts as this far, for the weekday and the spread."""


class Moment(NamedTuple):
    second: int
    """Of the local day."""
    day: int
    """The weekday, or HOLIDAY."""
    day_off: bool
    situations: Sequence[Situation]
    """By entity."""


class Usual(NamedTuple):
    """By moment, then entity."""

    value: Floats
    """NaN for an entity of which nothing is known."""
    spread: Floats
    days: Floats
    """How many days of this very kind and situation lie behind it."""
    known: Bools
    """Whether the entity has been seen at this time of day. If not, `value` is its mean over other times."""
    weekday: Floats
    """The part of `value` that is particular to the day of the week, or to holidays."""


class _Table(Stored):
    """Fading sums, with a row for each entity or for each entity in a situation. Counts come first."""

    stored = ("slots", "by_time", "by_weekday", "overall", "own_days")

    def __init__(self, limit: int, bins: int, hours: int) -> None:
        self.slots = Slots(limit)
        self.by_time: Floats = np.zeros((1, 2 * bins, 4))
        """On working days and then days off: the count and sum of values, and of squared departures."""
        self.by_weekday: Floats = np.zeros((1, (HOLIDAY + 1) * hours, 2), np.float32)
        self.overall: Floats = np.zeros((1, 4))
        """As `by_time`, over all times. Its values are differences from the more general situation."""
        self.own_days: Floats = np.zeros(1)
        """Those on which this very situation held, and no more specific one."""

    def find(self, keys: Sequence[str]) -> Ints:
        """Row 0 stays empty, for those that have none."""
        rows = self.slots.entities
        return np.array([rows.get(key, -1) + 1 for key in keys], np.int64)

    def claim(self, keys: Sequence[str]) -> Ints:
        rows, fresh = self.slots.assign(keys)
        for name in self.stored[1:] if fresh else ():
            setattr(self, name, cleared(getattr(self, name), [row + 1 for row in fresh]))
        return rows + 1


class UsualValues(Stored):
    """Working days and days off have a profile each, and each weekday adds what is particular to it.

    A situation's profile fades only while it holds. Where it has few days, it backs off to the more general
    situation's, moved by how the two have differed at other times of day.
    """

    stored = ("ordinary", "situated")

    def __init__(self, pack: Pack) -> None:
        size = pack.window.size
        self._bins = min(math.ceil(DAY / size), MOST_BINS)
        self._hours = min(self._bins, 24)
        self._half_life = pack.usual.half_life
        self._windows_a_day = DAY / min(size, DAY)
        width = max(pack.usual.smoothing * self._bins / DAY, 1e-3)
        reach = min(int(2.5 * width), (self._bins - 1) // 2)
        self._around = np.arange(-reach, reach + 1)
        self._kernel = np.exp(-0.5 * (self._around / width) ** 2)
        self._kernel /= self._kernel.sum()
        self.delay_s = reach * DAY // self._bins
        """A value is learned only once it is older than this, so that today is never its own usual."""
        self.ordinary = _Table(pack.limits.entities, self._bins, self._hours)
        self.situated = _Table(SITUATIONS_PER_ENTITY * pack.limits.entities, self._bins, self._hours)

    def read(self, entities: Sequence[str], moments: Sequence[Moment]) -> Usual:
        return self._read(entities, moments)[0]

    def learn(self, entities: Sequence[str], moment: Moment, values: Floats) -> None:
        usual, more_general = self._read(entities, [moment])
        known, reach = usual.known[0], np.where(usual.spread[0] > 0, MOST_SPREADS * usual.spread[0], np.inf)
        departure = np.where(known, values - usual.value[0], 0).clip(-reach, reach)
        news = np.column_stack([np.ones(len(values)), values, known, departure**2])
        weekday_news = np.column_stack([known, known * (departure + usual.weekday[0])])
        cell, weekday_cell = self._cell(moment, moment.day_off), self._weekday_cell(moment)

        depths = np.array([len(situation) for situation in moment.situations])

        def update(table: _Table, rows: Ints, own: Ints | slice, depth: int, general: Floats) -> None:
            exact = depths[own] == depth
            table.own_days[rows] += exact / self._windows_a_day
            weights = np.where(exact | (table.own_days[rows] < OWN_DAYS), 1, OTHER_SITUATIONS)
            share = weights[:, None] / self._windows_a_day
            _fade(table.by_time, (rows, cell), news[own], share * self._bins, self._half_life)
            _fade(
                table.by_weekday,
                (rows, weekday_cell),
                weekday_news[own],
                share * self._hours,
                WEEKDAY_HALF_LIFE,
            )
            differences = news[own].copy()
            differences[:, 1] -= np.where(np.isnan(general), values[own], general)
            _fade(table.overall, (rows,), differences, share, OVERALL_HALF_LIFE_DAYS)

        update(self.ordinary, self.ordinary.claim(entities), slice(None), 0, np.zeros(len(entities)))
        for depth, general in enumerate(more_general):
            own = np.flatnonzero(depths > depth)
            rows = self.situated.claim([_key(entities[n], moment.situations[n], depth) for n in own.tolist()])
            update(self.situated, rows, own, depth + 1, general[0, own])

    def move(self, entities: Sequence[str], situations: Sequence[Situation], amounts: Floats) -> None:
        """Moves the usual of each entity's situation, at every time of day, and makes it quicker to learn."""
        keys = [
            _key(entity, own, len(own) - 1) if own else ""
            for entity, own in zip(entities, situations, strict=True)
        ]
        ordinary = ["" if key else entity for entity, key in zip(entities, keys, strict=True)]
        for table, rows in (
            (self.ordinary, self.ordinary.find(ordinary)),
            (self.situated, self.situated.find(keys)),
        ):
            rows, own = rows[rows > 0], amounts[rows > 0]
            sums = table.by_time[rows]
            # The day that showed the shift has been learned already.
            sums[..., 1] += (sums[..., 0] - 1).clip(0) * own[:, None]
            sums[..., :2] *= DAYS_AFTER_A_SHIFT / np.maximum(sums[..., :1], DAYS_AFTER_A_SHIFT)
            table.by_time[rows] = sums

    def adopt(self, entities: Sequence[str], counts: Floats, sums: Floats) -> None:
        """Takes ordinary profiles, by entity and by time on working days and then days off."""
        rows = self.ordinary.claim(entities)
        self.ordinary.by_time[rows, :, 0], self.ordinary.by_time[rows, :, 1] = counts, sums
        self.ordinary.overall[rows, 0], self.ordinary.overall[rows, 1] = counts.mean(1), sums.mean(1)
        self.ordinary.own_days[rows] = counts.max(1)

    def rescale(self, convert: Callable[[Floats], Floats]) -> None:
        """Moves the averages to another scale. Spreads and weekdays are learned again."""
        for sums in (self.ordinary.by_time, self.ordinary.overall, self.situated.by_time):
            sums[..., 1] = sums[..., 0] * convert(_mean(sums, 0))
            sums[..., 2:] = 0
        self.ordinary.by_weekday[:] = self.situated.by_weekday[:] = self.situated.overall[:] = 0

    def _read(self, entities: Sequence[str], moments: Sequence[Moment]) -> tuple[Usual, list[Floats]]:
        """Also returns the average that each step towards the situation started from."""
        cells, others = (
            np.array([[self._cell(m, m.day_off != flip, self._around)] for m in moments])
            for flip in (False, True)
        )
        weekday_cells = np.array([[self._weekday_cell(moment)] for moment in moments])
        table, rows = self.ordinary, self.ordinary.find(entities)[None]
        own, other = (self._kernel @ table.by_time[rows[..., None], at] for at in (cells, others))
        overall = table.overall[rows]
        value = _towards(_towards(_mean(overall, np.nan), other), own)
        weekday = _shrunk(table.by_weekday[rows, weekday_cells], 0, WEEKDAY_PRIOR)
        variance = _shrunk(own[..., 2:], _mean(overall[..., 2:], np.nan), SPREAD_PRIOR)
        days, seen, more_general = own[..., 0], own[..., 0] + other[..., 0], []

        table = self.situated
        for depth in range(max(len(situation) for moment in moments for situation in moment.situations)):
            keys = [
                _key(*pair, depth)
                for moment in moments
                for pair in zip(entities, moment.situations, strict=True)
            ]
            rows = table.find(keys).reshape(len(moments), -1)
            own, overall = self._kernel @ table.by_time[rows[..., None], cells], table.overall[rows]
            more_general.append(value)
            value = _towards(value + _shrunk(overall, 0, 2 / self._windows_a_day), own)
            weekday = _shrunk(table.by_weekday[rows, weekday_cells], weekday, WEEKDAY_PRIOR)
            variance = _shrunk(own[..., 2:], variance, SPREAD_PRIOR)
            days = np.where(np.array([bool(key) for key in keys]).reshape(rows.shape), own[..., 0], days)
        return Usual(value + weekday, np.sqrt(variance), days, seen > 0.1, weekday), more_general

    def _cell(self, moment: Moment, day_off: bool, around: Ints | int = 0) -> Ints:
        return np.asarray((moment.second * self._bins // DAY + around) % self._bins + day_off * self._bins)

    def _weekday_cell(self, moment: Moment) -> int:
        return moment.day * self._hours + moment.second * self._hours // DAY


def _key(entity: str, situation: Situation, depth: int) -> str:
    """Of a row of the situated table. It is empty past the situation's last class."""
    return "\t".join([*situation[: depth + 1], entity]) if depth < len(situation) else ""


def _fade(sums: Floats, at: tuple[Ints | int, ...], news: Floats, weights: Floats, half_life: float) -> None:
    sums[at] = sums[at] * 0.5 ** (weights / half_life) + news * weights


def _mean(sums: Floats, otherwise: float) -> Floats:
    counts = sums[..., 0]
    return np.where(counts > 0, sums[..., 1] / np.maximum(counts, 1e-30), otherwise)


def _towards(prior: Floats, sums: Floats) -> Floats:
    moved: Floats = prior - np.expm1(-TRUST_PER_DAY * sums[..., 0]) * (_mean(sums, 0) - prior)
    return moved


def _shrunk(sums: Floats, prior: Floats | float, strength: float) -> Floats:
    shrunk: Floats = (sums[..., 1] + strength * prior) / (sums[..., 0] + strength)
    return shrunk
