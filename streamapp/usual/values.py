"""Usual values: an entity's fading average at a time of day, over past days in the same situation."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from streamapp.domains import Pack
from streamapp.state.arrays import Bools, Floats, Ints, Stored
from streamapp.state.slots import Slots, cleared
from streamapp.usual.fading import VALUE, add_window, read_ordinary, refine
from streamapp.usual.profiles import DAY, MOST_BINS
from streamapp.usual.situations import Situation

HOLIDAY = 7
"""The kind of day that follows Monday (0) to Sunday (6)."""
SITUATIONS_PER_ENTITY = 8
"""On average, at `limits.entities`. Beyond that, the one unseen for longest is forgotten."""
DAYS_AFTER_A_SHIFT = 3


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

    def sums(self) -> tuple[Floats, Floats, Floats]:
        return self.by_time, self.by_weekday, self.overall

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

    def __init__(self, pack: Pack, least_spread: float = 0) -> None:
        """Without `least_spread`, an entity that starts out steady would take months to learn its own."""
        size, self._least_spread = pack.window.size, least_spread
        self._bins = min(math.ceil(DAY / size), MOST_BINS)
        self._hours = min(self._bins, 24)
        self._half_life = pack.usual.half_life
        self._windows_a_day = DAY / min(size, DAY)
        width = max(pack.usual.smoothing * self._bins / DAY, 1e-3)
        reach = min(int(2.5 * width), (self._bins - 1) // 2)
        self._kernel = np.exp(-0.5 * (np.arange(-reach, reach + 1) / width) ** 2)
        self._kernel /= self._kernel.sum()
        self.delay_s = reach * DAY // self._bins
        """A value is learned only once it is older than this, so that today is never its own usual."""
        self.ordinary = _Table(pack.limits.entities, self._bins, self._hours)
        self.situated = _Table(SITUATIONS_PER_ENTITY * pack.limits.entities, self._bins, self._hours)

    def read(self, entities: Sequence[str], moments: Sequence[Moment]) -> Usual:
        (value, weekday, variance, days, seen), _ = self._read(entities, moments)
        return Usual(value + weekday, np.sqrt(variance), days, seen > 0.1, weekday)

    def learn(self, entities: Sequence[str], moment: Moment, values: Floats) -> None:
        usual, more_general = self._read(entities, [moment])
        depths, values = np.array([*map(len, moment.situations)]), values.astype(np.float64)

        def update(table: _Table, rows: Ints, own: Ints, depth: int, general: Floats) -> None:
            add_window(
                *(*table.sums(), table.own_days, rows, own, depths == depth, values, usual[:, 0], general),
                *(*self._cells(moment), self._windows_a_day, self._half_life, self._least_spread),
            )

        update(self.ordinary, self.ordinary.claim(entities), np.arange(len(values)), 0, np.zeros(len(values)))
        for depth, general in enumerate(more_general):
            own = np.flatnonzero(depths > depth)
            rows = self.situated.claim([_key(entities[n], moment.situations[n], depth) for n in own.tolist()])
            update(self.situated, rows, own, depth + 1, general[0])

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
            sums[..., 1] = sums[..., 0] * convert(sums[..., 1] / np.maximum(sums[..., 0], 1e-30))
            sums[..., 2:] = 0
        self.ordinary.by_weekday[:] = self.situated.by_weekday[:] = self.situated.overall[:] = 0

    def _read(self, entities: Sequence[str], moments: Sequence[Moment]) -> tuple[Floats, list[Floats]]:
        """As `read_ordinary` gives it, and the average that each step towards the situation started from."""
        cells, more_general = np.array([*map(self._cells, moments)]), []
        usual = read_ordinary(*self.ordinary.sums(), self.ordinary.find(entities), cells, self._kernel)
        for depth in range(max(max(map(len, moment.situations)) for moment in moments)):
            rows = np.full(usual.shape[1:], -1)
            for own_rows, moment in zip(rows, moments, strict=True):
                own = [n for n, situation in enumerate(moment.situations) if len(situation) > depth]
                own_rows[own] = self.situated.find(
                    [_key(entities[n], moment.situations[n], depth) for n in own]
                )
            more_general.append(usual[VALUE].copy())
            refine(*self.situated.sums(), rows, cells, self._kernel, self._windows_a_day, usual)
        return usual, more_general

    def _cells(self, moment: Moment) -> tuple[int, int]:
        """Of `by_time` and of `by_weekday`."""
        return (
            moment.day_off * self._bins + moment.second * self._bins // DAY,
            moment.day * self._hours + moment.second * self._hours // DAY,
        )


def _key(entity: str, situation: Situation, depth: int) -> str:
    """Of a row of the situated table."""
    return "\t".join([*situation[: depth + 1], entity])
