"""The shape of a forecasting task."""

from typing import NamedTuple

from streamapp.learning.features.columns import Columns


class Task(NamedTuple):
    bounds: tuple[float, ...]
    """The largest value of each level but the last."""
    horizons: tuple[int, ...]
    """In windows."""
    columns: Columns
    valid: tuple[float, float] = (float("-inf"), float("inf"))
    modules: tuple[str, ...] = ()
    """Those from which the user allows a model to come."""

    @property
    def levels(self) -> int:
        return len(self.bounds) + 1

    @property
    def shared(self) -> int:
        """The number of features that all horizons share."""
        return len(self.columns.shared)

    @property
    def ahead(self) -> int:
        """The number of features that each horizon has for itself."""
        return len(self.columns.ahead)
