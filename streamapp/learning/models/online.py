"""The online part of the learner, which is updated with consistency-weighted samples as labels arrive."""

import math
from abc import ABC, abstractmethod

import numpy as np

from streamapp.domains.learning import Learning
from streamapp.learning.embedding.embedder import Embedder
from streamapp.learning.embedding.memory import Memory, Samples
from streamapp.learning.models.network import AVERAGING, Network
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
    def predict(self, x: Floats) -> Floats:
        """Probabilities by horizon, entity and level."""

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

    def learn(self, fresh: list[Ints], latest: Samples, random: Random) -> None:
        self.windows += 1
        steps = min(math.ceil(max(map(len, fresh)) / FRESH), MOST_STEPS)
        # Many steps a window must not shrink the moving average to the last few hours.
        averaging = AVERAGING / max(steps / 3, 1)
        horizons = np.arange(len(fresh))
        for step in range(steps):
            rows = self._memory.draw(BATCH, random)
            for horizon, labelled in enumerate(fresh):
                share = labelled[step::steps][:FRESH]
                rows[horizon, : len(share)] = share
            samples = self._memory.samples.take(rows)
            outcomes = samples["outcome"][horizons, :, horizons]
            weights = (LEAST_WEIGHT + self._embedder.relevance(latest, samples)) * (outcomes >= 0)
            x = self._blurred(self._embedder.inputs(samples), random)
            self.network.learn_many(x, outcomes, weights, averaging)

    def relearn(self) -> None:
        """Trains a new network on the remembered samples."""
        random, horizons = np.random.default_rng(0), np.arange(len(self.windows))
        for _ in range(min(len(self._memory.samples) // FRESH, MOST_RELEARNING)):
            samples = self._memory.samples.take(self._memory.draw(BATCH, random))
            outcomes = samples["outcome"][horizons, :, horizons]
            x = self._blurred(self._embedder.inputs(samples), random)
            self.network.learn_many(x, outcomes, (outcomes >= 0).astype(float))

    def predict(self, x: Floats) -> Floats:
        return self.network.predict_proba_many(x)

    def _blurred(self, x: Floats, random: Random) -> Floats:
        """With noise on the features of the present, which fades as a horizon fits more often into the past.

        However many entities there are, a few days hold only a few unrelated cases of what 18 hours bring.
        """
        blur = np.minimum(BLUR * np.sqrt(np.divide(self._task.horizons, self.windows.clip(1))), MOST_BLUR)
        noise = random.standard_normal((x.shape[1], self._task.shared), np.float32)
        x[..., : self._task.shared] += blur.astype(np.float32)[:, None, None] * noise
        return x
