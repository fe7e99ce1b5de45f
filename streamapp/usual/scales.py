"""The scale on which values are averaged and learned from."""

import math

import numpy as np

from streamapp.compiled import Doubles1, Doubles2, Flags1, Longs1, kernel
from streamapp.domains.domain import Domain
from streamapp.state.arrays import Floats, Stored

WILD_RANGES = 5
TRUSTED_AFTER = 6
WILD_QUARTILES = 15
"""Until a range can be trusted, a value is measured against those of the other entities."""
_NO_QUARTILES = np.empty((2, 0))


def compress(values: Floats, knee: float | None) -> Floats:
    """Linear near zero and logarithmic past the knee, for either sign."""
    return values if knee is None else np.arcsinh(values / knee)


def expand(values: Floats, knee: float | None) -> Floats:
    """
    >>> expand(compress(np.array([-500.0, 3.0]), 20), 20).round(6)
    array([-500.,    3.])
    """
    return values if knee is None else np.sinh(np.minimum(np.maximum(values, -80), 80)) * knee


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
        quartiles = _NO_QUARTILES
        if min(self.windows.tolist(), default=TRUSTED_AFTER) < TRUSTED_AFTER:
            # A column with a missing value has no quartiles, and is left as it is.
            ordered, last = np.sort(rows.clip(-1e30, 1e30), axis=0), len(rows) - 1
            quartiles = np.where(
                np.isnan(ordered[-1]), np.nan, ordered[[round(last / 4), round(last * 3 / 4)]]
            )
        return _tame(rows, quartiles, self.low, self.high, self.windows, self.exceeded)


@kernel
def _tame(
    rows: Doubles2, quartiles: Doubles2, lows: Doubles1, highs: Doubles1, windows: Longs1, exceeded: Flags1
) -> Floats:
    tamed = np.empty(rows.shape)
    for column in range(rows.shape[1]):
        low, high, reach = lows[column], highs[column], WILD_RANGES * (highs[column] - lows[column])
        if windows[column] < TRUSTED_AFTER:
            low, high = quartiles[0, column], quartiles[1, column]
            reach = WILD_QUARTILES * (high - low)
        seen = any_wild = False
        for row in range(len(rows)):
            tamed[row, column] = value = rows[row, column]
            if math.isnan(value):
                continue
            value = min(max(value, -1e30), 1e30)
            tamed[row, column] = held = min(max(value, low - reach), high + reach) if reach > 0 else value
            if held == value or exceeded[column]:
                lows[column], highs[column] = min(lows[column], held), max(highs[column], held)
            seen, any_wild = True, any_wild or held != value
        windows[column] += seen
        exceeded[column] = any_wild
    return tamed


def resolution(domain: Domain) -> float:
    """The least difference worth noticing, on this scale: a fiftieth of the narrowest level."""
    cuts = compress(np.array(domain.bounds), domain.pack.learning.knee)
    return float(np.diff(cuts).min() if len(cuts) > 1 else abs(cuts[0]) or 1) / 50
