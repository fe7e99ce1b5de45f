"""The sample memory together with what gives its contents their meaning."""

import math

import numpy as np

from streamapp.compiled import Doubles1, Doubles2, Flags2, Longs2, Singles2, Singles3, helper, kernel
from streamapp.domains.learning import Learning
from streamapp.learning.embedding.batches import Batch
from streamapp.learning.embedding.clashes import UNKNOWN, ClashTable
from streamapp.learning.embedding.consistency import consistency
from streamapp.learning.embedding.memory import Memory, Samples, sample_type
from streamapp.learning.embedding.neighbours import SIGNS, Neighbours, Pool, find_neighbours, greatest_weights
from streamapp.learning.embedding.situations import SituationTable
from streamapp.learning.embedding.vocabulary import Vocabulary
from streamapp.learning.embedding.weights import learn_weights
from streamapp.learning.features.scaling import CLIP, Scaler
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
        self._bounds = np.array(task.bounds, float)
        self.cuts = compress(self._bounds, settings.knee)
        # Soft steps at the bounds say how near the next level is. One bound alone gives them no scale.
        self._steps = self.cuts if len(self.cuts) > 1 else self.cuts[:0]
        self._softness = float(np.median(np.diff(self._steps))) / 2 if len(self._steps) else 1.0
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
        samples["situation"].T[:] = [*map(self.situations.number, batch.situations)]
        samples["level"] = self._bounds.searchsorted(batch.values)
        samples["shared"] = self.shared.learn(batch.shared)
        samples["ahead"] = self.ahead.learn(batch.ahead)
        blind = self._settings.embedding == "none"
        samples["bag"] = self.vocabulary.encode([[] if blind else view.terms for view in batch.views])
        samples["core"] = self.clashes.number([frozenset() if blind else view.core for view in batch.views])
        return samples

    @property
    def live(self) -> int:
        """The inputs from this one on are columns of the vocabulary that no entailment has yet."""
        return self.width - self.vocabulary.size + len(self.vocabulary.columns)

    def coarsen(self, samples: Samples) -> None:
        """Rounds the features of samples that are to be remembered."""
        samples["shared"] = self.shared.coarsened(samples["shared"])
        samples["ahead"] = self.ahead.coarsened(samples["ahead"])

    def inputs(self, samples: Samples, rows: Ints | None = None) -> Floats:
        """The numeric features joined with WBOE, by horizon: of its own `rows`, or else of all samples."""
        samples = samples.reshape(-1)
        return _inputs(
            self._every(len(samples)) if rows is None else rows,
            *(samples["shared"], samples["ahead"], samples["value"], samples["usual"], samples["bag"]),
            *(self.shared.terms(), self.ahead.terms(), self._steps, self.weights),
            self._softness,
            CLIP,
        )

    def consistency(self, queries: Samples, bags: Floats | Bools, cores: Ints) -> Floats:
        """How consistent each query is with each of its horizon's samples, by horizon, query and sample."""
        return consistency(queries["bag"], bags, self.weights, self.clashes.between(queries["core"], cores))

    def neighbours(self, queries: Samples, pool: Pool) -> Neighbours:
        """The samples with the greatest ω. With (38), ω also counts how alike the situations are."""
        found = find_neighbours(
            *(
                queries["bag"],
                queries["core"],
                queries["situation"],
                queries["core"].argsort(kind="stable"),
                *pool,
            ),
            *(self.weights, self.clashes.table, self.situations.table),
            *(SIGNS[self._settings.weighting], self._settings.nearest),
        )
        return Neighbours(*found)

    def relevance(self, latest: Samples, samples: Samples, rows: Ints | None = None) -> Floats:
        """Each sample's greatest weight ω under any of the latest views, by horizon as in `inputs`."""
        return greatest_weights(
            *(latest["bag"], latest["core"], samples["bag"], samples["core"]),
            self._every(len(samples)) if rows is None else rows,
            *(self.weights, self.clashes.table, SIGNS[self._settings.weighting]),
        )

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

    def _every(self, count: int) -> Ints:
        return np.arange(count)[None].repeat(len(self.weights), 0)


@kernel
def _inputs(
    rows: Longs2,
    shared: Singles2,
    ahead: Singles3,
    values: Doubles1,
    usual: Doubles2,
    bags: Flags2,
    shared_terms: Singles2,
    ahead_terms: Singles3,
    steps: Doubles1,
    weights: Singles2,
    softness: float,
    clip: float,
) -> Floats:
    first_step = shared.shape[1] + ahead.shape[2]
    first_term = first_step + 2 * len(steps)
    x = np.empty((len(rows), rows.shape[1], first_term + bags.shape[1]), np.float32)
    terms, scaled = np.empty((2, first_step), np.float32), np.empty(bags.shape[1], np.float32)
    for horizon in range(len(rows)):
        for n in range(2):
            _join(shared_terms[n], ahead_terms[n, horizon], terms[n])
        for term in range(len(scaled)):
            scaled[term] = weights[horizon, term] * EMBEDDING_SCALE
        for place in range(rows.shape[1]):
            row, out = rows[horizon, place], x[horizon, place]
            _join(shared[row], ahead[row, horizon], out)
            for column in range(first_step):
                score = (out[column] - terms[0, column]) * terms[1, column]
                score = score if score == score else np.float32(0)
                out[column] = min(max(score, np.float32(-clip)), np.float32(clip))
            for n in range(len(steps)):
                out[first_step + n] = _tanh((values[row] - steps[n]) / softness)
                out[first_step + len(steps) + n] = _tanh((usual[row, horizon] - steps[n]) / softness)
            bag, embedded = bags[row], out[first_term:]
            for term in range(len(scaled)):
                embedded[term] = np.float32(bag[term]) * scaled[term]
    return x


@helper
def _join(first: Floats, second: Floats, out: Floats) -> None:
    rest = out[len(first) :]
    for n in range(len(first)):
        out[n] = first[n]
    for n in range(len(second)):
        rest[n] = second[n]


@helper
def _tanh(value: float) -> float:
    """Several times quicker than the library's, and as exact in single precision."""
    return 1 - 2 / (math.exp(min(2 * value, 100.0)) + 1)
