"""Summaries of the values in a window. None of them but "last" depends on the values' order."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from streamapp.compiled import Doubles1, Doubles2, Longs1, helper, kernel
from streamapp.domains.sources import Measure
from streamapp.state.arrays import Floats, Ints

_AGGREGATES = ("mean", "quantile", "min", "max", "sum", "std", "last", "count", "share", "sin", "cos")
_MEAN, _QUANTILE, _MIN, _MAX, _SUM, _STD, _LAST, _COUNT, _SHARE, _SIN, _COS = range(len(_AGGREGATES))
_EVERYTHING = -math.inf, math.inf
_MOST_PARTS = 2100
"""Of an exact sum. Its parts share no binary place, and a double has no more places than this."""


class Wanted(NamedTuple):
    measure: Measure
    values: int
    """The row that holds them."""
    lengths: int = -1
    """The row of the vectors' lengths, for a measure with `times`."""


class Summariser:
    """Works out some numeric measures for many keys at once."""

    def __init__(self, wanted: Iterable[Wanted]) -> None:
        self._plan = np.array([_step(*one) for one in wanted], float).reshape(-1, 9)

    def by_key(self, rows: Floats, keys: Longs1, count: int, ages: Floats) -> Floats:
        """By key and measure, with NaN where there is nothing to summarise.

        A column of `rows` is a reading, in time order, and NaN is missing. `keys` and `ages` go with the
        columns: numbers below `count`, and the seconds until the window's end.
        """
        return _summarise(self._plan, rows, ages, keys, count)

    def of_all(self, rows: Sequence[Sequence[Any]]) -> list[float]:
        """For one key. The rows may differ in length, and None is missing."""
        count = max(map(len, rows), default=0)
        padded = np.array([[*row, *[None] * (count - len(row))] for row in rows], float).reshape(
            len(rows), count
        )
        found: list[float] = self.by_key(padded, np.zeros(count, np.int64), 1, np.zeros(count))[0].tolist()
        return found


def summarise(measure: Measure, values: Sequence[Any], lengths: Sequence[Any] = ()) -> float | None:
    """None where there is nothing to summarise. `lengths` goes with `values`, for a measure with `times`.

    >>> summarise(Measure(aggregate="share", between=(0, 0)), [0, 5, None, 0, 7])
    0.5
    """
    [found] = Summariser([Wanted(measure, 0, 1 if measure.times else -1)]).of_all([values, lengths])
    return None if math.isnan(found) else found


def summarise_text(measure: Measure, values: Sequence[str | None]) -> list[str] | None:
    known = [value for value in values if value]
    return (known[-1:] if measure.aggregate == "last" else sorted(set(known))) or None


def _step(measure: Measure, values: int, lengths: int) -> tuple[float, ...]:
    median = measure.aggregate == "median"
    return (
        _QUANTILE if median else _AGGREGATES.index(measure.aggregate),
        values,
        lengths,
        measure.within_last or math.inf,
        *(measure.between or _EVERYTHING),
        *(measure.clip or _EVERYTHING),
        0.5 if median else measure.quantile,
    )


@kernel
def _summarise(plan: Doubles2, rows: Doubles2, ages: Doubles1, keys: Longs1, key_count: int) -> Floats:
    found, order, ends = (
        np.empty((key_count, len(plan))),
        np.empty(len(keys), np.int64),
        np.zeros(key_count + 1, np.int64),
    )
    _sort_by_key(keys, order, ends)
    chosen, parts = np.empty(len(order)), np.empty(_MOST_PARTS)
    for key in range(key_count):
        own = order[ends[key - 1] if key else 0 : ends[key]]
        for step in range(len(plan)):
            found[key, step] = math.nan
            aggregate, values, lengths = int(plan[step, 0]), rows[int(plan[step, 1])], int(plan[step, 2])
            oldest, low, high = plan[step, 3], plan[step, 4], plan[step, 5]
            least, most, known, count = plan[step, 6], plan[step, 7], 0, 0
            for reading in own:
                value = values[reading]
                if ages[reading] > oldest or math.isnan(value):
                    continue
                known += 1
                if aggregate >= _SIN:
                    turned = (
                        math.sin(math.radians(value)) if aggregate == _SIN else math.cos(math.radians(value))
                    )
                    chosen[count] = turned * rows[lengths, reading] if lengths >= 0 else turned
                    count += not math.isnan(chosen[count])
                else:
                    chosen[count] = min(max(value, least), most)
                    count += (low <= value) & (value <= high)
            if known and aggregate in (_COUNT, _SHARE):
                found[key, step] = count / known if aggregate == _SHARE else count
            elif count:
                found[key, step] = _aggregate(aggregate, chosen, count, plan[step, 8], parts)
    return found


@helper
def _sort_by_key(keys: Ints, order: Ints, ends: Ints) -> None:
    """By counting, which keeps the time order. `ends` comes as zeros, and is left with each key's end."""
    for key in keys:
        ends[key + 1] += 1
    for key in range(1, len(ends)):
        ends[key] += ends[key - 1]
    for place in range(len(keys)):
        order[ends[keys[place]]] = place
        ends[keys[place]] += 1


@helper
def _aggregate(aggregate: int, values: Floats, count: int, share: float, parts: Floats) -> float:
    """Of the first `count` values, which it may change."""
    result = float(values[count - 1])
    if aggregate == _QUANTILE:
        _sort(values, count)
        place = share * (count - 1)
        below, above = values[math.floor(place)], values[math.ceil(place)]
        result = below + (above - below) * (place % 1)
    elif aggregate in (_MIN, _MAX):
        for n in range(count):
            result = min(result, values[n]) if aggregate == _MIN else max(result, values[n])
    elif aggregate != _LAST:
        result = _exact_sum(values, count, parts) / (1 if aggregate == _SUM else count)
        if aggregate == _STD:
            for n in range(count):
                values[n] = (values[n] - result) * (values[n] - result)
            result = math.sqrt(_exact_sum(values, count, parts) / count)
    return result


@helper
def _sort(values: Floats, count: int) -> None:
    """Shell's method, which is quick for the tens of values that a key mostly has, and fair for a million."""
    gap = count
    while gap > 1:
        gap = 1 if gap < 12 else gap * 5 // 12 | 1
        for end in range(gap, count):
            value, place = values[end], end
            while place >= gap and values[place - gap] > value:
                values[place] = values[place - gap]
                place -= gap
            values[place] = value


@helper
def _exact_sum(values: Floats, count: int, parts: Floats) -> float:
    """What `math.fsum` gives, by Shewchuk's method: `parts` keeps every rounding error, the least first."""
    used = 0
    for n in range(count):
        total, kept = values[n], 0
        for part in range(used):
            total, error = _add(total, parts[part])
            parts[kept] = error
            kept += error != 0
        parts[kept], used = total, min(kept + 1, _MOST_PARTS - 1)
    total = error = 0.0
    while used and not error:
        used -= 1
        total, error = _add(total, parts[used])
    # At a tie, the parts that are left say which way to round.
    if used and (error < 0) == (parts[used - 1] < 0) and (total + 2 * error) - total == 2 * error:
        total += 2 * error
    return total


@helper
def _add(a: float, b: float) -> tuple[float, float]:
    """The rounded sum, and exactly what rounding has lost."""
    total = a + b
    from_b = total - a
    return total, (a - (total - from_b)) + (b - from_b)
