"""How far each entity is from its usual, beyond how far it has lately been."""

from typing import NamedTuple

import numpy as np

from streamapp.domains.domain import Domain
from streamapp.domains.resolved import Settings
from streamapp.state import State
from streamapp.state.arrays import Bools, Floats, Stored
from streamapp.state.slots import Slots, cleared
from streamapp.state.versions import StageFormat
from streamapp.usual import Outlook
from streamapp.usual.scales import expand
from streamapp.usual.values import HOLIDAY

HALF_LIVES = np.array([2.0, 24.0])
"""In windows: of the departure that a step is measured from, and of that for a ramp."""
LEAST_SPREAD = 0.3
"""In levels. A smaller change matters to nobody, however steady the entity."""
MEMORY = 0.998
LEAST_WINDOWS = 6
LEAST_ENTITIES = 4
RAMP_SLACK, RAMP_CAP, RAMP_WEIGHT = 0.5, 5, 0.65
STREAM_WEIGHT = 3.2
HOLIDAY_WEIGHT = 0.5
"""Holidays differ among themselves far more than other days do."""
FEW_ENTITIES, CROWD = 12, 0.5
"""Among more entities than these, chance alone gives larger surprises, by this power of their number."""
POOLING = 0.7
"""The power of their number by which entities that move together are more surprising."""
OWN_MOVES, DEPARTURES = 1.5, 3
"""An entity's change counts up to so many times its own move, and the stream's up to so many departures."""
TYPICAL_MEDIAN = 0.45
"""Of the size of a change, in its own spreads."""
SWINGS = 0.8
"""A change counts as the entity's own when it is this large beside those that its usual makes by itself."""

_LATELY, _WEIGHT, _SQUARES, _RAMP = (slice(n, n + 2) for n in range(0, 8, 2))
_COUNT, _USUAL_LATELY, _SWING = 8, 9, 10


class Surprises(NamedTuple):
    """Sizes are in spreads, and signed. Arrays are by entity."""

    own: Floats
    """Of what an entity did and the others did not, in one step or over a ramp."""
    stream: float
    """Of what they all did."""
    total: Floats
    """Of the entity's change as a whole, as far as it leads away from the usual."""
    as_usual: Bools
    """Whether the entity's daily rhythm is enough to explain what it did."""

    @property
    def largest(self) -> float:
        return max(float(np.abs(self.own).max()), abs(self.stream))


def _held_to(changes: Floats, moves: Floats) -> Floats:
    """A change counts only as far as a move bears it out. Standing still while others move is no surprise."""
    return changes.clip(np.minimum(moves, 0), np.maximum(moves, 0))


def _pooled(sizes: Floats) -> Floats:
    """Of the positive sizes. Entities that rise together are more surprising than each would be alone.

    >>> _pooled(np.array([3.0, 3.0, 3.0, 3.0, 0.3, -3.0])).round().tolist()
    [8.0, 8.0, 8.0, 8.0, 1.0, 0.0]
    """
    order = np.argsort(-sizes, kind="stable")
    together = np.maximum(sizes[order], 0) * np.arange(1, len(sizes) + 1) ** POOLING
    pooled = np.empty(len(sizes))
    pooled[order] = np.maximum.accumulate(together[::-1])[::-1]
    return pooled


