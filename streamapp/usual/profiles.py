"""Daily profiles: what is usual for an entity at a time of day."""

import math
from collections.abc import Sequence

import numpy as np

from streamapp.compiled import Doubles2, Longs1, Singles3, kernel
from streamapp.state.arrays import Floats, Ints, Stored

DAY = 86_400
MOST_BINS = 144
HALF_LIFE_DAYS = 10
OTHER_DAYS = 0.15
"""How much a weekday says about the weekend, and the other way round."""
PRIOR_DAYS = 0.2
"""How much an entity's mean over the whole day says about any one time."""


class Profiles(Stored):
    """Fading sums and counts by entity, measure, kind of day and time of day."""

    stored = ("totals",)

    def __init__(self, window_s: int, measures: int, widths: Sequence[int]) -> None:
        self._bins = min(math.ceil(DAY / window_s), MOST_BINS)
        self._weight = min(window_s * self._bins / DAY, 1)
        self.totals: Floats = np.zeros((0, 2, measures, 2 * self._bins), np.float32)
        steps = np.arange(self._bins)
        ahead = (steps - steps[:, None] + self._bins // 2) % self._bins - self._bins // 2
        spans = np.array(widths, float)[:, None, None] * self._bins / DAY
        kernels = np.exp(-0.5 * (ahead / spans) ** 2)
        kernels[kernels < 1e-4] = 0
        # By width, the cell asked about, and the cell read. The bins just behind the present hold
        # today's values, so what is usual now is read from those ahead.
        days = np.array([[1, OTHER_DAYS], [OTHER_DAYS, 1]])
        self._kernels = np.kron(days, kernels).astype(np.float32)
        self._onwards = np.kron(days, kernels[:1] * (ahead >= 0)).astype(np.float32)

    def cell(self, local_seconds: float, weekend: bool) -> int:
        return int(local_seconds % DAY * self._bins // DAY) + weekend * self._bins

    def read(self, slots: Ints, now: int, later: Sequence[int]) -> tuple[Floats, Floats, Floats]:
        """The usual values now, those at the later cells, and the days of evidence behind the latter.

        The first is by entity and measure. The others are by entity, measure, width and later cell.
        """
        cells = self.totals.shape[-1]
        kernels = [np.ones((1, cells), np.float32), self._onwards[:, now], *self._kernels[:, later]]
        # To pick rows out costs as much as to smooth them, so where most are wanted, all are smoothed.
        most = 2 * len(slots) > len(self.totals)
        totals = self.totals if most else self.totals[slots]
        smoothed = (totals.reshape(-1, cells) @ np.concatenate(kernels).T).reshape(*totals.shape[:-1], -1)
        smoothed = smoothed.take(slots, axis=0) if most else smoothed
        sums, counts = smoothed[:, 0], smoothed[:, 1]
        overall = sums[..., :1] / np.where(counts[..., :1] > 0, counts[..., :1], np.nan)
        means = (sums + PRIOR_DAYS * overall) / (counts + PRIOR_DAYS)
        shape = (*means.shape[:2], -1, len(later))
        return means[..., 1], means[..., 2:].reshape(shape), counts[..., 2:].reshape(shape)

    def learn(self, slots: Ints, now: int, values: Floats) -> None:
        _learn(self.totals[..., now], slots, values, self._weight)


@kernel
def _learn(totals: Singles3, slots: Longs1, values: Doubles2, weight: float) -> None:
    keep = np.float32(0.5 ** (weight / HALF_LIFE_DAYS))
    for row in range(len(slots)):
        for measure in range(values.shape[1]):
            own, known = totals[slots[row], :, measure], np.isfinite(values[row, measure])
            own[0] = keep * own[0] + (values[row, measure] * weight if known else 0.0)
            own[1] = keep * own[1] + known * weight
