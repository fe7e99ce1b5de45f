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


class LocalModel(Stored):
    """A linear forecast of the target's change, from WBOE joined with the numeric features.

    A refit solves one ridge regression on the chosen samples. Each forecast then moves that solution to
    minimise the loss under its own sample weights ω, along four directions: the intercept, the ridge's own
    forecast, the present value and the online model's forecast. The weighted residuals give the spread.

    Arrays are by horizon, then chosen sample, padded to one length.
    """

    stored = (
        *("coefficients", "directions", "spread", "residuals", "valid"),
        *("bags", "cores", "windows", "outcomes", "entities"),
    )

    def __init__(self, horizons: int, inputs: int, vocabulary: int) -> None:
        self.coefficients = np.zeros((horizons, inputs + 1))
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
            self.coefficients[horizon], fitted = _ridge(x, changes)
            self.directions[at] = np.column_stack([fitted, samples["value"], samples["guess"][:, horizon]])
            self.spread[horizon] = self.directions[at].std(0) + 1e-30
            self.residuals[at], self.valid[at] = changes - fitted, True
            self.bags[at], self.cores[at] = samples["bag"], samples["core"]
            self.windows[at], self.outcomes[at] = samples["window"], samples["outcome"][:, horizon]

    @property
    def dense_bags(self) -> Floats:
        if self._dense is None:
            self._dense = np.ascontiguousarray(self.bags.swapaxes(1, 2), np.float32).swapaxes(1, 2)
        return self._dense

    def forecast(self, x: Floats, values: Floats, guesses: Floats, near: Ints, weights: Floats) -> Scenarios:
        """``near`` are the chosen samples to fit on for each horizon and query, and ``weights`` their ω."""
        horizons, size = self.valid.shape
        near = near + size * np.arange(horizons)[:, None, None]
        weights = (weights + np.float64(LEAST_WEIGHT)) * self.valid.take(near)
        change = (x @ self.coefficients[:, :-1, None])[..., 0] + self.coefficients[:, -1:]
        query = np.stack([change, np.broadcast_to(values, change.shape), guesses], axis=-1)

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
        return Scenarios(scenarios, weights / weights.sum(-1, keepdims=True), evidence)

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
        self.windows = np.zeros(shape, np.int64)
        self.outcomes = np.zeros(shape, np.int16)
        self.entities = [[] for _ in self.coefficients]
        self._dense = None


def _ridge(x: Floats, targets: Floats) -> tuple[Floats, Floats]:
    """The coefficients, and each sample's forecast by the fit that leaves it out."""
    x = np.column_stack([x, np.full(len(x), 1, np.float32)])
    gram = (x.T @ x).astype(np.float64) + GLOBAL_PENALTY * np.eye(x.shape[1])
    root = solve_triangular(cholesky(gram, lower=True), np.eye(len(gram)), lower=True)
    # Wild readings may widen the forecast, through the residuals, but may not steer it.
    tamed = targets.clip(*np.quantile(targets, [0.005, 0.995]))
    unit = np.abs(tamed).max() or 1
    coefficients = root.T @ (root @ ((tamed / unit).astype(np.float32) @ x))
    fitted = unit * (x @ coefficients.astype(np.float32))
    whitened = x @ root.T.astype(np.float32)
    leverage = np.einsum("ij,ij->i", whitened, whitened)
    return unit * coefficients, tamed - (tamed - fitted) / np.maximum(1 - leverage, 0.05)
