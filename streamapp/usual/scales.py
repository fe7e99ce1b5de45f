"""The scale on which values are averaged and learned from."""

import numpy as np

from streamapp.domains.domain import Domain
from streamapp.state.arrays import Floats, Stored

WILD_RANGES = 5
TRUSTED_AFTER = 6
WILD_QUARTILES = 15
"""Until a range can be trusted, a value is measured against those of the other entities."""


def compress(values: Floats, knee: float | None) -> Floats:
    """Linear near zero and logarithmic past the knee, for either sign."""
    return values if knee is None else np.arcsinh(values / knee)


def expand(values: Floats, knee: float | None) -> Floats:
    """
    >>> expand(compress(np.array([-500.0, 3.0]), 20), 20).round(6)
    array([-500.,    3.])
    """
    return values if knee is None else np.sinh(np.clip(values, -80, 80)) * knee


class Tamer(Stored):
    """Holds a value that lies many times a column's whole range outside it to that distance.

    The range follows such values only when they come in two windows running, so a lone one leaves no trace.

    >>> tamer = Tamer(1)
    >>> for window in range(30):
    ...     _ = tamer.tame(np.array([[0.0], [10.0]]))
    >>> [tamer.tame(np.array([[value]])).item() for value in (65535.0, 5.0, 500.0, 500.0, 500.0, 500.0)]
    [60.0, 5.0, 60.0, 60.0, 360.0, 500.0]
    """

    stored = ("low", "high", "windows", "exceeded")

    def __init__(self, columns: int) -> None:
        self.low, self.high = np.full(columns, np.inf), np.full(columns, -np.inf)
        self.windows = np.zeros(columns, np.int64)
        self.exceeded = np.zeros(columns, bool)

    def tame(self, rows: Floats) -> Floats:
        """NaN is missing, and stays so."""
        rows = rows.clip(-1e30, 1e30)
        low, high, reach = self.low, self.high, WILD_RANGES * (self.high - self.low)
        if (young := self.windows < TRUSTED_AFTER).any():
            # A column with a missing value has no quartiles, and is left as it is.
            first, third = np.quantile(rows, [0.25, 0.75], axis=0, method="nearest")
            low, high = np.where(young, first, low), np.where(young, third, high)
            reach = np.where(young, WILD_QUARTILES * (third - first), reach)
        with np.errstate(invalid="ignore"):
            tamed: Floats = np.where(reach > 0, rows.clip(low - reach, high + reach), rows)
        wild = np.abs(tamed - rows) > 0
        believed = np.where(wild & ~self.exceeded, np.nan, tamed)
        self.low = np.fmin(self.low, np.fmin.reduce(believed))
        self.high = np.fmax(self.high, np.fmax.reduce(believed))
        self.windows += ~np.isnan(rows).all(0)
        self.exceeded = np.asarray(wild.any(0))
        return tamed


def resolution(domain: Domain) -> float:
    """The least difference worth noticing, on this scale: a fiftieth of the narrowest level."""
    cuts = compress(np.array(domain.bounds), domain.pack.learning.knee)
    return float(np.diff(cuts).min() if len(cuts) > 1 else abs(cuts[0]) or 1) / 50
