"""The models of section 6 that learn from a table: the paper's linear one, and five other learners."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from streamapp.evaluation.experiments.folds import Fold
from streamapp.evaluation.experiments.sources import ALL
from streamapp.learning.blending.distribution import Mixer
from streamapp.learning.embedding.consistency import sample_weights
from streamapp.learning.embedding.memory import choose_samples
from streamapp.learning.learner import CHUNK
from streamapp.learning.models.estimators import make_estimator
from streamapp.learning.models.local import LocalModel
from streamapp.state.arrays import Floats, Ints

LEARNER_SAMPLES = 4000

LEARNERS: dict[str, tuple[str, dict[str, Any]]] = {
    "SGD (MLPClassifier)": (
        "sklearn.neural_network.MLPClassifier",
        {
            "hidden_layer_sizes": [128],
            "solver": "sgd",
            "learning_rate_init": 0.01,
            "batch_size": 32,
            "max_iter": 20,
        },
    ),
    "Logistic regression": ("sklearn.linear_model.LogisticRegression", {"solver": "newton-cg", "C": 0.1}),
    "Random forest": ("sklearn.ensemble.RandomForestClassifier", {"max_depth": 18, "min_samples_leaf": 3}),
    "Hoeffding adaptive tree": ("river.tree.HoeffdingAdaptiveTreeClassifier", {}),
    "Leveraging Bagging": (
        "river.ensemble.LeveragingBaggingClassifier",
        {"model": {"model": "river.tree.HoeffdingTreeClassifier"}},
    ),
}
BOOSTING = (
    "sklearn.ensemble.HistGradientBoostingClassifier",
    {"max_iter": 60, "max_leaf_nodes": 16, "min_samples_leaf": 60, "max_features": 0.3, "max_bins": 63},
)


class Selection(NamedTuple):
    """Algorithm 3's settings."""

    kappa: float
    weigh: Callable[[Floats], Floats]
    quantile: float | None = None
    """σ_min, as a quantile of the significance. By default, drift is as the pack has it."""


def consistent(consistencies: Floats) -> Floats:
    return sample_weights(consistencies, "consistent")


SELECTIONS = {
    "Consistent: κ 0.1, (38)": Selection(0.1, consistent, 0.9),
    "Mixed: κ 0.5, (37) + (38)": Selection(0.5, np.abs, 0.5),
    "Inconsistent: κ 0.9, (37)": Selection(0.9, lambda c: sample_weights(c, "inconsistent"), 0.1),
}


def linear(
    fold: Fold, sources: str = ALL, embedding: str = "wboe", selection: Selection | None = None
) -> Floats:
    """The product's own local model, alone: one refit at the cut, and then a fit for every forecast.

    Without an embedding there is nothing to be consistent with, so all the chosen samples count alike.
    """
    recording, settings = fold.recording, fold.recording.domain.pack.learning
    weights = fold.weights(sources, learned=embedding == "wboe")
    x = fold.features(sources) if embedding == "none" else fold.joined(weights, sources)
    selection = selection or Selection(settings.kappa, consistent)
    chosen, samples = _choose(fold, settings.samples, selection), fold.samples()
    model = LocalModel([recording.task.horizons[fold.horizon]], x.shape[1], vocabulary=0)
    model.refit([samples[chosen]], [x[chosen]], [[]])
    mixer, local_alone, parts = Mixer(recording.task, settings.knee), np.array([[1.0], [0.0]]), []
    for queries in np.array_split(fold.test, -(-len(fold.test) // CHUNK)):
        omega: Floats = np.ones((len(queries), len(chosen)))
        nearest = len(chosen)
        if embedding != "none":
            omega, nearest = (
                selection.weigh(fold.consistency(queries, chosen, weights, sources)),
                settings.nearest,
            )
        places = np.argpartition(-omega, min(nearest, len(chosen)) - 1)[None, :, :nearest]
        near = np.take_along_axis(omega[None], places, -1).astype(np.float32)
        scenarios = model.forecast(np.ascontiguousarray(x[None, queries]), samples[queries], places, near)
        no_network = np.zeros((1, len(queries), 1, recording.task.levels), np.float32)
        now = samples["value"][queries, None], fold.levels[queries, None]
        mixed, _ = mixer.mix(no_network, scenarios, np.zeros((1, len(queries), 1)), *now, local_alone)
        parts.append(mixed.candidates[0, :, -1])
    return np.concatenate(parts)


def plain(fold: Fold, learner: tuple[str, dict[str, Any]], samples: int | None = LEARNER_SAMPLES) -> Floats:
    """On the numeric features of a random part of the training side, in time order."""
    train = np.sort(np.random.default_rng(0).permutation(fold.train)[:samples])
    return _fit(fold, learner, fold.features(), train, np.ones(len(train)), fold.test)


def semantic(fold: Fold, learner: tuple[str, dict[str, Any]]) -> Floats:
    """With WBOE and Algorithm 3's samples. Forecasts from one level share a model and their mean (38)."""
    weights = fold.weights()
    x = fold.joined(weights)
    train = np.sort(
        _choose(fold, LEARNER_SAMPLES, Selection(fold.recording.domain.pack.learning.kappa, consistent))
    )
    probabilities = np.empty((len(fold.test), fold.recording.task.levels))
    for level in np.unique(fold.levels[fold.test]):
        group = fold.levels[fold.test] == level
        omega = consistent(fold.consistency(fold.test[group], train, weights)).mean(0)
        omega = omega / omega[omega > 0].mean() if omega.any() else omega + 1
        probabilities[group] = _fit(fold, learner, x, train, omega, fold.test[group])
    return probabilities


def _choose(fold: Fold, count: int, selection: Selection) -> Ints:
    recording, rows = fold.recording, fold.rows[fold.train]
    drift = recording.drift[rows]
    if selection.quantile is not None:
        significance = recording.significance[rows]
        drift = significance * (significance >= np.quantile(significance, selection.quantile))
    random = np.random.default_rng(0)
    return fold.train[choose_samples(recording.windows[rows], drift, count, selection.kappa, random)]


def _fit(
    fold: Fold, learner: tuple[str, dict[str, Any]], x: Floats, train: Ints, weights: Floats, test: Ints
) -> Floats:
    estimator = make_estimator(*learner, fold.recording.task.levels, seed=0)
    estimator.fit(x[train], fold.outcomes[train], weights, np.random.default_rng(0))
    return estimator.predict_proba(x[test])
