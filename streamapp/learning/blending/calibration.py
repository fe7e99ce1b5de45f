"""Stretches or shrinks a distribution's tails until its central 80% holds 80% of outcomes."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streamapp.compiled import Doubles1, Doubles2, Doubles3, PackedDoubles3, helper, kernel, summing_helper
from streamapp.learning.blending.distribution import Distribution
from streamapp.state.arrays import Floats, Stored

TAIL = 0.1
TAILS = (0.02, 0.2)
FIRST_RATE, LAST_RATE = 0.15, 0.004
MOST_IN_FLIGHT = 2.5
"""The rate times the horizon. Outcomes come that late, so a higher rate would overshoot."""
SETTLING = 100
"""Windows after which the rate has halved."""


class Calibrated(NamedTuple):
    probabilities: Floats
    expected: Floats
    intervals: Floats


class Calibration(Stored):
    """Learns, for each horizon, which of the model's quantiles have a tenth of the outcomes beyond them.

    Its cumulative probabilities are then bent so that those two become 0.1 and 0.9.
    """

    stored = ("tails", "windows")

    def __init__(self, distances: Sequence[int]) -> None:
        """`distances` are the horizons, in windows."""
        horizons, self._first_rates = len(distances), [min(FIRST_RATE, MOST_IN_FLIGHT / d) for d in distances]
        self.tails = np.full((horizons, 2), TAIL)
        self.windows = np.zeros(horizons, np.int64)

    def learn(self, horizon: int, outcomes: Floats, intervals: Floats) -> None:
        """An outcome on the very edge, as at the end of the valid range, says nothing either way."""
        self.windows[horizon] = windows = int(self.windows[horizon]) + 1
        rate = max(self._first_rates[horizon] / (1 + windows / SETTLING), LAST_RATE)
        _move_tails(self.tails[horizon], outcomes, intervals, rate)

    def apply(self, distribution: Distribution) -> Calibrated:
        candidates, values, weights = distribution
        return Calibrated(*_calibrate(candidates[:, :, -1], values, weights, self.tails))


@kernel
def _move_tails(tails: Doubles1, outcomes: Doubles1, intervals: Doubles2, rate: float) -> None:
    for side in range(2):
        missed = 0.0
        for n in range(len(outcomes)):
            beyond = (outcomes[n] - intervals[n, side]) * (2 * side - 1)
            missed += 1.0 if beyond > 0 else 0.0 if beyond < 0 else TAIL
        moved = tails[side] * math.exp(rate * (TAIL - missed / len(outcomes)))
        tails[side] = min(max(moved, TAILS[0]), TAILS[1])


@kernel
def _calibrate(
    shares: Doubles3, values: PackedDoubles3, weights: PackedDoubles3, tails: Doubles2
) -> tuple[Floats, Floats, Floats]:
    horizons, entities, count = values.shape
    probabilities, expected = np.empty(shares.shape), np.empty((horizons, entities))
    intervals, scratch = np.empty((horizons, entities, 2)), np.empty((2, count))
    for horizon, entity in np.ndindex(horizons, entities):
        at, low, high = (horizon, entity), tails[horizon, 0], 1 - tails[horizon, 1]
        total = below = bent = 0.0
        for share in shares[at]:
            total += share
        for level in range(shares.shape[2]):
            below += shares[at][level] / total
            before, bent = bent, _bend(below, low, high)
            probabilities[at][level] = bent - before
        # Bending scales the weights in each tail, and between the tails, by one factor each.
        own, own_weights = values[at], weights[at]
        total, whole, squares = _moments(own, own_weights)
        mean = whole / total
        step = math.sqrt(max(squares / total - mean * mean, 0.0)) / 2
        intervals[at][0], lower = _quantile(own, own_weights, low * total, mean - step, scratch)
        intervals[at][1], upper = _quantile(own, own_weights, high * total, mean + step, scratch)
        outer = lower / low + (whole - upper) / (1 - high)
        expected[at] = (TAIL * outer + (1 - 2 * TAIL) * (upper - lower) / (high - low)) / total
    return probabilities, expected, intervals


@summing_helper
def _moments(values: Floats, weights: Floats) -> tuple[float, float, float]:
    total = whole = squares = 0.0
    for n in range(len(values)):
        total += weights[n]
        whole += weights[n] * values[n]
        squares += weights[n] * values[n] * values[n]
    return total, whole, squares


@summing_helper
def _around(pivot: float, values: Floats, weights: Floats, count: int) -> tuple[float, float, float]:
    """Of the first `count`: the weight below the pivot, that at it, and the weighted sum below it."""
    below = equal = below_sum = 0.0
    for n in range(count):
        value, weight = values[n], weights[n]
        lower = weight if value < pivot else 0.0
        below += lower
        below_sum += lower * value
        equal += weight if value == pivot else 0.0
    return below, equal, below_sum


@helper
def _bend(below: float, low: float, high: float) -> float:
    if below < low:
        return TAIL * below / low
    if below < high:
        return TAIL + (1 - 2 * TAIL) * (below - low) / (high - low)
    return min(1 - TAIL * (1 - below) / (1 - high), 1.0)


@helper
def _quantile(
    values: Floats, weights: Floats, wanted: float, pivot: float, scratch: Floats
) -> tuple[float, float]:
    """The least value with that much weight up to it, and the weighted sum of the values within that weight.

    This is quickselect from a guessed pivot. No pass branches on a value, as a processor would guess wrong.
    """
    left, left_weights, count, summed = scratch[0], scratch[1], len(values), 0.0
    while True:
        below, equal, below_sum = _around(pivot, values, weights, count)
        side = -1.0 if wanted <= below else 1.0
        if side > 0:
            summed += below_sum + min(equal, wanted - below) * pivot
            if wanted - below <= equal:
                return pivot, summed
            wanted -= below + equal
        kept = np.uint64(0)
        for n in range(count):
            value = values[n]
            left[kept], left_weights[kept] = value, weights[n]
            kept += np.uint64((value - pivot) * side > 0)
        if not kept:
            return pivot, summed
        values, weights, count = left, left_weights, int(np.int64(kept))
        pivot = left[count // 2]
