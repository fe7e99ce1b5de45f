"""The built-in online model: a small neural network for each horizon, most of which they have in common."""

from collections.abc import Sequence

import numpy as np

from streamapp.compiled import Doubles2, Longs2, PackedSingles2, PackedSingles3, Singles2, Singles3, kernel
from streamapp.learning.models.variants import Variants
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
    Missing last inputs count as 0.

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
        self.average = self.parts[:-1] + self.parts[-1]
        self.squares = np.zeros_like(self.parts)
        self.updates = np.zeros((len(self.parts), 1), np.int64)
        own_decays = OWN_DECAY * np.sqrt(np.divide(horizons, max(horizons)))
        self._decays = np.array([*own_decays, COMMON_DECAY], np.float32)[:, None]
        self._parameters, self._gradient = np.empty_like(self.average), np.empty_like(self.parts)
        self._parameter_layers = self._layers(self._parameters)
        self._gradient_layers = self._layers(self._gradient[:-1])

    def learn_many(self, x: Floats, y: Ints, w: Floats, averaging: float = AVERAGING) -> None:
        """One gradient step. Only the ratios of the weights count; a horizon with none is left as it is."""
        np.add(self.parts[:-1], self.parts[-1], out=self._parameters)
        mixed = x.astype(np.float32, copy=False) @ self._parameter_layers[0][:, : x.shape[-1]]
        errors = self._forward(self._parameter_layers, mixed)
        w, (first, second, bias) = w.astype(np.float64), self._gradient_layers
        _to_errors(errors, y.astype(np.int64), w)
        np.matmul(mixed[..., : second.shape[1]].swapaxes(1, 2), errors, out=second)
        _propagate(mixed, errors @ self._parameter_layers[1].swapaxes(1, 2), errors, bias)
        np.matmul(x.swapaxes(1, 2), mixed, out=first[:, : x.shape[-1]])
        first[:, x.shape[-1] :] = 0
        _descend(
            *(self.parts, self.squares, self.average, self._gradient, w, self._decays),
            self.updates,
            bias.shape[-1],
            averaging,
        )

    def predict_proba_many(self, x: Floats) -> Floats:
        return self.predict_variants(Variants(x), x.shape[-1])[:, :, 0]

    def predict_variants(self, variants: Variants, inputs: int) -> Floats:
        """From the first so many inputs. By horizon, entity, variant and level."""
        layers = self._layers(self.average)
        mixed = variants.times(layers[0][:, :inputs])
        outputs = self._forward(layers, mixed.reshape(len(mixed), -1, mixed.shape[-1]))
        return _both_heads(outputs).reshape(*mixed.shape[:-1], -1)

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

    def _forward(self, layers: list[Floats], mixed: Floats) -> Floats:
        """The two heads. `mixed` comes as the first layer's products, and is left as its activations."""
        _, second, bias = layers
        _activate(mixed, bias, second.shape[1])
        outputs: Floats = mixed[..., : second.shape[1]] @ second
        _add_linear_path(outputs, mixed)
        _normalise(np.exp(outputs, out=outputs))
        return outputs

    def _layers(self, flat: Floats, inputs: int | None = None) -> list[Floats]:
        (own_inputs, width), *others = self._shapes
        layers, start = [], 0
        for rows, columns in [(inputs or own_inputs, width), *others]:
            layers.append(flat[:, start : start + rows * columns].reshape(-1, rows, columns))
            start += rows * columns
        return layers


@kernel
def _activate(mixed: PackedSingles3, bias: Singles3, hidden: int) -> None:
    own = np.empty(mixed.shape[2], np.float32)
    for horizon in range(len(mixed)):
        for unit in range(len(own)):
            own[unit] = bias[horizon, 0, unit]
        for row in range(mixed.shape[1]):
            units = mixed[horizon, row]
            for unit in range(len(own)):
                value = units[unit] + own[unit]
                units[unit] = np.float32(0) if (unit < hidden) & (value < 0) else value


@kernel
def _add_linear_path(outputs: PackedSingles3, mixed: PackedSingles3) -> None:
    hidden = mixed.shape[2] - outputs.shape[2]
    for horizon in range(len(outputs)):
        for row in range(outputs.shape[1]):
            for n in range(outputs.shape[2]):
                both = outputs[horizon, row, n] + mixed[horizon, row, np.uint64(hidden + n)]
                outputs[horizon, row, n] = min(max(both, np.float32(-30)), np.float32(30))


