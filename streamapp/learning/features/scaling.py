"""Bringing numbers of any size to a common scale."""

import numpy as np

from streamapp.state.arrays import Floats, Stored

CLIP = 4
SLOWEST_RATE = 1e-4


class Scaler(Stored):
    """Standard scores by a running mean and variance. A missing value scores 0."""

    stored = ("origin", "updates", "mean", "variance")

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.origin = np.full(shape, np.nan)
        self.updates = np.zeros(shape)
        self.mean = np.zeros(shape)
        self.variance = np.zeros(shape)

    def learn(self, rows: Floats) -> Floats:
        """Takes in a window's rows, and returns them as `scale` and the sample memory want them.

        That is in single precision, from each column's first value, so that 10⁹ + 1 is still not 10⁹.
        """
        known = np.isfinite(rows)
        counts = known.sum(0)
        seen = counts > 0
        if (new := seen & np.isnan(self.origin)).any():
            self.origin[new] = np.nanmedian(np.where(known, rows, np.nan)[:, new], axis=0)
        rows = np.clip(rows - self.origin, -1e30, 1e30)

        # One wild reading must not flatten a column for months.
        reach = np.where((self.updates > 10) & (self.variance > 0), 10 * np.sqrt(self.variance), np.inf)
        errors = np.where(known, np.clip(rows - self.mean, -reach, reach), 0)
        self.updates += seen
        rate = np.maximum(1 / np.maximum(self.updates, 1), SLOWEST_RATE) * seen
        counts = np.maximum(counts, 1)
        shift = rate * errors.sum(0) / counts
        self.mean += shift
        self.variance += rate * ((errors**2).sum(0) / counts - self.variance) - shift**2
        np.maximum(self.variance, 0, out=self.variance)
        return np.asarray(rows, np.float32)

    def scale(self, rows: Floats) -> Floats:
        scores = rows - self.mean.astype(np.float32)
        scores *= np.where(self.variance > 1e-14, (self.variance + 1e-14) ** -0.5, 0).astype(np.float32)
        scores[np.isnan(scores)] = 0
        return np.asarray(scores.clip(-CLIP, CLIP, out=scores))
