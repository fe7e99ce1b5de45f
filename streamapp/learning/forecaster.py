"""The learner as the pipeline sees it: a reasoned snapshot in, forecasts with their reasons out."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from streamapp.domains.domain import Domain
from streamapp.domains.resolved import Settings
from streamapp.errors import StreamappError
from streamapp.learning.adapting import adapt_learner
from streamapp.learning.embedding.batches import Batch, Batcher, Forecasts
from streamapp.learning.features.maker import FeatureMaker
from streamapp.learning.learner import Learner
from streamapp.learning.models import network
from streamapp.learning.scoring.skill import macro_f1
from streamapp.learning.task import Task
from streamapp.reasoning import Materialisation
from streamapp.records import (
    HorizonScore,
    Observed,
    Precedent,
    Prediction,
    Reasons,
    WeightedEntailment,
    record_id,
)
from streamapp.state import State
from streamapp.state.arrays import Floats
from streamapp.state.versions import StageFormat
from streamapp.times import to_datetime
from streamapp.windowing import LiftedWindow

REASONS = 3
TOP_WEIGHTS = 10


class Step(NamedTuple):
    predictions: list[Prediction]
    observed: dict[str, Observed]
    horizons: list[HorizonScore]


def make_task(domain: Domain, features: FeatureMaker) -> Task:
    pack = domain.pack
    horizons = tuple(horizon // pack.window.size for horizon in pack.target.horizons)
    return Task(
        domain.bounds, horizons, len(features.columns.shared), len(features.columns.ahead), pack.target_span
    )


def check_learning(domain: Domain) -> None:
    """Raises now the StreamappError that a mistake in [learning] would raise at the first snapshot."""
    Forecaster(domain, domain.pack.name)


class Forecaster:
    """One stream's forecasts. Its output is a function of the snapshots so far."""

    format = StageFormat(
        "models",
        version=2,
        depends_on=("ontology", "target", "measures", "learning", "network"),
        harmless=(
            "target.unit",
            *(f"learning.{name}" for name in ("margin", "weighting", "kappa", "samples", "nearest", "refit")),
            *(f"learning.{name}" for name in ("local_share", "decision", "warm_up", "seed", "weekend")),
        ),
        relearned=("target.levels", "target.bounds"),
        incompatible=("target.kind", "target.measure", "target.definition.*"),
    )

    def __init__(self, domain: Domain, stream: str) -> None:
        pack, reasoner = domain.pack, domain.reasoner
        self._pack, self._stream = pack, stream
        self.settings = domain.settings | {"network": {"hidden_units": network.HIDDEN}}
        self.batcher = Batcher(pack, reasoner)
        task = make_task(domain, self.batcher.features)
        try:
            self.learner = Learner(task, pack.learning, reasoner)
        except StreamappError as error:
            raise StreamappError(f"{pack.path}: learning.model: {error}") from None
        self._describe = lru_cache(4 * pack.learning.vocabulary)(self.batcher.viewer.describe)
        self._weighed: tuple[bytes, list[str]] = b"", []
        self._ranking: list[dict[int, WeightedEntailment]] = []

    @property
    def restorable(self) -> bool:
        """Whether stepping on from `state` would be the same as never having stopped."""
        return self.learner.online.restorable

    def step(
        self, lifted: LiftedWindow, materialisation: Materialisation, significance: float, drifted: bool
    ) -> Step:
        """Learns from the labels that this window brings, then forecasts from it."""
        batch = self.batcher.batch(lifted, materialisation, significance, drifted)
        if batch is None:
            return Step([], {}, self._scores(self._ranked()))
        forecasts = self.learner.step(batch)
        levels = np.searchsorted(self.learner.task.bounds, batch.values).tolist()
        observed = {
            entity: Observed(self._pack.target.levels[level], value)
            for entity, level, value in zip(batch.entities, levels, batch.values.tolist(), strict=True)
        }
        ranking = self._ranked()
        predictions = [
            prediction
            for horizon, weights in enumerate(ranking)
            for prediction in self._predictions(batch, forecasts, horizon, weights)
        ]
        return Step(predictions, observed, self._scores(ranking))

    def state(self) -> State:
        return self.learner.state() | {"columns": self.batcher.features.columns._asdict()}

    def restore(self, state: State) -> None:
        self.learner.restore(state)

    def adapt(self, state: State, before: Settings) -> None:
        adapt_learner(self.learner, self.batcher, state, before, self.settings)

    def _predictions(
        self, batch: Batch, forecasts: Forecasts, horizon: int, weights: dict[int, WeightedEntailment]
    ) -> Iterator[Prediction]:
        pack, local = self._pack, self.learner.local
        levels, size, horizon_s = pack.target.levels, pack.window.size, int(pack.target.horizons[horizon])
        start = batch.window * size
        time = to_datetime(start)
        warming_up = bool(self.learner.skill.windows[horizon] < pack.learning.warm_up)
        entailments = list(weights.values())
        held = forecasts.bags[:, list(weights)]
        ranks = np.argsort(~held, axis=1, kind="stable")[:, :REASONS].tolist()
        counts = held.sum(1).tolist()

        labels = forecasts.labels[horizon].tolist()
        probabilities = _shares(forecasts.probabilities[horizon])
        expected, intervals = forecasts.expected[horizon].tolist(), forecasts.intervals[horizon].tolist()
        places = forecasts.precedents[horizon]
        windows, outcomes = local.windows[horizon, places].tolist(), local.outcomes[horizon, places].tolist()
        consistencies = forecasts.consistencies[horizon].astype(float).round(3).tolist()
        for row, (entity, own) in enumerate(zip(batch.entities, places.tolist(), strict=True)):
            precedents = [
                Precedent(local.entities[horizon][place], to_datetime(window * size), value, levels[outcome])
                for place, window, value, outcome in zip(
                    own, windows[row], consistencies[row], outcomes[row], strict=True
                )
                if value > 0
            ]
            yield Prediction(
                id=record_id("prediction", self._stream, entity, start, horizon_s),
                stream=self._stream,
                entity=entity,
                window_start=time,
                horizon_s=horizon_s,
                label=levels[labels[row]],
                probabilities=dict(zip(levels, probabilities[row], strict=True)),
                expected=expected[row],
                interval=(intervals[row][0], intervals[row][1]),
                warming_up=warming_up,
                reasons=Reasons([entailments[rank] for rank in ranks[row][: counts[row]]], precedents),
            )

    def _ranked(self) -> list[dict[int, WeightedEntailment]]:
        """For each horizon, the vocabulary by column, weightiest first."""
        embedder = self.learner.embedder
        weighed = embedder.weights.tobytes(), embedder.vocabulary.terms()
        if weighed != self._weighed:
            self._weighed, texts = weighed, [self._describe(term) for term in weighed[1]]
            self._ranking = [
                {
                    column: WeightedEntailment(texts[column], round(float(weights[column]), 4))
                    for column in np.argsort(-weights[: len(texts)], kind="stable").tolist()
                }
                for weights in embedder.weights
            ]
        return self._ranking

    def _scores(self, ranking: list[dict[int, WeightedEntailment]]) -> list[HorizonScore]:
        skill, scores = self.learner.skill, []
        for horizon, horizon_s in enumerate(self._pack.target.horizons):
            total = float(skill.recent[horizon].sum())
            scores.append(
                HorizonScore(
                    horizon_s=int(horizon_s),
                    scored=int(skill.scored[horizon]),
                    macro_f1=round(macro_f1(skill.recent[horizon]), 4) if total else None,
                    persistence_macro_f1=round(macro_f1(skill.persistence[horizon]), 4) if total else None,
                    brier=round(float(skill.squared_error[horizon]) / total, 4) if total else None,
                    top_weights=list(ranking[horizon].values())[:TOP_WEIGHTS],
                )
            )
        return scores


def _shares(probabilities: Floats) -> list[list[float]]:
    """Rounded to four places so that each row still sums to 1."""
    units = np.diff((probabilities / probabilities.sum(1, keepdims=True)).cumsum(1).round(4), prepend=0)
    shares: list[list[float]] = units.round(4).tolist()
    return shares
