"""The bounded memory of samples, and Algorithm 3's choice among them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamapp.compiled import Longs3, Shorts2, kernel
from streamapp.state import State
from streamapp.state.arrays import Floats, Ints, Random, Stored

MOST_PER_WINDOW = 512
# A reservoir keeps ever fewer newcomers. With a floor, the distant past fades instead.
LEAST_KEPT = 0.15


def sample_type(horizons: int, shared: int, ahead: int, vocabulary: int) -> np.dtype[np.void]:
    """One entity in one window. A level of -1 in ``outcome`` is a label that has not arrived."""
    fields: list[Any] = [
        ("window", np.int64),
        ("value", np.float64),
        ("result", np.float64, (horizons,)),
        ("usual", np.float64, (horizons,)),
        ("departure", np.float64),
        ("guess", np.float32, (horizons,)),
        ("drift", np.float32),
        ("shared", np.float32, (shared,)),
        ("ahead", np.float32, (horizons, ahead)),
        ("core", np.int16),
        ("situation", np.int16, (horizons,)),
        ("level", np.int16),
        ("outcome", np.int16, (horizons,)),
        ("bag", np.bool_, (vocabulary,)),
    ]
    return np.dtype(fields, align=True)


Samples = NDArray[np.void]


class Memory(Stored):
    """Samples wait here for their labels, and a random part of them stays on."""

    stored = ("admitted", "entities")

    def __init__(self, capacity: int, dtype: np.dtype[np.void], longest_horizon: int) -> None:
        self.capacity, self._all = capacity, np.zeros(capacity, dtype)
        self._longest = longest_horizon
        self.per_window = min(max(capacity // 2 // longest_horizon, 1), MOST_PER_WINDOW)
        self.admitted = 0
        self.entities: list[str] = []

    @property
    def samples(self) -> Samples:
        return self._all[: len(self.entities)]

    def admit(self, samples: Samples, entities: Sequence[str], released: Ints, random: Random) -> Ints:
        """Stores as many of a window's samples as there is room for, and returns their rows.

        ``released`` are the rows that have just stopped waiting. No row that still waits is given away.
        """
        size, capacity = len(self.entities), len(self._all)
        rows = np.arange(size, min(size + len(samples), capacity))
        self.entities += [""] * len(rows)
        self.admitted += len(samples)
        if wanted := len(samples) - len(rows):
            dropped = released[random.random(len(released)) > max(capacity / self.admitted, LEAST_KEPT)]
            others = random.integers(size, size=4 * wanted + 16)
            others = others[self._all["window"][others] <= samples["window"][0] - self._longest]
            spare = list(dict.fromkeys([*dropped.tolist(), *others.tolist()]))[:wanted]
            rows = np.concatenate([rows, np.array(spare, np.int64)])
        self._all[rows] = samples[: len(rows)]
        for row, entity in zip(rows.tolist(), entities, strict=False):
            self.entities[row] = entity
        return rows

    def draw(self, count: int, random: Random) -> Ints:
        """Random rows for each horizon, nearly all of which have that horizon's label."""
        outcomes = self.samples["outcome"]
        rows, unlabelled = _first_labelled(
            outcomes, random.integers(len(outcomes), size=(3, outcomes.shape[1], count))
        )
        # A horizon that was added lately has labels in few of the rows.
        for horizon in [n for n, missing in enumerate(unlabelled.tolist()) if missing > count / 2]:
            if len(labelled := np.flatnonzero(outcomes[:, horizon] >= 0)):
                rows[horizon] = random.choice(labelled, count)
        return rows

    def choose(self, count: int, kappa: float, fitting: Floats, random: Random) -> list[Ints]:
        """The local model's samples for each horizon. `fitting` is, by horizon, each situation's chance."""
        windows, drift = self.samples["window"].copy(), self.samples["drift"].copy()
        outcomes, situations = self.samples["outcome"].copy(), self.samples["situation"].copy()
        chosen: list[Ints] = []
        for horizon, by_situation in enumerate(fitting):
            rows = np.flatnonzero(outcomes[:, horizon] >= 0)
            chances = by_situation.take(situations[:, horizon].take(rows))
            chosen.append(rows[choose_samples(windows[rows], drift[rows], count, kappa, random, chances)])
        return chosen

    def state(self) -> State:
        names = self._all.dtype.names or ()
        return super().state() | {"samples": {name: self.samples[name].copy() for name in names}}

    def restore(self, state: State) -> None:
        super().restore(state)
        for name, column in state["samples"].items():
            self.samples[name] = column


@kernel
def _first_labelled(outcomes: Shorts2, tries: Longs3) -> tuple[Ints, Ints]:
    """Of each place's tries, the first with a label or else the last; and by horizon, how many have none."""
    rows, unlabelled = np.empty(tries.shape[1:], np.int64), np.zeros(tries.shape[1], np.int64)
    for horizon in range(len(rows)):
        for place in range(tries.shape[2]):
            for row in tries[:, horizon, place]:
                rows[horizon, place] = row
                if outcomes[row, horizon] >= 0:
                    break
            else:
                unlabelled[horizon] += 1
    return rows, unlabelled


def choose_samples(
    windows: Ints, drift: Floats, count: int, kappa: float, random: Random, chances: Floats | float = 1
) -> Ints:
    """Lines 4 to 11 of Algorithm 3: the latest snapshot, κ·N samples from drifts, and calm ones up to N.

    ``drift`` is the significance of a sample's window if it drifted, else 0. The more significant are the
    likelier to be chosen, as are those with greater `chances`.
    When one kind runs short, the other fills in. The result is in random order.
    """
    if len(windows) <= count:
        return random.permutation(len(windows))
    drifted = drift > 0
    turn = random.exponential(size=len(windows)) / np.where(drifted, drift, 1) / chances
    turn[np.flatnonzero(windows == windows.max())[: count // 10 + 1]] = -1
    drifting, calm = np.flatnonzero(drifted), np.flatnonzero(~drifted)
    quota = min(max(round(kappa * count), count - len(calm)), len(drifting))
    chosen = [
        rows[np.argpartition(turn[rows], size - 1)[:size]]
        for rows, size in ((drifting, quota), (calm, count - quota))
        if size
    ]
    return random.permutation(np.concatenate(chosen))
