"""From weighted scenarios to level probabilities, an expected value and an interval."""

import numpy as np

from streamapp.learning.models.local import Scenarios
from streamapp.state.arrays import Floats, Ints

INTERVAL = (0.1, 0.9)
STAYING = 0.6
"""With no evidence, this much is bet on the present level, and the rest is spread evenly."""


def staying(present: Ints, count: int) -> Floats:
    """Persistence, as probabilities of ``count`` levels."""
    probabilities: Floats = STAYING * np.eye(count)[present] + (1 - STAYING) / count
    return probabilities


def level_probabilities(scenarios: Scenarios, levels: Ints, present: Ints, count: int) -> Floats:
    """``levels`` are those of the scenarios, and ``present`` those of the queries. No result is 0."""
    cells = levels + count * np.arange(scenarios.evidence.size).reshape(*scenarios.evidence.shape, 1)
    shares = np.bincount(cells.ravel(), scenarios.weights.ravel(), scenarios.evidence.size * count)
    evidence = scenarios.evidence[..., None]
    prior = staying(present, count)
    probabilities: Floats = (evidence * shares.reshape(*levels.shape[:-1], count) + prior) / (evidence + 1)
    return probabilities


def summarise(values: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The weighted mean and central interval along the last axis.

    >>> summarise(np.array([[9.0, 1.0, 5.0]]), np.array([[1.0, 5.0, 14.0]]))
    (array([4.2]), array([[1., 5.]]))
    """
    weights = weights + 1e-12
    weights /= weights.sum(-1, keepdims=True)
    order = values.argsort(-1)
    below = np.take_along_axis(weights, order, -1).cumsum(-1)
    ranks = np.stack([(below < share).sum(-1) for share in INTERVAL], axis=-1)
    return (values * weights).sum(-1), np.take_along_axis(values, np.take_along_axis(order, ranks, -1), -1)
