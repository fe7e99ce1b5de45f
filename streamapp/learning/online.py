"""The online part of the learner, which is updated with consistency-weighted samples as labels arrive."""

import math
from abc import ABC, abstractmethod

import numpy as np

from streamapp.domains.learning import Learning
from streamapp.learning.arrays import Floats, Ints, Random, Stored
from streamapp.learning.embedding import Embedder
from streamapp.learning.memory import Memory, Samples
from streamapp.learning.network import AVERAGING, Network
from streamapp.learning.task import Task

BATCH = 96
FRESH = 12
"""The most samples of a batch whose labels have just arrived. The rest are replayed from memory."""
MOST_STEPS = 12
LEAST_WEIGHT = 0.25
"""A view that is unlike the latest ones may be the next to come, so it is not forgotten outright."""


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
    stored = ("network",)

    def __init__(self, task: Task, settings: Learning, embedder: Embedder, memory: Memory) -> None:
        self._embedder, self._memory = embedder, memory
        self.network = Network(len(task.horizons), embedder.width, task.levels, settings.seed)

    def learn(self, fresh: list[Ints], latest: Samples, random: Random) -> None:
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
            self.network.learn_many(self._embedder.inputs(samples), outcomes, weights, averaging)

    def predict(self, x: Floats) -> Floats:
        return self.network.predict_proba_many(x)
