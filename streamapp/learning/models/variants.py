"""A forecast's inputs, and the same with one circumstance after another taken away."""

from typing import NamedTuple

import numpy as np

from streamapp.compiled import Longs1, Longs4, PackedSingles3, Singles2, Singles3, kernel
from streamapp.state.arrays import Floats, Ints


class Removal(NamedTuple):
    """By horizon and entity: a few steps that each take some inputs' excess away, and then the departure."""

    excess: Floats
    """Of each input over what is typical."""
    members: Ints
    spans: Ints
    """For each step, where its inputs begin and end in `members`."""
    departures: Floats
    with_departure: Floats
    """By horizon and input: how far it moves with the departure."""


class Variants(NamedTuple):
    """They differ in few inputs, so a linear layer works out the first and then only the differences."""

    real: Floats
    removal: Removal | None = None

    def times(self, weights: Floats) -> Floats:
        """By horizon, entity, variant and output. Inputs past the last row of `weights` count as 0.

        >>> Variants(np.float32([[[1, 2]]])).times(np.float32([[[10], [1]]])).tolist()
        [[[[12.0]]]]
        """
        inputs = weights.shape[1]
        first: Floats = self.real[..., :inputs].astype(np.float32, copy=False) @ weights
        if not (own := self.removal):
            return first[:, :, None]
        along = own.with_departure[:, None, :inputs] @ weights
        return _vary(first, np.ascontiguousarray(weights), along, *own[:-1])

    def spelt_out(self) -> Floats:
        """By horizon, entity, variant and input."""
        horizons, _, inputs = self.real.shape
        return self.times(np.eye(inputs, dtype=np.float32)[None].repeat(horizons, 0))


@kernel
def _vary(
    first: PackedSingles3,
    weights: PackedSingles3,
    along: PackedSingles3,
    excess: Singles3,
    members: Longs1,
    spans: Longs4,
    departures: Singles2,
) -> Floats:
    (horizons, entities, outputs), steps = first.shape, spans.shape[2]
    results = np.empty((horizons, entities, steps + 2, outputs), np.float32)
    running = np.empty(outputs, np.float32)
    for horizon, entity in np.ndindex(horizons, entities):
        real, own = first[horizon, entity], results[horizon, entity]
        for n in range(outputs):
            own[0, n] = running[n] = real[n]
        for step in range(steps):
            for member in range(spans[horizon, entity, step, 0], spans[horizon, entity, step, 1]):
                column = members[member]
                if column < weights.shape[1]:
                    size, row = excess[horizon, entity, column], weights[horizon, column]
                    for n in range(outputs):
                        running[n] -= size * row[n]
            for n in range(outputs):
                own[step + 1, n] = running[n]
        departure, slopes = departures[horizon, entity], along[horizon, 0]
        for n in range(outputs):
            own[steps + 1, n] = running[n] - departure * slopes[n]
    return results
