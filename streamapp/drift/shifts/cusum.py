"""Two-sided cumulative sums over many named series at once."""

from collections.abc import Sequence

import numpy as np

from streamapp.state.arrays import Floats, Ints, Stored
from streamapp.state.slots import Slots, cleared

SLACKS = np.array([1.5, 0.6])
"""In spreads. A step must stand out at once, and a ramp only a little but for long."""
THRESHOLDS = np.array([1.0, 3.0])
"""As multiples of the pack's."""
MOST_SPREADS = 4
"""So that no single day raises an alarm."""
SPREAD_HALF_LIFE = 60
LEAST_DAYS = 7


class Cusum(Stored):
    """Page's test, on values that should lie around 0, in units of each series' own fading spread.

    River's PageHinkley measures from a running mean, in the series' own unit, and so does not fit.

    >>> cusum, days = Cusum(threshold=4, limit=1), [1.0, -1.0] * 10 + [6.0] * 3
    >>> [cusum.update(day, ["a"], np.array([value]), 0).item() for day, value in enumerate(days)][-3:]
    [-1, 20, 20]
    """

    stored = ("slots", "sums", "began", "variance")

    def __init__(self, threshold: float, limit: int) -> None:
        self._thresholds = threshold * THRESHOLDS[:, None]
        self.slots = Slots(limit)
        self.sums: Floats = np.zeros((0, len(SLACKS), 2))
        self.began: Floats = np.zeros_like(self.sums)
        self.variance: Floats = np.zeros((0, 2))
        """A fading count, and sum of squares."""

    def update(
        self, day: int, names: Sequence[str], values: Floats, least_spread: Floats | float, weight: float = 1
    ) -> Ints:
        """For each series, the day on which its change began, or -1. An alarm stands until `reset`."""
        rows = self._rows(names)
        count, squares = self.variance[rows].T
        spread = np.maximum(np.sqrt(squares / np.maximum(count, 1e-30)), least_spread)
        ready = count >= LEAST_DAYS * 0.95
        steps = (weight * ready * values / np.maximum(spread, 1e-30)).clip(-MOST_SPREADS, MOST_SPREADS)
        before = self.sums[rows]
        self.began[rows] = np.where(before > 0, self.began[rows], day)
        self.sums[rows] = sums = np.maximum(before + steps[:, None, None] * [1, -1] - SLACKS[:, None], 0)

        reach = np.where(ready, 2.5 * spread, np.inf)
        news = np.column_stack([np.ones(len(rows)), values.clip(-reach, reach) ** 2])
        self.variance[rows] = self.variance[rows] * 0.5 ** (1 / SPREAD_HALF_LIFE) + news
        alarms = (sums > self._thresholds) & (steps[:, None, None] * [1, -1] > 0)
        return np.asarray(np.where(alarms, self.began[rows], -1).max((1, 2)), np.int64)

    def reset(self, names: Sequence[str]) -> None:
        self.sums[[self.slots.entities[name] for name in names if name in self.slots.entities]] = 0

    def _rows(self, names: Sequence[str]) -> Ints:
        rows, fresh = self.slots.assign(names)
        self.sums, self.began, self.variance = (
            cleared(a, fresh) for a in (self.sums, self.began, self.variance)
        )
        return rows
