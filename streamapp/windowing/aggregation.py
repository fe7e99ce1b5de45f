"""Summaries of the values in a window. None of them but "last" depends on the values' order."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from streamapp.domains.sources import Measure


def summarise(measure: Measure, values: Sequence[Any], lengths: Sequence[Any] = ()) -> float | None:
    """None where there is nothing to summarise. `lengths` goes with `values`, for a measure with `times`.

    >>> summarise(Measure(aggregate="share", between=(0, 0)), [0, 5, None, 0, 7])
    0.5
    """
    if measure.aggregate in ("sin", "cos"):
        turn = math.sin if measure.aggregate == "sin" else math.cos
        vectors = zip(values, lengths if measure.times else [1.0] * len(values), strict=True)
        parts = [turn(math.radians(angle)) * size for angle, size in vectors if None not in (angle, size)]
        return _mean(parts) if parts else None
    known = [value for value in values if value is not None] if None in values else values
    if not known:
        return None
    chosen = known
    if measure.between:
        low, high = measure.between
        chosen = [value for value in known if low <= value <= high]
    if measure.aggregate == "share":
        return len(chosen) / len(known)
    if measure.aggregate == "count":
        return float(len(chosen))
    if not chosen:
        return None
    if measure.clip:
        low, high = measure.clip
        chosen = [low if value < low else high if value > high else value for value in chosen]
    if measure.aggregate == "quantile":
        return _quantile(chosen, measure.quantile)
    return _SIMPLE[measure.aggregate](chosen)


def summarise_text(measure: Measure, values: Sequence[str | None]) -> list[str] | None:
    known = [value for value in values if value]
    return (known[-1:] if measure.aggregate == "last" else sorted(set(known))) or None


def _mean(values: Sequence[float]) -> float:
    return math.fsum(values) / len(values)


def _std(values: Sequence[float]) -> float:
    mean = _mean(values)
    return math.sqrt(_mean([(value - mean) ** 2 for value in values]))


def _quantile(values: Sequence[float], share: float) -> float:
    ordered = sorted(values)
    place = share * (len(ordered) - 1)
    below, above = ordered[math.floor(place)], ordered[math.ceil(place)]
    return below + (above - below) * (place % 1)


_SIMPLE: dict[str, Callable[[Sequence[float]], float]] = {
    "mean": _mean,
    "median": lambda values: _quantile(values, 0.5),
    "min": min,
    "max": max,
    "sum": math.fsum,
    "std": _std,
    "last": lambda values: values[-1],
}
