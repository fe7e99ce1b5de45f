"""The significance that a window must reach."""

import math
from collections import deque

HISTORY_WINDOWS = 2_000


class Threshold:
    """A fixed minimum, raised if need be so that only a wanted share of recent windows would pass.

    >>> threshold = Threshold(minimum=0.1, alarm_rate=0.05)
    >>> threshold.history.extend(step / 100 for step in range(100))
    >>> round(threshold.value, 6)
    0.94
    """

    def __init__(self, minimum: float, alarm_rate: float | None) -> None:
        self._minimum, self._alarm_rate = minimum, alarm_rate
        self.history: deque[float] = deque(maxlen=HISTORY_WINDOWS if alarm_rate else 0)

    @property
    def value(self) -> float:
        allowed = int((self._alarm_rate or 0) * len(self.history))
        if allowed >= len(self.history):
            return self._minimum
        loudest_quiet = sorted(self.history, reverse=True)[allowed]
        return max(self._minimum, math.nextafter(loudest_quiet, 1))
