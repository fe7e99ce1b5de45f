"""Steps and ramps in the target, of the whole stream, of a group or of one entity."""

import numpy as np
from numpy.typing import ArrayLike

from streamapp.domains import Pack
from streamapp.drift.shifts.cusum import Cusum
from streamapp.drift.shifts.detector import Day, Finding
from streamapp.records.shifts import Scope
from streamapp.state.arrays import Floats, Ints, Stored, median, or_zero
from streamapp.state.slots import Slots, cleared

MOST = 0.7
"""A change is the stream's, or a group's, as far as this share of its entities have made it."""
HOLIDAY_WEIGHT = 0.4
STEP_DAYS = 3
"""A change that takes longer than this to raise an alarm is a ramp."""
LEAST_SPREAD = 0.25
"""Of a day's departure, as a share of a window's. A change too small to matter raises no shift."""
LEAST_ENTITY_SPREAD = 0.5


class LevelShifts(Stored):
    """Groups and entities are judged by what is left of their departure after the stream's."""

    stored = ("stream", "groups", "entities", "slots", "lately")

    def __init__(self, pack: Pack, resolution: float) -> None:
        """`resolution` is the least departure worth noticing."""
        self._resolution = resolution
        self.slots = Slots(pack.limits.entities)
        self.lately: Floats = np.zeros((0, 4))
        """By entity, fading in days: a count, and sums of the usual, the observed and the departure."""
        self.stream, self.groups, self.entities = (
            Cusum(pack.shifts.threshold, pack.limits.entities) for _ in range(3)
        )

    def update(self, day: Day) -> list[Finding]:
        judged = np.isfinite(day.departure)
        if not judged.any():
            return []
        rows, weight = np.flatnonzero(judged), HOLIDAY_WEIGHT if day.holiday else 1
        spread = or_zero(day.spread)

        def least(share: float, spreads: ArrayLike) -> Floats:
            return np.asarray(np.maximum(np.multiply(share, spreads), self._resolution))

        common = _shared(day.departure[rows])
        own, typical = day.departure - common, least(LEAST_SPREAD, median(spread[rows]))
        groups = {
            name: np.array(kept)
            for name, members in day.groups.items()
            if 2 <= len(kept := [m for m in members if judged[m]]) <= MOST * len(rows)
        }
        names = [day.entities[row] for row in rows]
        self._remember(
            names, np.array([np.ones(len(judged)), day.usual, day.observed, day.departure]).T[rows]
        )
        [of_stream] = self.stream.update(day.number, [""], np.array([common]), typical, weight)
        of_groups = self.groups.update(
            day.number,
            list(groups),
            np.array([_shared(own[members]) for members in groups.values()]),
            least(LEAST_ENTITY_SPREAD, np.array([median(spread[members]) for members in groups.values()])),
            weight,
        )
        of_entities = self.entities.update(
            day.number, names, own[rows], least(LEAST_ENTITY_SPREAD, spread[rows]), weight
        )

        # A group that has just formed, such as the routes of an incident, has no sums of its own yet.
        alarmed = np.full(len(judged), -1)
        alarmed[rows] = of_entities
        for place, members in enumerate(groups.values()):
            if of_groups[place] < 0 and _shared(np.sign(own[members]) * (alarmed[members] >= 0)) in (-1, 1):
                of_groups[place] = alarmed[members].max()

        alarms: list[tuple[Scope, str, Ints, int]] = [("stream", "", rows, of_stream)]
        alarms += [("group", *group, since) for group, since in zip(groups.items(), of_groups, strict=True)]
        alarms.sort(key=lambda alarm: -len(alarm[2]))
        alarms += [("entity", "", rows[[n]], of_entities[n]) for n in np.flatnonzero(of_entities >= 0)]
        findings = []
        for scope, group, members, since in alarms:
            # What a wider scope has explained is not reported again.
            if since >= 0 and judged[members].mean() > 1 - MOST:
                findings.append(self._finding(day, scope, group, members[judged[members]], int(since)))
                judged[members] = False
        if findings:
            self.stream.reset([""] if of_stream >= 0 else [])
            self.groups.reset(
                [name for name, members in groups.items() if judged[members].mean() <= 1 - MOST]
            )
            moved = [day.entities[row] for row in rows if not judged[row]]
            self.entities.reset(moved)
            self.lately[[self.slots.entities[entity] for entity in moved]] = 0
        return findings

    def _remember(self, names: list[str], news: Floats) -> None:
        rows, fresh = self.slots.assign(names)
        self.lately = cleared(self.lately, fresh)
        self.lately[rows] = self.lately[rows] * 0.5 ** (1 / STEP_DAYS) + news

    def _finding(self, day: Day, scope: Scope, group: str, members: Ints, since: int) -> Finding:
        """A step's first day may be only part of it. A ramp's last day may be an outlier."""
        entities = [day.entities[member] for member in members]
        usual, observed, departure = day.usual[members], day.observed[members], day.departure[members]
        if day.number - since >= STEP_DAYS:
            count, *sums = self.lately[[self.slots.entities[entity] for entity in entities]].T
            usual, observed, departure = np.array(sums) / count
        return Finding(
            "level", scope, entities, since, float(usual.mean()), float(observed.mean()), (group,), departure
        )


def _shared(departures: Floats) -> float:
    """The departure that most of them have at least, in either direction.

    >>> _shared(np.array([-3.0, -2, -2, -2, 1])), _shared(np.array([-3.0, -3, 0, 0, 1]))
    (-2.0, 0.0)
    """
    last = len(departures) - 1
    low, high = np.interp([(1 - MOST) * last, MOST * last], np.arange(last + 1), np.sort(departures))
    return float(min(max(0, low), high))
