"""The models of section 6 that learn from a table: the paper's linear one, and five other learners."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from streamapp.evaluation.experiments.folds import Fold
from streamapp.evaluation.experiments.sources import ALL
from streamapp.learning.embedding.consistency import sample_weights
from streamapp.learning.embedding.memory import choose_samples
from streamapp.learning.models.estimators import make_estimator
from streamapp.state.arrays import Floats, Ints

N = 1500
GLOBAL_PENALTY = 100
LOCAL_PENALTY = 300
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
    """(36) with the squared loss, on the target's change. The weighted residuals give the probabilities.

    With an embedding, each distinct view gets a fit of its own on Algorithm 3's N samples, regularised
    towards the fit on all samples. Without, that fit is all there is.
    """
    recording, train, test = fold.recording, fold.train, fold.test
    weights = fold.weights(sources, learned=embedding == "wboe")
    x = fold.features(sources) if embedding == "none" else fold.joined(weights, sources)
    x = np.column_stack([x, np.full(len(x), 10.0)])
    now = recording.compressed[fold.rows]
    changes = recording.compressed[recording.future[fold.horizon, fold.rows]] - now
    expected = x @ _ridge(x[train], changes[train], np.ones(len(train)), GLOBAL_PENALTY)
    residuals = changes - expected
    if embedding == "none":
        return spread_over_levels(
            (now + expected)[test], residuals[train], np.ones(len(train)), recording.cuts
        )

    selection = selection or Selection(recording.domain.pack.learning.kappa, consistent)
    chosen = _choose(fold, N, selection)
    embedded = recording.embedded[sources]
    views = np.column_stack([embedded.bags[test], embedded.cores[test]])
    _, first, view_of = np.unique(views, axis=0, return_index=True, return_inverse=True)
    probabilities = np.empty((len(test), recording.task.levels))
    for view, omega in enumerate(selection.weigh(fold.consistency(test[first], chosen, weights, sources))):
        used, omega = (chosen[omega > 0], omega[omega > 0]) if omega.any() else (chosen, omega + 1)
        move = _ridge(x[used], residuals[used], omega, LOCAL_PENALTY)
        queries = test[view_of == view]
        centres = now[queries] + expected[queries] + x[queries] @ move
        left = residuals[used] - x[used] @ move
        probabilities[view_of == view] = spread_over_levels(centres, left, omega, recording.cuts)
    return probabilities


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


def spread_over_levels(centres: Floats, residuals: Floats, weights: Floats, cuts: Floats) -> Floats:
    """
    >>> spread_over_levels(np.array([10.0]), np.array([-1.0, 1.0]), np.array([1.0, 3.0]), np.array([10.0]))
    array([[0.25, 0.75]])
    """
    order = residuals.argsort()
    below = np.concatenate([[0], weights[order].cumsum() / weights.sum()])
    shares = below[np.searchsorted(residuals[order], cuts - centres[:, None], "right")]
    return np.diff(shares, prepend=0, append=1)


def _choose(fold: Fold, count: int, selection: Selection) -> Ints:
    recording, rows = fold.recording, fold.rows[fold.train]
    drift = recording.drift[rows]
    if selection.quantile is not None:
        significance = recording.significance[rows]
        drift = significance * (significance >= np.quantile(significance, selection.quantile))
    random = np.random.default_rng(0)
    return fold.train[choose_samples(recording.windows[rows], drift, count, selection.kappa, random)]


def _ridge(x: Floats, y: Floats, weights: Floats, penalty: float) -> Floats:
    rooted = x * np.sqrt(weights)[:, None]
    return np.linalg.solve(rooted.T @ rooted + penalty * np.eye(x.shape[1]), (weights * y) @ x)


def _fit(
    fold: Fold, learner: tuple[str, dict[str, Any]], x: Floats, train: Ints, weights: Floats, test: Ints
) -> Floats:
    estimator = make_estimator(*learner, fold.recording.task.levels, seed=0)
    estimator.fit(x[train], fold.outcomes[train], weights, np.random.default_rng(0))
    return estimator.predict_proba(x[test])
