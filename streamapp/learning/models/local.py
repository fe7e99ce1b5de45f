"""A linear model, fitted anew for every forecast on consistent past samples (the paper's Algorithm 3)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from streamapp.learning.embedding.memory import Samples
from streamapp.state import State
from streamapp.state.arrays import Floats, Ints, Stored

GLOBAL_PENALTY = 100.0
LOCAL_PENALTY = 3.0
YOUTH_PENALTY = 30.0
"""For each sample, divided by the number of horizons that the samples span."""
ANCHOR_SCALE = 3
"""The way back to the usual is most of some forecasts, so its inputs are scaled up to escape the penalty."""
# In standard deviations. A query far beyond every sample must not make the fit singular.
REACH = 8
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
        self._dense: Floats | None = None
        self._clear(1, vocabulary)

    def refit(self, chosen: Sequence[Samples], inputs: Sequence[Floats], entities: list[list[str]]) -> None:
        self._clear(max(1, *map(len, chosen)), self.bags.shape[-1])
        self.entities = entities
        for horizon, (samples, x) in enumerate(zip(chosen, inputs, strict=True)):
            if not len(samples):
                continue
            at = horizon, slice(len(samples))
            changes = samples["result"][:, horizon] - samples["value"]
            anchors = _anchors(samples)[horizon]
            scale = ANCHOR_SCALE / (np.sqrt((anchors**2).mean(0)) + 0.05 * changes.std() + 1e-30)
            # However many samples there are, a few days hold only a few unrelated cases.
            cases = 1 + np.ptp(samples["window"]) / self._distances[horizon]
            penalty = GLOBAL_PENALTY + YOUTH_PENALTY * len(samples) / cases
            coefficients, fitted = _ridge(np.hstack([anchors * scale, x], dtype=np.float32), changes, penalty)
            self.anchors[horizon], self.coefficients[horizon] = coefficients[:2] * scale, coefficients[2:]
            self.directions[at] = np.column_stack([fitted, samples["value"], samples["guess"][:, horizon]])
            self.spread[horizon] = self.directions[at].std(0) + 1e-30
            self.residuals[at], self.valid[at] = _fenced(changes - fitted), True
            self.bags[at], self.cores[at] = samples["bag"], samples["core"]
            self.situations[at] = samples["situation"][:, horizon]
            self.windows[at], self.outcomes[at] = samples["window"], samples["outcome"][:, horizon]

    @property
    def dense_bags(self) -> Floats:
        if self._dense is None:
            self._dense = np.ascontiguousarray(self.bags.swapaxes(1, 2), np.float32).swapaxes(1, 2)
        return self._dense

    def forecast(self, x: Floats, queries: Samples, weights: Floats, nearest: int) -> Scenarios:
        """`weights` are ω by horizon, query and chosen sample. The `nearest` greatest are fitted on."""
        horizons, size = self.valid.shape
        if not self.valid.all():
            weights = np.where(self.valid[:, None], weights, -1)
        near = _greatest(weights, nearest)
        weights = np.take_along_axis(weights, near, -1).clip(0)
        near = near + size * np.arange(horizons)[:, None, None]
        weights = (weights + np.float64(LEAST_WEIGHT)) * self.valid.take(near)
        values = queries["value"]
        change = (x @ self.coefficients[:, :-1, None] + _anchors(queries) @ self.anchors[..., None])[..., 0]
        change += self.coefficients[:, -1:]
        query = np.stack([change, np.broadcast_to(values, change.shape), queries["guess"].T], axis=-1)

        offsets = np.ones((*near.shape, 4))
        offsets[..., 1:] = (self.directions / self.spread).reshape(-1, 3).take(near, axis=0)
        offsets[..., 1:] -= (query / self.spread)[:, :, None]
        offsets.clip(-REACH, REACH, out=offsets)
        residuals = self.residuals.take(near)
        weighted = (offsets * weights[..., None]).swapaxes(-1, -2)
        moves = np.linalg.solve(
            weighted @ offsets + LOCAL_PENALTY * np.eye(4), weighted @ residuals[..., None]
        )
        scenarios = (values + change)[..., None] + residuals - (offsets[..., 1:] @ moves[..., 1:, :])[..., 0]

        evidence = weights.sum(-1)
        weights[evidence == 0] = 1
        slopes = np.where(self.spread > 1e-20, moves[..., 1:, 0] / self.spread, 0) + np.array([1, 1, 0])
        return Scenarios(scenarios, weights / weights.sum(-1, keepdims=True), evidence, slopes)

    def restore(self, state: State) -> None:
        super().restore(state)
        self._dense = None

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
        self._dense = None


def _anchors(samples: Samples) -> Floats:
    """By horizon and sample."""
    gaps = samples["usual"].T - samples["value"]
    return np.stack([gaps, np.broadcast_to(samples["departure"], gaps.shape)], axis=-1)


def _greatest(values: Floats, count: int) -> Ints:
    """The positions of the greatest values along the last axis."""
    count = min(count, values.shape[-1])
    return np.argpartition(-values, count - 1)[..., :count]


def _fenced(values: Floats) -> Floats:
    """Holds the odd wild value to a few times the range of the rest."""
    low, high = np.quantile(values, [0.05, 0.95])
    return values.clip(low - 2 * (high - low), high + 2 * (high - low))


def _ridge(x: Floats, targets: Floats, penalty: float) -> tuple[Floats, Floats]:
    """The coefficients, and each sample's forecast by the fit that leaves it out."""
    x = np.column_stack([x, np.full(len(x), 1, np.float32)])
    gram = (x.T @ x).astype(np.float64) + penalty * np.eye(x.shape[1])
    root = solve_triangular(cholesky(gram, lower=True), np.eye(len(gram)), lower=True)
    tamed = _fenced(targets)
    unit = np.abs(tamed).max() or 1
    coefficients = root.T @ (root @ ((tamed / unit).astype(np.float32) @ x))
    fitted = unit * (x @ coefficients.astype(np.float32))
    whitened = x @ root.T.astype(np.float32)
    leverage = np.einsum("ij,ij->i", whitened, whitened)
    return unit * coefficients, tamed - (tamed - fitted) / np.maximum(1 - leverage, 0.05)
