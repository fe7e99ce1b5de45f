"""The online part of the learner, which is updated with consistency-weighted samples as labels arrive."""

import math
from abc import ABC, abstractmethod

import numpy as np

from streamapp.compiled import Doubles1, PackedSingles2, PackedSingles3, kernel
from streamapp.domains.learning import Learning
from streamapp.learning.embedding.embedder import Embedder
from streamapp.learning.embedding.memory import Memory, Samples
from streamapp.learning.models.network import AVERAGING, Network
from streamapp.learning.models.variants import Variants
from streamapp.learning.task import Task
from streamapp.state.arrays import Floats, Ints, Random, Stored

BATCH = 96
FRESH = 12
"""The most samples of a batch whose labels have just arrived. The rest are replayed from memory."""
MOST_STEPS = 12
MOST_RELEARNING = 3000
LEAST_WEIGHT = 0.25
"""A view that is unlike the latest ones may be the next to come, so it is not forgotten outright."""
BLUR = 2.5
MOST_BLUR = 2.0
"""In standard deviations of a feature."""


class OnlineModel(Stored, ABC):
    restorable = True

    @abstractmethod
    def learn(self, fresh: list[Ints], latest: Samples, random: Random) -> None:
        """``fresh`` are the memory's rows that were just labelled, for each horizon."""

    @abstractmethod
    def predict(self, variants: Variants) -> Floats:
        """Probabilities by horizon, entity, variant and level."""

    def refit(self, chosen: list[Ints], latest: Samples, random: Random) -> None:
        """Starts over from Algorithm 3's samples, if the model has no state of its own to save."""

    def retire(self) -> None:
        """Says that a refit comes before the next forecast."""


class ReplayedNetwork(OnlineModel):
    stored = ("network", "windows")

    def __init__(self, task: Task, settings: Learning, embedder: Embedder, memory: Memory) -> None:
        self._task, self._embedder, self._memory = task, embedder, memory
        self.network = Network(task.horizons, embedder.width, task.levels, settings.seed)
        self.windows = np.zeros(len(task.horizons), np.int64)
        self._horizons = np.arange(len(task.horizons))[:, None]

    def learn(self, fresh: list[Ints], latest: Samples, random: Random) -> None:
        self.windows += 1
        steps = min(math.ceil(max(map(len, fresh)) / FRESH), MOST_STEPS)
        # Many steps a window must not shrink the moving average to the last few hours.
        averaging = AVERAGING / max(steps / 3, 1)
        samples, blur = self._memory.samples, self._blur()
        for step in range(steps):
            rows = self._memory.draw(BATCH, random)
            for horizon, labelled in enumerate(fresh):
                share = labelled[step::steps][:FRESH]
                rows[horizon, : len(share)] = share
            x, outcomes = self._batch(rows, blur, random)
            weights = (LEAST_WEIGHT + self._embedder.relevance(latest, samples, rows)) * (outcomes >= 0)
            self.network.learn_many(x, outcomes, weights, averaging)

    def relearn(self) -> None:
        """Trains a new network on the remembered samples."""
        random, blur = np.random.default_rng(0), self._blur()
        for _ in range(min(len(self._memory.samples) // FRESH, MOST_RELEARNING)):
            x, outcomes = self._batch(self._memory.draw(BATCH, random), blur, random)
            self.network.learn_many(x, outcomes, (outcomes >= 0).astype(float))

    def predict(self, variants: Variants) -> Floats:
        return self.network.predict_variants(variants, self._embedder.live)

    def _batch(self, rows: Ints, blur: Floats, random: Random) -> tuple[Floats, Ints]:
        samples = self._memory.samples
        x = self._embedder.inputs(samples, rows)
        _add_noise(x, blur, random.standard_normal((x.shape[1], self._task.shared), np.float32))
        return x[..., : self._embedder.live], samples["outcome"][rows, self._horizons]

    def _blur(self) -> Floats:
        """The noise on the features of the present, which fades as a horizon fits more often into the past.

        However many entities there are, a few days hold only a few unrelated cases of what 18 hours bring.
        """
        spans = zip(self._task.horizons, self.windows.tolist(), strict=True)
        return np.array([min(BLUR * math.sqrt(span / max(windows, 1)), MOST_BLUR) for span, windows in spans])


@kernel
def _add_noise(x: PackedSingles3, sizes: Doubles1, noise: PackedSingles2) -> None:
    for horizon in range(len(x)):
        size = np.float32(sizes[horizon])
        for row in range(len(noise)):
            for column in range(noise.shape[1]):
                x[horizon, row, column] += size * noise[row, column]
