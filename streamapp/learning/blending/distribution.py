"""One distribution of the target's value, which gives the probabilities, the mean and the interval."""

from typing import NamedTuple

import numpy as np

from streamapp.learning.models.local import Scenarios
from streamapp.learning.task import Task
from streamapp.state.arrays import Floats, Ints
from streamapp.usual.scales import compress, expand

NEIGHBOUR_ODDS = 0.3
"""With no evidence, a level is this likely beside the one that is a step nearer to the present level."""
FILLERS = 4
FILLER_WEIGHT = 0.05


def staying(present: Ints, count: int) -> Floats:
    """Persistence, as probabilities of ``count`` levels.

    >>> staying(np.array([0]), 3).round(2)
    array([[0.72, 0.22, 0.06]])
    """
    odds = NEIGHBOUR_ODDS ** np.abs(np.arange(count) - present[..., None])
    probabilities: Floats = odds / odds.sum(-1, keepdims=True)
    return probabilities


class Distribution(NamedTuple):
    """Arrays are by horizon and entity."""

    candidates: Floats
    """Level probabilities: the online model's, the local one's, their blend, and that with persistence."""
    values: Floats
    """Points in the target's unit, in no order."""
    weights: Floats
    """Within each level, they add up to the last candidate's probability."""

    @property
    def mean(self) -> Floats:
        mean: Floats = (self.values * self.weights).sum(-1)
        return mean


class Mixer:
    """The blend says how likely a level is. The local model's scenarios say where in it the value lies."""

    def __init__(self, task: Task, knee: float | None) -> None:
        self._task, self._knee = task, knee
        self._cuts = compress(np.array(task.bounds), knee)
        self._valid = compress(np.array(task.valid), knee)
        self._width = np.median(np.diff(self._cuts)) if len(self._cuts) > 1 else 0

    def mix(
        self, online: Floats, scenarios: Scenarios, values: Floats, present: Ints, shares: Floats
    ) -> Distribution:
        """`values` and `present` are each entity's value and level now. `shares` come from `Skill.shares`."""
        count, evidence = self._task.levels, scenarios.evidence[..., None]
        fillers = np.broadcast_to(self._fillers(values), (*online.shape[:2], FILLERS * count))
        points = np.concatenate([scenarios.values, fillers], axis=-1)
        cells = self._cuts.searchsorted(points)
        cells[..., -FILLERS * count :] = np.arange(count).repeat(FILLERS)
        cells += count * np.arange(evidence.size).reshape(evidence.shape)
        weights = np.concatenate(
            [scenarios.weights * evidence, np.full(fillers.shape, FILLER_WEIGHT)], axis=-1
        )
        totals = np.bincount(cells.ravel(), weights.ravel(), online.size).reshape(online.shape)

        prior = staying(present, count)
        local = (totals - FILLERS * FILLER_WEIGHT + prior) / (evidence + 1)
        local_share, persistence_share = shares[..., None, None]
        blend = online + local_share * (local - online)
        mixed = blend + persistence_share * (prior - blend)
        weights *= (mixed / totals).take(cells)
        candidates = np.stack([online, local, blend, mixed], axis=2)
        return Distribution(candidates, expand(points, self._knee).clip(*self._task.valid), weights)

    def _fillers(self, values: Floats) -> Floats:
        """Points spread evenly over each level, so that none is empty. The outer reach past the value now."""
        cuts = self._cuts
        reach = self._width or np.abs(values - cuts[0])
        edges = np.empty((len(values), len(cuts) + 2))
        edges[:, 1:-1] = cuts
        edges[:, 0] = np.minimum(cuts[0] - reach, 2 * values - cuts[0])
        edges[:, -1] = np.maximum(cuts[-1] + reach, 2 * values - cuts[-1])
        edges = edges.clip(*self._valid)
        points = edges[:, :-1, None] + np.diff(edges)[..., None] * (np.arange(FILLERS) + 0.5) / FILLERS
        return np.asarray(points.reshape(len(values), -1))
