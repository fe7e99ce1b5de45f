"""Bringing numbers of any size to a common scale."""

import math

import numpy as np

from streamapp.compiled import Doubles1, Doubles2, Singles2, kernel
from streamapp.state import State
from streamapp.state.arrays import Floats, Stored

CLIP = 4
SLOWEST_RATE = 1e-4
FINENESS = 16
"""What is remembered is rounded to steps of at most a standard deviation divided by this."""


class Scaler(Stored):
    """Standard scores by a running mean and variance. A missing value scores 0."""

    stored = ("origin", "updates", "mean", "variance")

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.origin = np.full(shape, np.nan)
        self.updates = np.zeros(shape)
        self.mean = np.zeros(shape)
        self.variance = np.zeros(shape)
        self._terms: Floats | None = None

    def learn(self, rows: Floats) -> Floats:
        """Takes in a window's rows, and returns them as `scale` and the sample memory want them.

        That is in single precision, from each column's first value, so that 10⁹ + 1 is still not 10⁹.
        """
        flat, origin = rows.reshape(len(rows), -1), self.origin.reshape(-1)
        if _brings_a_column(flat, origin):
            known = np.isfinite(flat)
            new = known.any(0) & np.isnan(origin)
            origin[new] = np.nanmedian(np.where(known, flat, np.nan)[:, new], axis=0)
        self._terms = None
        sums = self.updates.reshape(-1), self.mean.reshape(-1), self.variance.reshape(-1)
        return _learn(flat, origin, *sums).reshape(rows.shape)

    def terms(self) -> Floats:
        """What a score subtracts, and what it then multiplies by."""
        if self._terms is None:
            self._terms = _terms(self.mean.reshape(-1), self.variance.reshape(-1)).reshape(
                2, *self.mean.shape
            )
        return self._terms

    def restore(self, state: State) -> None:
        super().restore(state)
        self._terms = None

    def scale(self, rows: Floats) -> Floats:
        means, factors = self.terms()
        scores = (rows - means) * factors
        return np.where(np.isnan(scores), 0, scores.clip(-CLIP, CLIP))

    def score_of_zero(self, column: int) -> float:
        mean, factor = self.terms()[:, column].tolist()
        score: float = (-self.origin.item(column) - mean) * factor
        return 0.0 if math.isnan(score) else min(max(score, -CLIP), CLIP)

    def coarsened(self, rows: Floats) -> Floats:
        """Without the digits that no model could use, which are most of what a checkpoint would hold."""
        return _coarsened(rows.reshape(len(rows), -1), self.variance.reshape(-1)).reshape(rows.shape)


@kernel
def _brings_a_column(rows: Doubles2, origin: Doubles1) -> bool:
    for column in range(len(origin)):
        for row in range(len(rows) if math.isnan(origin[column]) else 0):
            if math.isfinite(rows[row, column]):
                return True
    return False


@kernel
def _learn(rows: Doubles2, origin: Doubles1, updates: Doubles1, mean: Doubles1, variance: Doubles1) -> Floats:
    moved, sums = np.empty(rows.shape, np.float32), np.zeros((len(mean), 4))
    for column in range(len(mean)):
        # One wild reading must not flatten a column for months.
        settled = updates[column] > 10 and variance[column] > 0
        sums[column, 3] = 10 * math.sqrt(variance[column]) if settled else math.inf
    for row in range(len(rows)):
        for column in range(len(mean)):
            value, reach = rows[row, column] - origin[column], sums[column, 3]
            moved[row, column] = value = 1e30 if value > 1e30 else -1e30 if value < -1e30 else value
            if math.isfinite(rows[row, column]):
                error = min(max(value - mean[column], -reach), reach)
                sums[column, 0] += 1
                sums[column, 1] += error
                sums[column, 2] += error * error
    for column in range(len(mean)):
        count = sums[column, 0]
        if count:
            updates[column] += 1
            rate = max(1 / updates[column], SLOWEST_RATE)
            shift = rate * sums[column, 1] / count
            mean[column] += shift
            change = rate * (sums[column, 2] / count - variance[column]) - shift * shift
            variance[column] = max(variance[column] + change, 0.0)
    return moved


@kernel
def _terms(mean: Doubles1, variance: Doubles1) -> Floats:
    terms = np.zeros((2, len(mean)), np.float32)
    for column in range(len(mean)):
        terms[0, column] = mean[column]
        if variance[column] > 1e-14:
            terms[1, column] = 1 / math.sqrt(variance[column] + 1e-14)
    return terms


@kernel
def _coarsened(rows: Singles2, variance: Doubles1) -> Floats:
    rounded = np.empty(rows.shape, np.float32)
    for column in range(len(variance)):
        # With a power of two for a step, the last bits are all 0.
        step = math.ldexp(0.5, math.frexp(math.sqrt(variance[column]) / FINENESS)[1])
        for row in range(len(rows)):
            value = rows[row, column]
            rounded[row, column] = np.rint(value / step) * step + 0.0 if variance[column] > 0 else value
    return rounded
