"""The shape of a forecasting task."""

from typing import NamedTuple


class Task(NamedTuple):
    bounds: tuple[float, ...]
    """The largest value of each level but the last."""
    horizons: tuple[int, ...]
    """In windows."""
    shared: int
    """The number of features that all horizons share."""
    ahead: int
    """The number of features that each horizon has for itself."""
    valid: tuple[float, float] = (float("-inf"), float("inf"))

    @property
    def levels(self) -> int:
        return len(self.bounds) + 1
