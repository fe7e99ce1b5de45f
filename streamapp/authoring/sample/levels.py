"""Chooses the window, and the thresholds of the levels, from a sample's readings."""

from typing import NamedTuple

import polars as pl

from streamapp.authoring.sample.clocks import local_times
from streamapp.authoring.sample.hints import QuestionError
from streamapp.times import Duration

DAY_S = 86_400

_WINDOWS = (1, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1200, 1800, 3600, 7200, 10_800, 21_600, 43_200, DAY_S)
_EVENT_WINDOWS = (3600, 10_800, 21_600)
_MAX_EVENT_WINDOWS = 20_000_000


class Thresholds(NamedTuple):
    bounds: tuple[float, float]
    """The top of the target's two lower levels."""
    surge: float
    high: list[float]
    """For each field, a value that it seldom passes."""


def window_for_readings(table: pl.DataFrame) -> Duration:
    """The first round length that holds a reading of each thing, as a rule."""
    steps = table.sort("time").select(pl.col("time").diff().over("key")).to_series()
    usual = (steps.filter(steps > 0).quantile(0.5, "lower") or 60e6) / 1e6
    days = round(usual / DAY_S)
    # A window longer than February would now and then hold two months.
    return Duration(
        next((size for size in _WINDOWS if size >= 0.9 * usual), (28 if 28 < days < 32 else days) * DAY_S)
    )


def window_for_events(table: pl.DataFrame) -> Duration:
    """The first of which a fifth hold an event, and at most a day."""
    for size in _EVENT_WINDOWS:
        filled = table.select("key", pl.col("time") // (size * 1_000_000)).unique()
        count = filled.select(pl.col("time").max() - pl.col("time").min() + 1).item()
        if len(filled) >= 0.2 * count * filled["key"].n_unique():
            return Duration(size)
    return Duration(DAY_S)


def thresholds(table: pl.DataFrame, target: str, window: Duration, zone: str, events: bool) -> Thresholds:
    """The table has `time`, `key` and then the fields, the target first. `zone` is that of the windows."""
    groups = table.with_columns(time=local_times(table["time"], zone) // int(window)).group_by("key", "time")
    windows = (_with_silence(groups.sum(), window) if events else groups.mean()).sort("time")
    values = [windows[name].drop_nulls() for name in table.columns[2:]]
    steps = windows.select(pl.col(table.columns[2]).diff().abs().over("key")).to_series()
    bounds = _event_bounds(values[0]) if events else _bounds(values[0])
    if bounds is None:
        raise QuestionError(f"{target} varies too little for three levels; give --target or a longer sample")
    return Thresholds(
        bounds, _rounded(3 * (steps.quantile(0.9) or 0)), [_rounded(one.quantile(0.9) or 0) for one in values]
    )


def _with_silence(sums: pl.DataFrame, window: Duration) -> pl.DataFrame:
    first, last = sums.select(pl.col("time").min(), last=pl.col("time").max()).row(0)
    if sums["key"].n_unique() * (last - first) > _MAX_EVENT_WINDOWS:
        raise QuestionError(f"windows of {window} are too many for so few events; give a longer --window")
    every = sums.group_by("key").agg(pl.col("time").min()).with_columns(time=pl.int_ranges("time", last + 1))
    return every.explode("time").join(sums, on=["key", "time"], how="left").fill_null(0)


def _bounds(values: pl.Series) -> tuple[float, float] | None:
    for candidates, shares in ((values, (0.6, 0.9)), (values.unique(), (1 / 3, 2 / 3))):
        for digits in (3, 6, 12):
            low, high = (_rounded(candidates.quantile(share, "lower") or 0, digits) for share in shares)
            if low < high and (values > high).any() and (values <= low).any():
                return low, high
    return None


def _event_bounds(values: pl.Series) -> tuple[float, float]:
    """Where most windows are silent, silence is the first level, and the others are split in two."""
    busy = values.filter(values > 0)
    split = 0.0, _rounded(busy.quantile(0.6, "lower") or 1)
    return split if len(busy) < 0.4 * len(values) else _bounds(values) or split


def _rounded(value: float, digits: int = 3) -> float:
    return float(f"{value:.{digits}g}")
