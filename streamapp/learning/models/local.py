"""A linear model, fitted anew for every forecast on consistent past samples (the paper's Algorithm 3)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from streamapp.compiled import (
    Doubles1,
    Doubles2,
    Doubles3,
    Longs3,
    PackedDoubles2,
    PackedDoubles3,
    PackedSingles2,
    PackedSingles3,
    Singles2,
    Singles3,
    helper,
    kernel,
    summing_helper,
)
from streamapp.learning.embedding.memory import Samples
from streamapp.learning.embedding.neighbours import Pool, make_pool
from streamapp.state import State
from streamapp.state.arrays import Floats, Ints, Stored

GLOBAL_PENALTY = 100.0
LOCAL_PENALTY = 3.0
YOUTH_PENALTY = 30.0
"""For each sample, divided by the number of horizons that the samples span."""
ANCHOR_SCALE = 3
"""The way back to the usual is most of some forecasts, so its inputs are scaled up to escape the penalty."""
# In standard deviations. A query far beyond every sample must not make the fit singular.
REACH = 8.0
# Where no sample has any weight, all count alike.
LEAST_WEIGHT = 1e-4


class Scenarios(NamedTuple):
    """Values that the target may take, by horizon, query and scenario, with weights that sum to 1."""

    values: Floats
    weights: Floats
    evidence: Floats
    """The total weight that they had before, by horizon and query."""
    slopes: Floats
    """How they would move with the ridge's forecast, the present value and the online model's forecast."""


class LocalModel(Stored):
    """A linear forecast of the target's change, from WBOE joined with the numeric features.

    A refit solves one ridge regression on the chosen samples. Each forecast then moves that solution to
    minimise the loss under its own sample weights ω, along four directions: the intercept, the ridge's own
    forecast, the present value and the online model's forecast. The weighted residuals give the spread.

    Arrays are by horizon, then chosen sample, padded to one length.
    """

    stored = (
        *("coefficients", "anchors", "directions", "spread", "residuals", "valid"),
        *("bags", "cores", "situations", "windows", "outcomes", "entities"),
    )

    def __init__(self, distances: Sequence[int], inputs: int, vocabulary: int) -> None:
        """`distances` are the horizons, in windows."""
        self._distances, horizons = distances, len(distances)
        self.coefficients = np.zeros((horizons, inputs + 1))
        self.anchors = np.zeros((horizons, 2))
        """The coefficients of the distance to the usual at the horizon, and of the present departure."""
        self.spread = np.ones((horizons, 1, 3))
        self._pool: Pool | None = None
        self._clear(1, vocabulary)

    def refit(self, chosen: Sequence[Samples], inputs: Sequence[Floats], entities: list[list[str]]) -> None:
        self._clear(max(1, *map(len, chosen)), self.bags.shape[-1])
        self.entities = entities
        for horizon, (samples, x) in enumerate(zip(chosen, inputs, strict=True)):
            if not len(samples):
                continue
            at = horizon, slice(len(samples))
            changes = samples["result"][:, horizon] - samples["value"]
            anchors = np.column_stack([samples["usual"][:, horizon] - samples["value"], samples["departure"]])
            scale = ANCHOR_SCALE / (np.sqrt((anchors**2).mean(0)) + 0.05 * changes.std() + 1e-30)
            # However many samples there are, a few days hold only a few unrelated cases.
            cases = 1 + np.ptp(samples["window"]) / self._distances[horizon]
            penalty = GLOBAL_PENALTY + YOUTH_PENALTY * len(samples) / cases
            coefficients, fitted = _ridge(anchors * scale, np.ascontiguousarray(x), changes, penalty)
            self.anchors[horizon], self.coefficients[horizon] = coefficients[:2] * scale, coefficients[2:]
            self.directions[at] = np.column_stack([fitted, samples["value"], samples["guess"][:, horizon]])
            self.spread[horizon] = self.directions[at].std(0) + 1e-30
            self.residuals[at], self.valid[at] = _fenced(changes - fitted), True
            self.bags[at], self.cores[at] = samples["bag"], samples["core"]
            self.situations[at] = samples["situation"][:, horizon]
            self.windows[at], self.outcomes[at] = samples["window"], samples["outcome"][:, horizon]

    def pool(self, weights: Floats) -> Pool:
        """`weights` are those of the entailments, which change only at a refit."""
        if self._pool is None:
            self._pool = make_pool(self.valid.sum(1), self.bags, weights, self.cores, self.situations)
        return self._pool

    def forecast(self, x: Floats, queries: Samples, places: Ints, weights: Floats) -> Scenarios:
        """Fits on the chosen samples at `places`, which have the weights ω. Both are by horizon and query."""
        found = _fit(
            *(x, queries["value"], queries["usual"], queries["departure"], queries["guess"], places, weights),
            *(self.coefficients, self.anchors, self.directions, self.spread, self.residuals),
        )
        return Scenarios(*found)

    def shifts(self, scenarios: Scenarios, changes: Floats, moves: Floats, guesses: Floats) -> Floats:
        """How far the scenarios would move in each variant of a query. Arrays are by horizon, query, variant.

        A variant `changes` the inputs' part of the ridge's forecast, and `moves` the present value along with
        the departure. `guesses` are the online model's, of which the first is the real one.
        """
        return _shifts(scenarios.slopes, self.anchors, changes, moves, guesses)

    def restore(self, state: State) -> None:
        super().restore(state)
        self._pool = None

    def _clear(self, size: int, vocabulary: int) -> None:
        shape = len(self.coefficients), size
        self.directions = np.zeros((*shape, 3))
        self.residuals = np.zeros(shape)
        self.valid = np.zeros(shape, bool)
        self.bags = np.zeros((*shape, vocabulary), bool)
        self.cores = np.zeros(shape, np.int16)
        self.situations = np.zeros(shape, np.int16)
        self.windows = np.zeros(shape, np.int64)
        self.outcomes = np.zeros(shape, np.int16)
        self.entities = [[] for _ in self.coefficients]
        self._pool = None


def _fenced(values: Floats) -> Floats:
    """Holds the odd wild value to a few times the range of the rest."""
    last = len(values) - 1
    low, high = np.interp([0.05 * last, 0.95 * last], np.arange(len(values)), np.sort(values))
    return values.clip(low - 2 * (high - low), high + 2 * (high - low))


def _ridge(anchors: Floats, inputs: Floats, targets: Floats, penalty: float) -> tuple[Floats, Floats]:
    """The coefficients, of which the last is the intercept, and each sample's fit by all the others."""
    x, used = _design(anchors, inputs)
    gram = (x.T @ x).astype(np.float64)
    gram.flat[:: len(gram) + 1] += penalty
    root = lapack.dtrtri(
        lapack.dpotrf(gram.T, lower=True, overwrite_a=True)[0], lower=True, overwrite_c=True
    )[0]
    tamed = _fenced(targets)
    unit = np.abs(tamed).max() or 1
    solved = root.T @ (root @ ((tamed / unit).astype(np.float32) @ x))
    fitted = unit * (x @ solved.astype(np.float32))
    whitened = blas.strmm(1, root.astype(np.float32), x.T, lower=True, overwrite_b=True).T
    leverage = np.vecdot(whitened, whitened)
    coefficients = np.zeros(anchors.shape[1] + inputs.shape[1] + 1)
    coefficients[used] = unit * solved
    return coefficients, tamed - (tamed - fitted) / np.maximum(1 - leverage, 0.05)


