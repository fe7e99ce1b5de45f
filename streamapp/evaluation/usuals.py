"""What the report keeps of usual values, in bounded memory."""

from collections import defaultdict
from collections.abc import Mapping
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np

from streamapp.domains import Pack
from streamapp.records import Observed
from streamapp.state.arrays import Floats

MOST_POINTS = 1200
PERIODS_S = (600, 3600, 86_400, 7 * 86_400)
MOST_ENTITIES = 40
HOURS_A_WEEK = 7 * 24


class Usuals:
    def __init__(self, pack: Pack) -> None:
        self._zone = ZoneInfo(pack.timezone)
        self.period_s = int(pack.window.size)
        self.periods: defaultdict[int, Floats] = defaultdict(lambda: np.zeros(3))
        """By the period's start, of the values that had a usual: their count and sum, and that of usuals."""
        self.weeks: dict[tuple[str, str], list[float | None]] = {}
        """By stream and entity, for the first few: the latest usual at each local hour from Monday 00:00."""
        self.ranged = self.within = 0
        """How many values had a usual range, and how many lay in it."""
        self._origin: int | None = None

    def add(self, stream: str, start: int, observed: Mapping[str, Observed]) -> None:
        local, count, values, usuals = datetime.fromtimestamp(start, self._zone), 0, 0.0, 0.0
        for entity, own in observed.items():
            if own.usual is None:
                continue
            count, values, usuals = count + 1, values + own.value, usuals + own.usual
            if own.usual_range:
                self.ranged += 1
                self.within += own.usual_range[0] <= own.value <= own.usual_range[1]
            week = self.weeks.get((stream, entity))
            if week is None and len(self.weeks) < MOST_ENTITIES:
                week = self.weeks[stream, entity] = [None] * HOURS_A_WEEK
            if week:
                week[24 * local.weekday() + local.hour] = own.usual
        if count:
            self._pool(start, np.array([count, values, usuals]))

    def _pool(self, start: int, sums: Floats) -> None:
        origin = self._origin = start if self._origin is None else self._origin
        self.periods[start - (start - origin) % self.period_s] += sums
        if len(self.periods) > MOST_POINTS:
            # Plain doubling would beat against the daily rhythm.
            self.period_s = next((step for step in PERIODS_S if step > self.period_s), 2 * self.period_s)
            shorter = dict(self.periods)
            self.periods.clear()
            for earlier, own in shorter.items():
                self.periods[earlier - (earlier - origin) % self.period_s] += own
