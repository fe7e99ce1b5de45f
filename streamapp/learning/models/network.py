"""The built-in online model: a small neural network for each horizon, most of which they have in common."""

from collections.abc import Sequence

import numpy as np

from streamapp.state import State
from streamapp.state.arrays import Floats, Ints, Stored, carry_over

HIDDEN = 64
FIRST_RATE = 3e-3
LAST_RATE = 1e-3
SETTLING = 1000
"""Updates after which the learning rate is halfway from the first to the last."""
COMMON_DECAY = 1.0
OWN_DECAY = 3.0
"""At the longest horizon. A nearer one has more independent outcomes to go by, so it may stray further."""
AVERAGING = 0.002


class Network(Stored):
    """River's mini-batch interface, on arrays whose first axis is the horizon.

    One hidden layer and a linear path feed two heads: a softmax over the levels, and for each bound the
    odds of being above it, which knows that levels are ordered. A horizon's parameters are the sum of its own
    and of a common part, which learns from every horizon's samples. Training is RMSprop with decoupled
    weight decay. Forecasts come from a moving average of the parameters.

    >>> network = Network(horizons=[1], inputs=1, levels=2, seed=0)
    >>> x, y = np.array([[[-1], [1]]], dtype=np.float32), np.array([[0, 1]])
    >>> for _ in range(50):
    ...     network.learn_many(x, y, w=np.ones((1, 2)))
    >>> network.predict_proba_many(x).argmax(-1)
    array([[0, 1]])
    """

    stored = ("parts", "average", "squares", "updates")

    def __init__(self, horizons: Sequence[int], inputs: int, levels: int, seed: int) -> None:
        self.levels = levels
        outputs = 2 * levels - 1
        self._shapes = [(inputs, HIDDEN + outputs), (HIDDEN, outputs), (1, HIDDEN + outputs)]
        self.parts = np.zeros((len(horizons) + 1, sum(a * b for a, b in self._shapes)), np.float32)
        """Each horizon's own parameters, and then the common ones."""
        noise = np.random.default_rng(seed).normal(size=(inputs, HIDDEN))
        self._layers(self.parts)[0][-1, :, :HIDDEN] = noise * 0.5 / np.sqrt(inputs)
        self.average = self._parameters()
        self.squares = np.zeros_like(self.parts)
        self.updates = np.zeros((len(self.parts), 1), np.int64)
        own_decays = OWN_DECAY * np.sqrt(np.divide(horizons, max(horizons)))
        self._decays = np.array([*own_decays, COMMON_DECAY], np.float32)[:, None]
        self._targets = np.hstack([np.eye(levels), np.tri(levels, levels - 1, -1)]).astype(np.float32)

    def learn_many(self, x: Floats, y: Ints, w: Floats, averaging: float = AVERAGING) -> None:
        """One gradient step. Only the ratios of the weights count; a horizon with none is left as it is."""
        total = w.sum(1, keepdims=True)
        gradient = self._gradient(x, y, (w / np.maximum(total, 1e-12)).astype(np.float32))
        active = np.vstack([total, total.sum()]) > 0
        self.updates += active
        youth = active / np.maximum(self.updates, 1)
        self.squares += np.maximum(youth, 0.005 * active).astype(np.float32) * (gradient**2 - self.squares)
        gradient /= np.sqrt(self.squares) + 1e-7
        biases = self._shapes[-1][1]
        gradient[:, :-biases] += self._decays * self.parts[:, :-biases]
        rate = LAST_RATE + (FIRST_RATE - LAST_RATE) / (1 + self.updates / SETTLING)
        self.parts -= (rate * active).astype(np.float32) * gradient
        pull = np.clip(4 * youth, averaging * active, 1).astype(np.float32)
        self.average += pull[:-1] * (self._parameters() - self.average)

    def predict_proba_many(self, x: Floats) -> Floats:
        outputs = self._forward(self.average, x)[1]
        probabilities = outputs[..., : self.levels].copy()
        above = np.sort(outputs[..., self.levels :])[..., ::-1]
        probabilities[..., 0] += 1
        probabilities[..., :-1] -= above
        probabilities[..., 1:] += above
        return np.maximum(probabilities / 2, 0)

    def adapt(self, state: State, horizons: Ints, inputs: Ints, saved_inputs: int) -> None:
        """Takes over a saved network, given the places of our horizons and inputs in it. -1 is new."""
        parts = np.append(horizons, len(state["average"]))
        self.updates = state["updates"][parts]
        for name, rows in (("parts", parts), ("average", horizons), ("squares", parts)):
            first, *others = self._layers(getattr(self, name))
            saved_first, *saved_others = self._layers(state[name][rows], saved_inputs)
            # A new weight is 0, and moves at the pace of the others.
            first[:] = saved_first.mean(1, keepdims=True) if name == "squares" else 0
            carry_over(first, saved_first, None, inputs)
            for layer, saved in zip(others, saved_others, strict=True):
                layer[:] = saved

    def _parameters(self) -> Floats:
        parameters: Floats = self.parts[:-1] + self.parts[-1]
        return parameters

    def _gradient(self, x: Floats, y: Ints, shares: Floats) -> Floats:
        parameters = self._parameters()
        hidden, outputs = self._forward(parameters, x)
        errors = (outputs - self._targets[y]) * shares[..., None]
        back = errors @ self._layers(parameters)[1].swapaxes(1, 2)
        back = np.concatenate([back * (hidden > 0), errors], axis=-1)

        gradient = np.empty_like(self.parts)
        first, second, bias = self._layers(gradient[:-1])
        np.matmul(x.swapaxes(1, 2), back, out=first)
        np.matmul(hidden.swapaxes(1, 2), errors, out=second)
        back.sum(1, keepdims=True, out=bias)
        gradient[:-1].sum(0, out=gradient[-1])
        gradient += 1e-15  # keeps idle parameters away from denormal numbers, which are slow
        return gradient

    def _forward(self, parameters: Floats, x: Floats) -> tuple[Floats, Floats]:
        first, second, bias = self._layers(parameters)
        mixed = x @ first + bias
        hidden = np.maximum(mixed[..., :HIDDEN], 0)
        odds = np.exp((hidden @ second + mixed[..., HIDDEN:]).clip(-30, 30))
        each, above = odds[..., : self.levels], odds[..., self.levels :]
        each /= each.sum(-1, keepdims=True)
        above /= 1 + above
        return hidden, odds

    def _layers(self, flat: Floats, inputs: int | None = None) -> list[Floats]:
        (own_inputs, width), *others = self._shapes
        layers, start = [], 0
        for rows, columns in [(inputs or own_inputs, width), *others]:
            layers.append(flat[:, start : start + rows * columns].reshape(-1, rows, columns))
            start += rows * columns
        return layers
