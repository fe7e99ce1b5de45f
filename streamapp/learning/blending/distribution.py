"""One distribution of the target's value, which gives the probabilities, the mean and the interval."""

import math
from typing import NamedTuple

import numpy as np

from streamapp.compiled import (
    Doubles1,
    Doubles2,
    Doubles3,
    Longs2,
    PackedDoubles3,
    Singles4,
    helper,
    kernel,
    summing_helper,
)
from streamapp.learning.models.local import Scenarios
from streamapp.learning.task import Task
from streamapp.state.arrays import Floats, Ints
from streamapp.usual.scales import compress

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


class Mixer:
    """The blend says how likely a level is. The local model's scenarios say where in it the value lies."""

    def __init__(self, task: Task, knee: float | None) -> None:
        self._knee, self._valid = knee or 0.0, task.valid
        self._cuts = compress(np.array(task.bounds, float), knee)
        self._range = compress(np.array(task.valid, float), knee)
        self._width = float(np.median(np.diff(self._cuts))) if len(self._cuts) > 1 else 0.0
        self._staying = staying(np.arange(task.levels), task.levels)

    def mix(
        self,
        online: Floats,
        scenarios: Scenarios,
        shifts: Floats,
        values: Floats,
        present: Ints,
        shares: Floats,
    ) -> tuple[Distribution, Floats]:
        """The distribution of each entity's first variant, and the mean of every variant.

        `online` and `shifts`, which move the scenarios, are by horizon, entity and variant. `values` and
        `present` are the value and level now, by entity and variant. `shares` come from `Skill.shares`.
        """
        fillers = _fillers(values, self._cuts, self._range, self._width, self._knee, *self._valid)
        candidates, points, weights, means = _mix(
            *(online, scenarios.values, scenarios.weights, scenarios.evidence, shifts, fillers, present),
            *(self._staying, shares, self._cuts, self._knee, *self._valid),
        )
        return Distribution(candidates, points, weights), means


@kernel
def _fillers(
    values: Doubles2, cuts: Doubles1, span: Doubles1, width: float, knee: float, least: float, most: float
) -> Floats:
    """Points spread evenly over each level, so that none is empty. The outer reach past the value now."""
    points = np.empty((len(values), values.shape[1], FILLERS * (len(cuts) + 1)))
    for entity, variant in np.ndindex(values.shape):
        value, own = values[entity, variant], points[entity, variant]
        if variant and value == values[entity, variant - 1]:
            for n in range(len(own)):
                own[n] = points[entity, variant - 1, n]
            continue
        reach = width if width else abs(value - cuts[0])
        for level in range(len(cuts) + 1):
            low = cuts[level - 1] if level else min(cuts[0] - reach, 2 * value - cuts[0])
            high = cuts[level] if level < len(cuts) else max(cuts[-1] + reach, 2 * value - cuts[-1])
            low, high = min(max(low, span[0]), span[1]), min(max(high, span[0]), span[1])
            for n in range(FILLERS):
                point = low + (high - low) * (n + 0.5) / FILLERS
                rising = math.exp(min(max(point, -80.0), 80.0))
                own[FILLERS * level + n] = _expanded(point, rising, 1 / rising, knee, least, most)
    return points


