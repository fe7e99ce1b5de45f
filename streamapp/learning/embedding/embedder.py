"""The sample memory together with what gives its contents their meaning."""

import numpy as np

from streamapp.domains.learning import Learning
from streamapp.learning.embedding.batches import Batch
from streamapp.learning.embedding.clashes import UNKNOWN, ClashTable
from streamapp.learning.embedding.consistency import consistency, sample_weights
from streamapp.learning.embedding.memory import Memory, Samples, sample_type
from streamapp.learning.embedding.situations import SituationTable
from streamapp.learning.embedding.vocabulary import Vocabulary
from streamapp.learning.embedding.weights import learn_weights
from streamapp.learning.features.scaling import Scaler
from streamapp.learning.task import Task
from streamapp.reasoning import Reasoner
from streamapp.state.arrays import Bools, Floats, Ints, Random, Stored
from streamapp.usual.scales import compress

ITERATIONS = 4
LEAST_FIT = 0.05
"""The situation may change before the next refit, so a few samples of every other are chosen too."""
# The weights have length 1. This puts WBOE a little below the numeric features, which have unit variance.
EMBEDDING_SCALE = 4


class Embedder(Stored):
    """Turns views and features into samples, and samples into model inputs and consistencies."""

    stored = ("vocabulary", "clashes", "situations", "shared", "ahead", "weights")

    def __init__(self, task: Task, settings: Learning, reasoner: Reasoner) -> None:
        self._task, self._settings = task, settings
        horizons, size = len(task.horizons), settings.vocabulary
        self.dtype = sample_type(horizons, task.shared, task.ahead, size)
        self.cuts = compress(np.array(task.bounds), settings.knee)
        # Soft steps at the bounds say how near the next level is. One bound alone gives them no scale.
        self._steps = self.cuts if len(self.cuts) > 1 else self.cuts[:0]
        self._softness = np.median(np.diff(self._steps)) / 2 if len(self._steps) else 1
        self.steps = [field for field in ("value", "usual") for _ in self._steps]
        """The field of a sample behind each such input."""
        self.width = task.shared + task.ahead + len(self.steps) + size
        self.situations = SituationTable(reasoner)
        self.vocabulary = Vocabulary(size)
        self.clashes = ClashTable(reasoner)
        self.shared = Scaler((task.shared,))
        self.ahead = Scaler((horizons, task.ahead))
        self.weights = np.full((horizons, size), size**-0.5, np.float32)

    def embed(self, batch: Batch) -> Samples:
        samples = np.zeros(len(batch.entities), self.dtype)
        samples["window"], samples["drift"], samples["outcome"] = batch.window, batch.drift, -1
        samples["value"], samples["usual"], samples["departure"] = batch.scaled, batch.usual, batch.departures
        samples["situation"].T[:] = [self.situations.number(own) for own in batch.situations]
        samples["level"] = np.searchsorted(self._task.bounds, batch.values)
        samples["shared"] = self.shared.learn(batch.shared)
        samples["ahead"] = self.ahead.learn(batch.ahead)
        blind = self._settings.embedding == "none"
        samples["bag"] = self.vocabulary.encode([[] if blind else view.terms for view in batch.views])
        samples["core"] = self.clashes.number([frozenset() if blind else view.core for view in batch.views])
        return samples

    def inputs(self, samples: Samples) -> Floats:
        """The numeric features joined with WBOE. Samples are by horizon, or one row for all horizons."""
        horizons, shared, ahead = np.arange(len(self.weights)), self._task.shared, self._task.ahead
        x = np.empty((len(horizons), samples.shape[1], self.width), np.float32)
        x[..., :shared] = self.shared.scale(samples["shared"])
        own = samples["ahead"][horizons % len(samples), :, horizons]
        x[..., shared : shared + ahead] = self.ahead.scale(own.swapaxes(0, 1)).swapaxes(0, 1)
        size = self.vocabulary.size
        usual = samples["usual"][horizons % len(samples), :, horizons]
        for place, values in enumerate((samples["value"], usual)):
            start = shared + ahead + place * len(self._steps)
            x[..., start : start + len(self._steps)] = np.tanh(
                (values[..., None] - self._steps) / self._softness
            )
        x[..., -size:] = samples["bag"] * (self.weights[:, None] * EMBEDDING_SCALE)
        return x

    def consistency(self, queries: Samples, bags: Floats | Bools, cores: Ints) -> Floats:
        """How consistent each query is with each of its horizon's samples, by horizon, query and sample."""
        return consistency(queries["bag"], bags, self.weights, self.clashes.between(queries["core"], cores))

    def relevance(self, latest: Samples, samples: Samples) -> Floats:
        """Each sample's greatest weight ω under any of the latest views, by horizon."""
        consistencies = self.consistency(latest, samples["bag"], samples["core"])
        weights: Floats = sample_weights(consistencies, self._settings.weighting).max(1)
        return weights

    def fitting(self, latest: Samples) -> Floats:
        """By horizon and situation, how likely a refit is to choose a sample that forecast it."""
        fits = np.array([self.situations.best(own) for own in latest["situation"].T])
        return LEAST_FIT + fits**2 if self._settings.weighting == "consistent" else np.ones_like(fits)

    def learn(self, horizon: int, samples: Samples, random: Random) -> None:
        """Goes on learning the entailments' weights (the paper's Algorithm 2)."""
        if self._settings.embedding == "wboe" and len(samples):
            self.weights[horizon] = learn_weights(
                self.weights[horizon],
                *(samples["bag"], samples["level"], samples["outcome"][:, horizon]),
                margin=self._settings.margin,
                iterations=ITERATIONS,
                random=random,
            )

    def make_room(self, memory: Memory) -> None:
        """Lets new entailments and cores displace old ones, of which the memory must then know nothing."""
        if renewed := self.vocabulary.renew():
            memory.samples["bag"][:, renewed] = False
            self.weights[:, renewed] = self.vocabulary.size**-0.5
        if forgotten := self.clashes.make_room():
            cores = memory.samples["core"]
            cores[np.isin(cores, forgotten)] = UNKNOWN