class SurpriseMeter(Stored):
    """Measures in levels, since those say how much a change matters."""

    format = StageFormat(
        "surprises", version=1, depends_on=("target",), harmless=("target.horizons", "target.unit")
    )
    stored = ("slots", "entities", "common", "unrest")

    def __init__(self, domain: Domain) -> None:
        self.settings, self._knee = domain.settings, domain.pack.learning.knee
        self._threshold = domain.pack.drift.min_surprise
        self._bounds = bounds = np.array(domain.bounds)
        self._outer_widths = np.diff(bounds)[[0, -1]] if len(bounds) > 1 else np.full(2, abs(bounds[0]) or 1)
        self.slots = Slots(domain.pack.limits.entities)
        self.entities: Floats = np.zeros((0, 11))
        self.common: Floats = np.zeros(3)
        """A count, and sums of the squared changes that all entities shared."""
        self.unrest = 1.0
        """How much the entities have lately differed, beside how much they usually do."""

    def update(self, outlook: Outlook) -> Surprises:
        count, usual, known = len(outlook.entities), outlook.usual.value[0], outlook.usual.known[0]
        found = Surprises(np.zeros(count), 0.0, np.zeros(count), np.zeros(count, bool))
        if not known.any():
            return found
        rows, fresh = self.slots.assign(
            [entity for entity, own in zip(outlook.entities, known, strict=True) if own]
        )
        self.entities = cleared(self.entities, fresh)
        kept, usual, spread = self.entities[rows], usual[known], np.nan_to_num(outlook.usual.spread[0, known])
        low, middle, high, value = self._in_levels(
            np.array([usual - spread, usual, usual + spread, outlook.scaled[known]])
        )
        spread = np.hypot((high - low) / 2, LEAST_SPREAD)

        changes = (value - middle)[:, None] - kept[:, _LATELY]
        kept[:, _WEIGHT] = kept[:, _WEIGHT] * 0.5 ** (1 / HALF_LIVES) + 1
        kept[:, _LATELY] += changes / kept[:, _WEIGHT]
        found.as_usual[known] = self._as_usual(kept, middle, changes)
        # On a first day off, or in a new situation, the usual is borrowed. What all do then means little.
        judged, borrowed = kept[:, _COUNT] >= LEAST_WINDOWS, outlook.usual.days[0, known] <= 0.3
        together = len(rows) >= LEAST_ENTITIES
        own = _held_to(changes - together * np.median(changes, axis=0), OWN_MOVES * changes)
        found.own[known] = self._own(kept, own / spread[:, None], spread, judged)
        # In a lockdown, every night is a return to the usual. That is no news.
        away = _held_to(changes, DEPARTURES * (value - middle)[:, None])
        found.total[known] = away[:, 1] / spread
        self.entities[rows] = kept
        stream = self._of_stream(together * np.median(away, axis=0) / np.median(spread))
        stream *= HOLIDAY_WEIGHT if outlook.moments[0].day == HOLIDAY else 1
        return found._replace(stream=stream * ((judged & ~borrowed).mean() > 0.5))

    def adapt(self, state: State, before: Settings) -> None:
        """What was measured in other levels is of no use, and is soon learned again."""

    def _in_levels(self, scaled: Floats) -> Floats:
        values, bounds, (first, last) = expand(scaled, self._knee), self._bounds, self._outer_widths
        inside = np.interp(values, bounds, np.arange(len(bounds)))
        below, above = np.minimum(values - bounds[0], 0) / first, np.maximum(values - bounds[-1], 0) / last
        return np.asarray(inside + np.arcsinh(below) + 1.5 * np.arcsinh(above / 1.5))

    def _as_usual(self, kept: Floats, usual: Floats, changes: Floats) -> Bools:
        step = np.where(kept[:, _COUNT] > 0, usual - kept[:, _USUAL_LATELY], 0)
        kept[:, _USUAL_LATELY] = usual - step * 0.5 ** (1 / 6)
        kept[:, _COUNT] = kept[:, _COUNT] * MEMORY + 1
        kept[:, _SWING] += (step**2 - kept[:, _SWING]) / kept[:, _COUNT]
        return np.asarray(
            np.abs(changes).max(1) < SWINGS * np.maximum(np.sqrt(kept[:, _SWING]), np.abs(step))
        )

    def _own(self, kept: Floats, changes: Floats, spread: Floats, judged: Bools) -> Floats:
        typical = np.sqrt((kept[:, _SQUARES] + 3) / (kept[:, [_COUNT]] + 3))
        sizes = changes / np.hypot(typical * self.unrest, LEAST_SPREAD / spread[:, None]) * judged[:, None]
        kept[:, _SQUARES] = kept[:, _SQUARES] * MEMORY + changes.clip(-8 * typical, 8 * typical) ** 2
        if len(kept) >= LEAST_ENTITIES:
            self.unrest += 0.2 * (
                float(np.median(np.abs(changes / typical)[:, 0])) / TYPICAL_MEDIAN - self.unrest
            )

        ramps = np.maximum(kept[:, _RAMP] + sizes[:, [1]].clip(-RAMP_CAP, RAMP_CAP) * [1, -1] - RAMP_SLACK, 0)
        candidates = np.column_stack([sizes[:, 0], RAMP_WEIGHT * ramps * [1, -1]])
        own: Floats = np.take_along_axis(candidates, np.abs(candidates).argmax(1, keepdims=True), 1)[:, 0]
        own = _pooled(own) - _pooled(-own)
        own /= max(len(kept) / FEW_ENTITIES, 1) ** CROWD
        kept[:, _RAMP] = ramps * (np.abs(own) < self._threshold)[:, None]
        return own

    def _of_stream(self, shared: Floats) -> float:
        typical = np.hypot(np.sqrt((self.common[1:] + 3) / (self.common[0] + 3)), LEAST_SPREAD)
        self.common = self.common * MEMORY + [1, *shared.clip(-3 * typical, 3 * typical) ** 2]
        return STREAM_WEIGHT * float(max(shared / typical, key=abs))
