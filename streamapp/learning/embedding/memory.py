"""The bounded memory of samples, and Algorithm 3's choice among them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamapp.compiled import Doubles1, Doubles2, Longs1, Longs3, Shorts2, Singles1, kernel
from streamapp.state import State
from streamapp.state.arrays import Floats, Ints, Random, Stored

MOST_PER_WINDOW = 512
# A reservoir keeps ever fewer newcomers. With a floor, the distant past fades instead.
LEAST_KEPT = 0.15


def sample_type(horizons: int, shared: int, ahead: int, vocabulary: int) -> np.dtype[np.void]:
    """One entity in one window. A level of -1 in ``outcome`` is a label that has not arrived."""
    fields: list[Any] = [
        # What a refit reads of every sample comes first, and so lies in one line of the cache.
        ("window", np.int64),
        ("drift", np.float32),
        ("core", np.int16),
        ("level", np.int16),
        ("situation", np.int16, (horizons,)),
        ("outcome", np.int16, (horizons,)),
        ("value", np.float64),
        ("result", np.float64, (horizons,)),
        ("usual", np.float64, (horizons,)),
        ("departure", np.float64),
        ("guess", np.float32, (horizons,)),
        ("shared", np.float32, (shared,)),
        ("ahead", np.float32, (horizons, ahead)),
        ("bag", np.bool_, (vocabulary,)),
    ]
    return np.dtype(fields, align=True)


Samples = NDArray[np.void]


class Memory(Stored):
    """Samples wait here for their labels, and a random part of them stays on."""

    stored = ("admitted", "entities")

    def __init__(self, capacity: int, dtype: np.dtype[np.void], longest_horizon: int) -> None:
        self.capacity, self._all = capacity, np.zeros(capacity, dtype)
        self._longest, self._raw = longest_horizon, np.dtype((np.void, dtype.itemsize))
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
        rows = list(range(size, min(size + len(samples), capacity)))
        self.entities += [""] * len(rows)
        self.admitted += len(samples)
        if wanted := len(samples) - len(rows):
            kept, draws = max(capacity / self.admitted, LEAST_KEPT), random.random(len(released)).tolist()
            dropped = [row for row, draw in zip(released.tolist(), draws, strict=True) if draw > kept]
            spare, others = dict.fromkeys(dropped), random.integers(size, size=4 * wanted + 16)
            windows, settled = self._all["window"], int(samples["window"][0]) - self._longest
            for row in others.tolist():
                if len(spare) < wanted and windows.item(row) <= settled:
                    spare[row] = None
            rows += list(spare)[:wanted]
        # As bytes, since NumPy would copy field by field.
        raw, given = self._raw, np.array(rows, np.int64)
        self._all.view(raw)[given] = samples[: len(rows)].view(raw)
        for row, entity in zip(rows, entities, strict=False):
            self.entities[row] = entity
        return given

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
        samples = self.samples
        counts, rows, windows, drift, chances = _labelled(
            samples["window"],
            samples["drift"],
            samples["situation"],
            samples["outcome"],
            fitting.astype(float),
        )
        return [
            rows[n, choose_samples(windows[n, :own], drift[n, :own], count, kappa, random, chances[n, :own])]
            for n, own in enumerate(counts.tolist())
        ]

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
    windows: Ints, drift: Floats, count: int, kappa: float, random: Random, chances: Floats | None = None
) -> Ints:
    """Lines 4 to 11 of Algorithm 3: the latest snapshot, κ·N samples from drifts, and calm ones up to N.

    ``drift`` is the significance of a sample's window if it drifted, else 0. The more significant are the
    likelier to be chosen, as are those with greater `chances`.
    When one kind runs short, the other fills in. The result is in random order.
    """
    if len(windows) <= count:
        return random.permutation(len(windows))
    turns = random.exponential(size=len(windows))
    (drifting, drifting_turns), (calm, calm_turns) = _queues(
        windows,
        drift.astype(float, copy=False),
        np.ones(len(turns)) if chances is None else chances,
        turns,
        count // 10 + 1,
    )
    quota = min(max(round(kappa * count), count - len(calm)), len(drifting))
    chosen = [
        rows[np.argpartition(own, size - 1)[:size]]
        for rows, own, size in ((drifting, drifting_turns, quota), (calm, calm_turns, count - quota))
        if size
    ]
    return random.permutation(np.concatenate(chosen))


@kernel
def _labelled(
    windows: Longs1, drift: Singles1, situations: Shorts2, outcomes: Shorts2, fitting: Doubles2
) -> tuple[Ints, Ints, Ints, Floats, Floats]:
    """By horizon: how many samples have its label, and their rows, windows, drift and chances."""
    shape, counts = (len(fitting), len(windows)), np.zeros(len(fitting), np.int64)
    rows, own_windows = np.empty(shape, np.int64), np.empty(shape, np.int64)
    own_drift, chances = np.empty(shape), np.empty(shape)
    for row in range(len(windows)):
        for horizon in range(len(fitting)):
            at = horizon, counts[horizon]
            rows[at], own_windows[at], own_drift[at] = row, windows[row], drift[row]
            chances[at] = fitting[horizon, situations[row, horizon]]
            counts[horizon] += outcomes[row, horizon] >= 0
    return counts, rows, own_windows, own_drift, chances


@kernel
def _queues(
    windows: Longs1, drift: Doubles1, chances: Doubles1, draws: Doubles1, most_latest: int
) -> tuple[tuple[Ints, Floats], tuple[Ints, Floats]]:
    """The places and turns of the drifting samples, and of the calm. The lowest turns are taken."""
    places, turns = np.empty((2, len(windows)), np.int64), np.empty((2, len(windows)))
    latest, drifting, calm = windows[0], 0, 0
    for window in windows:
        latest = max(latest, window)
    for place in range(len(windows)):
        drifted = drift[place] > 0
        at = (0, drifting) if drifted else (1, calm)
        places[at], turns[at] = place, draws[place] / (drift[place] if drifted else 1.0) / chances[place]
        if windows[place] == latest and most_latest:
            turns[at], most_latest = -1, most_latest - 1
        drifting, calm = drifting + drifted, calm + (not drifted)
    return (places[0, :drifting], turns[0, :drifting]), (places[1, :calm], turns[1, :calm])
