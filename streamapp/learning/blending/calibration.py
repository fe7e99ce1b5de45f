"""Stretches or shrinks a distribution's tails until its central 80% holds 80% of outcomes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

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
        beyond = (outcomes[:, None] - intervals) * [-1, 1]
        missed = np.where(beyond > 0, 1, np.where(beyond < 0, 0, TAIL)).mean(0)
        self.windows[horizon] += 1
        rate = max(self._first_rates[horizon] / (1 + self.windows[horizon] / SETTLING), LAST_RATE)
        self.tails[horizon] = (self.tails[horizon] * np.exp(rate * (TAIL - missed))).clip(*TAILS)

    def apply(self, distribution: Distribution) -> Calibrated:
        order = distribution.values.argsort(-1)
        values = np.take_along_axis(distribution.values, order, -1)
        below = self._bend(np.take_along_axis(distribution.weights, order, -1).cumsum(-1))
        ranks = np.stack([(below < share).sum(-1) for share in (TAIL, 1 - TAIL)], axis=-1)
        return Calibrated(
            np.diff(self._bend(distribution.candidates[:, :, -1].cumsum(-1)), prepend=0),
            (values * np.diff(below, prepend=0)).sum(-1),
            np.take_along_axis(values, ranks, -1),
        )

    def _bend(self, cumulative: Floats) -> Floats:
        bent = [
            np.interp(own / own[:, -1:], [0, low, 1 - high, 1], [0, TAIL, 1 - TAIL, 1])
            for own, (low, high) in zip(cumulative, self.tails.tolist(), strict=True)
        ]
        return np.array(bent)