@kernel
def _normalise(odds: PackedSingles3) -> None:
    levels = (odds.shape[2] + 1) // 2
    for horizon in range(len(odds)):
        for row in range(odds.shape[1]):
            total = np.float32(0)
            for level in range(levels):
                total += odds[horizon, row, level]
            for n in range(odds.shape[2]):
                odds[horizon, row, n] /= total if n < levels else np.float32(1) + odds[horizon, row, n]


@kernel
def _both_heads(outputs: PackedSingles3) -> Floats:
    """Their mean. The odds of being above each bound are first put in falling order."""
    levels = (outputs.shape[2] + 1) // 2
    probabilities = np.empty((len(outputs), outputs.shape[1], levels), np.float32)
    above = np.zeros(levels + 1, np.float32)
    above[0] = 1
    for horizon in range(len(outputs)):
        for row in range(outputs.shape[1]):
            for bound in range(1, levels):
                place, value = bound, outputs[horizon, row, levels + bound - 1]
                while place > 1 and above[place - 1] < value:
                    above[place] = above[place - 1]
                    place -= 1
                above[place] = value
            for level in range(levels):
                both = outputs[horizon, row, level] + above[level] - above[level + 1]
                probabilities[horizon, row, level] = max(both / 2, 0.0)
    return probabilities


@kernel
def _to_errors(outputs: PackedSingles3, y: Longs2, w: Doubles2) -> None:
    levels = (outputs.shape[2] + 1) // 2
    for horizon in range(len(outputs)):
        total = 0.0
        for weight in w[horizon]:
            total += weight
        for row in range(outputs.shape[1]):
            level, share = y[horizon, row], w[horizon, row] / max(total, 1e-12)
            for n in range(outputs.shape[2]):
                target = n == level if n < levels else n - levels < level
                outputs[horizon, row, n] = (outputs[horizon, row, n] - target) * share


@kernel
def _propagate(mixed: PackedSingles3, back: PackedSingles3, errors: PackedSingles3, bias: Singles3) -> None:
    """Replaces `mixed` by the gradient at it, and sums that up for the bias."""
    hidden, total = back.shape[2], np.empty(mixed.shape[2], np.float32)
    for horizon in range(len(mixed)):
        total.fill(0)
        for row in range(mixed.shape[1]):
            units = mixed[horizon, row]
            for unit in range(hidden):
                units[unit] = back[horizon, row, unit] * np.float32(units[unit] > 0)
            for n in range(errors.shape[2]):
                units[hidden + n] = errors[horizon, row, n]
            for unit in range(len(total)):
                total[unit] += units[unit]
        for unit in range(len(total)):
            bias[horizon, 0, unit] = total[unit]


@kernel
def _descend(
    parts: PackedSingles2,
    squares: PackedSingles2,
    average: PackedSingles2,
    gradient: PackedSingles2,
    w: Doubles2,
    decays: Singles2,
    updates: Longs2,
    biases: int,
    averaging: float,
) -> None:
    common, size = len(average), parts.shape[1]
    active, summed = np.zeros(len(parts), np.bool_), gradient[common]
    summed.fill(0)
    for horizon in range(common):
        for weight in w[horizon]:
            active[horizon] |= weight > 0
        active[common] |= active[horizon]
        for n in range(size):
            summed[n] += gradient[horizon, n]
    for part in range(common, -1, -1):
        if not active[part]:
            continue
        updates[part, 0] += 1
        count, decay = updates[part, 0], decays[part, 0]
        fading = np.float32(max(1 / count, 0.005))
        rate = np.float32(LAST_RATE + (FIRST_RATE - LAST_RATE) / (1 + count / SETTLING))
        own, own_squares, slopes = parts[part], squares[part], gradient[part]
        for n in range(size):
            slope = slopes[n] + np.float32(1e-15)  # keeps idle parameters away from slow denormal numbers
            own_squares[n] += fading * (slope * slope - own_squares[n])
            slope /= np.sqrt(own_squares[n]) + np.float32(1e-7)
            own[n] -= rate * (slope + (decay if n < size - biases else np.float32(0)) * own[n])
        if part < common:
            pull, shared, mean = np.float32(min(max(4 / count, averaging), 1.0)), parts[common], average[part]
            for n in range(size):
                mean[n] += pull * (own[n] + shared[n] - mean[n])