@kernel
def _mix(
    online: Singles4,
    scenarios: PackedDoubles3,
    scenario_weights: PackedDoubles3,
    evidence: Doubles2,
    shifts: Doubles3,
    fillers: PackedDoubles3,
    present: Longs2,
    priors: Doubles2,
    shares: Doubles2,
    cuts: Doubles1,
    knee: float,
    least: float,
    most: float,
) -> tuple[Floats, Floats, Floats, Floats]:
    (horizons, entities, variants, levels), count = online.shape, scenarios.shape[2]
    candidates, means = np.empty((horizons, entities, 4, levels)), np.zeros(shifts.shape)
    values = np.empty((horizons, entities, count + fillers.shape[2]))
    weights, moved, weighted_values = np.empty(values.shape), np.empty(count), np.empty(count)
    # A shift multiplies exp(point) and exp(-point) by a constant, so the variants share them.
    rising, falling, totals, sums = np.ones(count), np.ones(count), np.empty(levels), np.empty(levels)
    for horizon, entity in np.ndindex(horizons, entities):
        points, own, total = (
            scenarios[horizon, entity],
            scenario_weights[horizon, entity],
            evidence[horizon, entity],
        )
        out, out_weights, mixes = (
            values[horizon, entity],
            weights[horizon, entity],
            candidates[horizon, entity],
        )
        for n in range(count if knee else 0):
            rising[n] = _exp(points[n])
            falling[n] = 1 / rising[n]
        # The first variant goes last, and so is the one that stays in the results.
        for variant in range(variants - 1, -1, -1):
            shift = shifts[horizon, entity, variant]
            up, down = _exp(shift), _exp(-shift)
            for n in range(count):
                moved[n] = point = points[n] + shift
                out[n] = value = _expanded(point, rising[n] * up, falling[n] * down, knee, least, most)
                weighted_values[n] = own[n] * value
            _sum_by_level(moved, cuts, own, weighted_values, totals, sums)
            for level in range(levels):
                prior, network = (
                    priors[present[entity, variant], level],
                    online[horizon, entity, variant, level],
                )
                local = (totals[level] * total + prior) / (total + 1)
                blend = network + shares[0, horizon] * (local - network)
                mixed = blend + shares[1, horizon] * (prior - blend)
                mixes[0, level], mixes[1, level], mixes[2, level], mixes[3, level] = (
                    network,
                    local,
                    blend,
                    mixed,
                )
                factor = mixed / (totals[level] * total + FILLERS * FILLER_WEIGHT)
                totals[level], weighted = factor * total, sums[level] * total
                for n in range(FILLERS * level, FILLERS * (level + 1)):
                    out[count + n], out_weights[count + n] = (
                        fillers[entity, variant, n],
                        factor * FILLER_WEIGHT,
                    )
                    weighted += FILLER_WEIGHT * fillers[entity, variant, n]
                means[horizon, entity, variant] += factor * weighted
        for level in range(levels):
            cut, factor = cuts[level - 1] if level else -np.inf, totals[level]
            for n in range(count):
                out_weights[n] = own[n] * factor if moved[n] > cut else out_weights[n]
    return candidates, values, weights, means


@summing_helper
def _sum_above(points: Floats, cut: float, weights: Floats, weighted: Floats) -> tuple[float, float]:
    total = summed = 0.0
    for n in range(len(points)):
        weight, term, above = weights[n], weighted[n], points[n] > cut
        total += weight if above else 0.0
        summed += term if above else 0.0
    return total, summed


@helper
def _sum_by_level(
    points: Floats, cuts: Floats, weights: Floats, weighted: Floats, totals: Floats, sums: Floats
) -> None:
    """A pass for each level takes several points at a time, and so is quicker than one pass for all."""
    total, summed = _sum_above(points, -np.inf, weights, weighted)
    for level in range(len(cuts)):
        higher, higher_summed = _sum_above(points, cuts[level], weights, weighted)
        totals[level], sums[level] = max(total - higher, 0.0), summed - higher_summed
        total, summed = higher, higher_summed
    totals[-1], sums[-1] = total, summed


@helper
def _exp(value: float) -> float:
    """To 13 digits, as exp(value / 512) ** 512. Unlike the library's, a loop can do several at a time."""
    small, result = min(max(value, -80.0), 80.0) / 512, 1.0
    for power in range(10, 0, -1):
        result = 1 + result * small * (1 / power)
    for _ in range(9):
        result *= result
    return result


@helper
def _expanded(point: float, rising: float, falling: float, knee: float, least: float, most: float) -> float:
    """As `scales.expand`, from exp(point) and exp(-point), within the valid range. A knee of 0 is none."""
    value = knee * (point if abs(point) < 1e-5 else (rising - falling) / 2)
    return min(max(value if knee else point, least), most)