@kernel
def _design(anchors: Doubles2, inputs: PackedSingles2) -> tuple[Floats, Ints]:
    """The anchors, the inputs that are not all 0, and a 1; and the places that these have among all."""
    width, count = inputs.shape[1], 2
    live, used = np.zeros(width, np.bool_), np.arange(width + 3)
    for row in range(len(inputs)):
        for column in range(width):
            live[column] |= inputs[row, column] != 0
    for column in range(width):
        used[count] = 2 + column
        count += live[column]
    used[count] = width + 2
    x = np.empty((len(inputs), count + 1), np.float32)
    for row in range(len(inputs)):
        x[row, 0], x[row, 1], x[row, count] = anchors[row, 0], anchors[row, 1], 1
        for place in range(2, count):
            x[row, place] = inputs[row, np.uint64(used[place] - 2)]
    return x, used[: count + 1]


@kernel
def _fit(
    x: PackedSingles3,
    values: Doubles1,
    usual: Doubles2,
    departures: Doubles1,
    guesses: Singles2,
    places: Longs3,
    omegas: Singles3,
    coefficients: PackedDoubles2,
    anchors: Doubles2,
    directions: PackedDoubles3,
    spread: Doubles3,
    residuals: Doubles2,
) -> tuple[Floats, Floats, Floats, Floats]:
    horizons, queries, count = places.shape
    scenarios, weights = np.empty(places.shape), np.empty(places.shape)
    evidence, slopes = np.zeros((horizons, queries)), np.zeros((horizons, queries, 3))
    own, scales, system = np.empty(3), np.empty(3), np.empty((4, 5))
    # In each sample's column: 1, its offset from the query in the three directions, and its residual.
    rows = np.ones((5, count))
    for horizon in range(horizons):
        for n in range(3):
            scales[n] = 1 / spread[horizon, 0, n]
        for query in range(queries):
            change = _dot(x[horizon, query], coefficients[horizon]) + coefficients[horizon, -1]
            change += anchors[horizon, 0] * (usual[query, horizon] - values[query])
            change += anchors[horizon, 1] * departures[query]
            own[0], own[1], own[2] = change, values[query], guesses[query, horizon]
            shares, total = weights[horizon, query], 0.0
            for near in range(count):
                place, omega = np.uint64(places[horizon, query, near]), omegas[horizon, query, near]
                shares[near] = omega + LEAST_WEIGHT if omega >= 0 else 0.0
                total += shares[near]
                for n in range(3):
                    rows[n + 1, near] = directions[horizon, place, n]
                rows[4, near] = residuals[horizon, place]
            for n in range(3):
                offsets, origin, scale = rows[n + 1], own[n], scales[n]
                for near in range(count):
                    offsets[near] = min(max((offsets[near] - origin) * scale, -REACH), REACH)
            _normal_equations(rows, shares, system)
            _solve(system)
            first, second, third, factor = system[1, 4], system[2, 4], system[3, 4], 1 / total
            found, centre = scenarios[horizon, query], values[query] + change
            for near in range(count):
                explained = rows[1, near] * first + rows[2, near] * second + rows[3, near] * third
                found[near] = centre + rows[4, near] - explained
            for near in range(count):
                shares[near] = shares[near] * factor if total else 1 / count
            evidence[horizon, query] = total
            for n in range(3):
                learned = system[n + 1, 4] * scales[n] if spread[horizon, 0, n] > 1e-20 else 0.0
                slopes[horizon, query, n] = learned + (n < 2)
    return scenarios, weights, evidence, slopes


