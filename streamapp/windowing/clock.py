"""How far one source of one stream has come in event time."""

import math

from msgspec import Struct

JUMP_WINDOWS = 3


class SourceClock(Struct):
    """Follows readings and watermarks, but believes a jump ahead only when a second time confirms it.

    >>> clock = SourceClock(window_s=60, lateness=0)
    >>> for time in (10, 20, 9_000_000, 30):
    ...     clock.observe(time)
    >>> clock.watermark
    30
    >>> for time in (600_000, 600_010):
    ...     clock.observe(time)
    >>> clock.watermark
    600010
    """

    window_s: int
    lateness: int
    latest: float = -math.inf
    declared: float = -math.inf
    unconfirmed: float | None = None

    @property
    def watermark(self) -> float:
        return max(self.declared, self.latest - self.lateness)

    def observe(self, time: float) -> None:
        reach = JUMP_WINDOWS * self.window_s + self.lateness
        if time > max(self.latest, self.declared) + reach and self.unconfirmed not in (None, time):
            assert self.unconfirmed is not None
            self.latest = max(self.latest, min(time, self.unconfirmed))
        if time > max(self.latest, self.declared) + reach:
            self.unconfirmed = time
        else:
            self.latest, self.unconfirmed = max(self.latest, time), None

    def declare_watermark(self, time: float) -> None:
        self.declared = max(self.declared, time)
