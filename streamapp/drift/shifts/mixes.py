"""Changes in how often each value of a text comes."""

import math
from collections import Counter

import numpy as np

from streamapp.drift.shifts.cusum import Cusum
from streamapp.drift.shifts.detector import Day, Finding
from streamapp.state.arrays import Stored

HALF_LIFE_DAYS = 14
LEAST_VALUES = 10
MOST_VALUES = 200
LEAST_SPREAD = 0.04
REPLACED = 0.7
"""A day on which values that were never seen take this share needs no second day to confirm it."""


class TextMixes(Stored):
    """Follows the share of a day's values that would have to change for it to have the usual mix."""

    stored = ("usual", "distances", "cusum")

    def __init__(self, threshold: float) -> None:
        self.usual: dict[str, dict[str, float]] = {}
        self.distances: dict[str, list[float]] = {}
        """By measure: a count of days, and fading means of that share and of the unknown values'."""
        self.cusum = Cusum(threshold, limit=1000)

    def update(self, day: Day) -> list[Finding]:
        findings = []
        for name, counts in day.texts.items():
            usual = self.usual.get(name, {})
            if usual and counts.total() >= LEAST_VALUES and (found := self._judge(day, name, counts)):
                findings.append(found)
                usual = {}
            faded = Counter({value: n * 0.5 ** (1 / HALF_LIFE_DAYS) for value, n in usual.items()}) + counts
            self.usual[name] = dict(faded.most_common(MOST_VALUES))
        return findings

    def _judge(self, day: Day, name: str, counts: Counter[str]) -> Finding | None:
        total = math.fsum(self.usual[name].values())
        before = {value: count / total for value, count in self.usual[name].items()}
        after = {value: count / counts.total() for value, count in counts.items()}
        changes = {value: after.get(value, 0) - before.get(value, 0) for value in sorted(before | after)}
        distance = math.fsum(map(abs, changes.values())) / 2
        unknown = math.fsum(share for value, share in after.items() if value not in before)
        days, typical, typically_unknown = self.distances.get(name, [0, distance, unknown])
        [since] = self.cusum.update(day.number, [name], np.array([max(distance - typical, 0)]), LEAST_SPREAD)
        if days >= 5 and unknown - typically_unknown >= REPLACED:
            since = day.number
        if since >= 0:
            self.cusum.reset([name])
            value = max(changes, key=changes.__getitem__)
            return Finding("mix", "stream", [], int(since), before.get(value, 0), after[value], (name, value))
        rate = max(1 / (days + 1), 1 / HALF_LIFE_DAYS)
        self.distances[name] = [
            days + 1,
            typical + rate * (distance - typical),
            typically_unknown + rate * (unknown - typically_unknown),
        ]
        return None