@summing_helper
def _dot(inputs: Floats, coefficients: Floats) -> float:
    total = 0.0
    for n in range(len(inputs)):
        total += inputs[n] * coefficients[n]
    return total


@summing_helper
def _normal_equations(rows: Floats, weights: Floats, system: Floats) -> None:
    for row in range(4):
        own = rows[row]
        for column in range(row, 5):
            other, total = rows[column], 0.0
            for near in range(len(weights)):
                total += weights[near] * own[near] * other[near]
            system[row, column] = total + LOCAL_PENALTY * (row == column)
        for column in range(row):
            system[row, column] = system[column, row]


@helper
def _solve(system: Floats) -> None:
    """Leaves the solution in the last column. The penalty keeps every pivot positive."""
    for pivot in range(4):
        for column in range(4, pivot - 1, -1):
            system[pivot, column] /= system[pivot, pivot]
        for row in range(4):
            for column in range(4, pivot - 1 if row != pivot else 4, -1):
                system[row, column] -= system[row, pivot] * system[pivot, column]


@kernel
def _shifts(
    slopes: Doubles3, anchors: Doubles2, changes: Doubles3, moves: Doubles2, guesses: Singles3
) -> Floats:
    shifts = np.empty(changes.shape)
    for horizon, query, variant in np.ndindex(changes.shape):
        at, move, own = (horizon, query, variant), moves[query, variant], slopes[horizon, query]
        ridge = changes[at] + (anchors[horizon, 1] - anchors[horizon, 0]) * move
        shifts[at] = own[0] * ridge + own[1] * move + own[2] * (guesses[at] - guesses[horizon, query, 0])
    return shifts
