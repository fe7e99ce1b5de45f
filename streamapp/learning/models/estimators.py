"""River and scikit-learn classifiers behind one interface, each of them made to heed sample weights."""

import importlib
import inspect
import warnings
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from streamapp.errors import StreamappError
from streamapp.state.arrays import Floats, Ints, Random

LIBRARIES = ("river", "sklearn")
_NO_MODELS = ("river.datasets", "river.stream", "sklearn.datasets")


class Estimator(ABC):
    def __init__(self, model: Any, levels: int) -> None:
        self.model, self.levels = model, levels

    @abstractmethod
    def fit(self, x: Floats, y: Ints, weights: Floats, random: Random) -> None:
        """Learns from the first samples."""

    @abstractmethod
    def update(self, x: Floats, y: Ints, weights: Floats, random: Random) -> None:
        """Learns from more, if it can."""

    @abstractmethod
    def _scores(self, x: Floats) -> Floats: ...

    def predict_proba(self, x: Floats) -> Floats:
        scores = np.nan_to_num(self._scores(x)) + 1e-9
        probabilities: Floats = scores / scores.sum(1, keepdims=True)
        return probabilities


class RiverEstimator(Estimator):
    """Passes ``w`` only to a ``learn_one`` that names it. Others see each sample w times, on average."""

    def fit(self, x: Floats, y: Ints, weights: Floats, random: Random) -> None:
        self.update(x, y, weights, random)

    def update(self, x: Floats, y: Ints, weights: Floats, random: Random) -> None:
        if "w" in inspect.signature(self.model.learn_one).parameters:
            for row in np.flatnonzero(weights):
                self.model.learn_one(_as_dict(x[row]), int(y[row]), w=float(weights[row]))
        else:
            for row in resample(weights, random):
                self.model.learn_one(_as_dict(x[row]), int(y[row]))

    def _scores(self, x: Floats) -> Floats:
        scores = np.zeros((len(x), self.levels))
        for row, features in zip(scores, map(_as_dict, x), strict=True):
            try:
                votes = self.model.predict_proba_one(features)
            except (NotImplementedError, AttributeError):
                if not hasattr(self.model, "predict_one"):
                    raise
                votes = {self.model.predict_one(features): 1.0}
            row[:] = [votes.get(level, 0) for level in range(self.levels)]
        return scores


class ScikitEstimator(Estimator):
    def __init__(self, model: Any, levels: int) -> None:
        super().__init__(model, levels)
        self._seen = np.zeros(levels)
        self._fitted = False

    def fit(self, x: Floats, y: Ints, weights: Floats, random: Random) -> None:
        weighs = "sample_weight" in inspect.signature(self.model.fit).parameters
        rows = np.flatnonzero(weights) if weighs else resample(weights, random)
        self._seen = np.bincount(y[rows], minlength=self.levels).astype(float)
        # Many estimators refuse a handful of samples, or a class of one. The frequencies serve till then.
        rows = rows[self._seen[y[rows]] >= 5]
        self._fitted = len(rows) >= 30 and len(np.unique(y[rows])) > 1
        if self._fitted:
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                self.model.fit(x[rows], y[rows], **({"sample_weight": weights[rows]} if weighs else {}))

    def update(self, x: Floats, y: Ints, weights: Floats, random: Random) -> None:
        pass

    def _scores(self, x: Floats) -> Floats:
        if not self._fitted:
            return np.tile(self._seen, (len(x), 1))
        scores = np.zeros((len(x), self.levels))
        if hasattr(self.model, "predict_proba"):
            scores[:, getattr(self.model, "classes_", np.flatnonzero(self._seen >= 5))] = (
                self.model.predict_proba(x)
            )
        else:
            scores[np.arange(len(x)), self.model.predict(x)] = 1
        return scores


def resample(weights: Floats, random: Random) -> Ints:
    """Positions in order, each as often as its weight says, rounded up or down by chance.

    >>> resample(np.array([2.0, 0.0, 1.0]), np.random.default_rng(0))
    array([0, 0, 2])
    """
    return np.repeat(np.arange(len(weights)), (weights + random.random(len(weights))).astype(np.int64))


def make_estimator(
    path: str, parameters: Mapping[str, Any], levels: int, seed: int, modules: Collection[str] = ()
) -> Estimator:
    """`modules` are those, besides the two libraries, that the user has allowed."""
    model = _build(path, parameters, seed, (*LIBRARIES, *modules))
    own = not _within(type(model).__module__, LIBRARIES)
    if hasattr(model, "learn_one"):
        from river import base, multiclass

        if isinstance(model, base.Classifier):
            binary = not model._multiclass
            return RiverEstimator(multiclass.OneVsRestClassifier(model) if binary else model, levels)
        if own and (hasattr(model, "predict_proba_one") or hasattr(model, "predict_one")):
            return RiverEstimator(model, levels)
    else:
        from sklearn.base import BaseEstimator, is_classifier

        if isinstance(model, BaseEstimator) and is_classifier(model):
            return ScikitEstimator(model, levels)
        if own and hasattr(model, "fit") and (hasattr(model, "predict_proba") or hasattr(model, "predict")):
            return ScikitEstimator(model, levels)
    raise StreamappError(
        f"{path} is not a classifier: it needs River's learn_one, or scikit-learn's fit and predict"
    )


def _within(module: str, allowed: Collection[str]) -> bool:
    return any(f"{module}.".startswith(f"{name}.") for name in allowed)


def _build(path: str, parameters: Mapping[str, Any], seed: int, allowed: Collection[str]) -> Any:
    """A parameter that is a table with a ``model`` is built likewise."""
    module, _, name = path.rpartition(".")
    if not _within(module, allowed):
        raise StreamappError(
            f"{path!r} is not in river or sklearn; write it like 'river.tree.HoeffdingTreeClassifier'. "
            "For a class of your own, allow its module with --allow-module"
        )
    try:
        cls = getattr(importlib.import_module(module), name)
    except (ImportError, AttributeError) as error:
        raise StreamappError(f"there is no {path}: {error}") from None
    if not inspect.isclass(cls) or not _within(cls.__module__, allowed):
        raise StreamappError(f"{path} is not a class of {' or '.join(allowed)}")
    # scikit-learn unpickles what it finds in such a folder, and River's data sets and streams use the disk.
    if _within(cls.__module__, _NO_MODELS) or (_within(cls.__module__, LIBRARIES) and "memory" in parameters):
        raise StreamappError(f"{path} could read or write files, which a pack may not ask for")

    def argument(value: Any) -> Any:
        if isinstance(value, Mapping) and "model" in value:
            return _build(str(value["model"]), value.get("parameters", {}), seed, allowed)
        return [argument(item) for item in value] if isinstance(value, list) else value

    seeds = {key: seed for key in ("seed", "random_state") if key in inspect.signature(cls).parameters}
    try:
        return cls(**seeds | {key: argument(value) for key, value in parameters.items()})
    except (TypeError, ValueError) as error:
        raise StreamappError(f"{path}: {error}") from None


def _as_dict(row: Floats) -> dict[int, float]:
    return dict(enumerate(row.tolist()))
