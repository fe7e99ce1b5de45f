"""A River or scikit-learn classifier as the online model."""

import numpy as np

from streamapp.domains.learning import Learning
from streamapp.errors import StreamappError
from streamapp.learning.embedding.embedder import Embedder
from streamapp.learning.embedding.memory import Memory, Samples
from streamapp.learning.models.estimators import Estimator, make_estimator
from streamapp.learning.models.online import OnlineModel
from streamapp.learning.models.variants import Variants
from streamapp.learning.task import Task
from streamapp.state.arrays import Floats, Ints, Random


class PluginModel(OnlineModel):
    """Such a model could be saved only by pickling, so it is rebuilt from the memory at every refit."""

    def __init__(self, task: Task, settings: Learning, embedder: Embedder, memory: Memory) -> None:
        self._task, self._settings, self._embedder, self._memory = task, settings, embedder, memory
        self._estimators: list[Estimator] = []
        self._scales = np.ones(len(task.horizons))
        self._try_out()

    def refit(self, chosen: list[Ints], latest: Samples, random: Random) -> None:
        self._estimators, self.restorable = [self._make() for _ in chosen], False
        for horizon, rows in enumerate(chosen):
            # Oldest first, as the stream had them.
            x, y, weights = self._samples(
                horizon, rows[self._memory.samples["window"][rows].argsort()], latest
            )
            self._scales[horizon] = weights[weights > 0].mean() if weights.any() else 1
            self._estimators[horizon].fit(x, y, weights / self._scales[horizon], random)

    def learn(self, fresh: list[Ints], latest: Samples, random: Random) -> None:
        for horizon, (estimator, rows) in enumerate(zip(self._estimators, fresh, strict=False)):
            x, y, weights = self._samples(horizon, rows, latest)
            estimator.update(x, y, weights / self._scales[horizon], random)

    def predict(self, variants: Variants) -> Floats:
        x = variants.spelt_out()
        pairs = zip(self._estimators, x.reshape(len(x), -1, x.shape[-1]), strict=True)
        return np.array([model.predict_proba(rows) for model, rows in pairs], np.float32).reshape(
            *x.shape[:-1], -1
        )

    def retire(self) -> None:
        self._estimators, self.restorable = [], True

    def _samples(self, horizon: int, rows: Ints, latest: Samples) -> tuple[Floats, Ints, Floats]:
        samples = self._memory.samples.take(rows)
        weights = self._embedder.relevance(latest, samples)[horizon]
        return self._embedder.inputs(samples)[horizon], samples["outcome"][:, horizon], weights

    def _make(self) -> Estimator:
        settings = self._settings
        return make_estimator(
            str(settings.model), settings.parameters, self._task.levels, settings.seed, self._task.modules
        )

    def _try_out(self) -> None:
        """Most bad parameters show only in fitting, which must not be hours into a stream."""
        random = np.random.default_rng(0)
        x = random.normal(size=(100, self._embedder.width)).astype(np.float32)
        estimator = self._make()
        try:
            estimator.fit(x, np.arange(len(x)) % min(self._task.levels, 4), np.ones(len(x)), random)
            estimator.predict_proba(x[:1])
        except Exception as error:
            raise StreamappError(f"{self._settings.model} failed on trial samples: {error}") from None
