"""Sensors that keep giving one value, where they used to vary."""

import numpy as np

from streamapp.drift.shifts.detector import Day, Finding
from streamapp.state.arrays import Floats, Stored
from streamapp.state.slots import Slots, cleared

LEAST_WINDOWS = 12
LEAST_VARYING_DAYS = 3
_VALUE, _WINDOWS, _SINCE, _VARYING_DAYS, _USUAL = range(5)


class StuckSensors(Stored):
    stored = ("slots", "runs")

    def __init__(self, limit: int) -> None:
        self.slots = Slots(limit)
        self.runs: Floats = np.zeros((0, 5))
        """By entity: its latest run of equal values, and for how many days before that it varied."""

    def update(self, day: Day) -> list[Finding]:
        rows, fresh = self.slots.assign(day.entities)
        self.runs = cleared(self.runs, fresh)
        runs, flat = self.runs[rows], day.lowest == day.highest
        begins = ~(flat & (runs[:, _VALUE] == day.lowest) & (runs[:, _WINDOWS] > 0))
        runs[begins & (runs[:, _WINDOWS] >= LEAST_WINDOWS), _VARYING_DAYS] = 0
        runs[begins, _VARYING_DAYS] += 1
        runs[begins, _WINDOWS], runs[begins, _SINCE], runs[begins, _USUAL] = 0, day.number, day.usual[begins]
        known = runs[:, _WINDOWS] >= LEAST_WINDOWS
        runs[:, _VALUE], runs[:, _WINDOWS] = day.lowest, runs[:, _WINDOWS] + flat * day.windows
        self.runs[rows] = runs
        stuck = ~known & (runs[:, _WINDOWS] >= LEAST_WINDOWS) & (runs[:, _VARYING_DAYS] > LEAST_VARYING_DAYS)
        stuck &= np.isfinite(runs[:, _USUAL])
        if (count := stuck.sum()) == 0:
            return []
        # A whole feed that freezes is one fault.
        parts = [np.flatnonzero(stuck)] if count > max(2, len(rows) / 2) else np.flatnonzero(stuck)[:, None]
        return [
            Finding(
                "stuck",
                "stream" if len(part) > 1 else "entity",
                [day.entities[n] for n in part],
                int(runs[part, _SINCE].min()),
                float(runs[part, _USUAL].mean()),
                float(runs[part, _VALUE].mean()),
            )
            for part in parts
        ]

    def among(self, entities: list[str]) -> list[bool]:
        runs = self.runs[[self.slots.entities[entity] for entity in entities]]
        return list((runs[:, _WINDOWS] >= LEAST_WINDOWS) & (runs[:, _VARYING_DAYS] > LEAST_VARYING_DAYS))
