"""The learner as the pipeline sees it: a reasoned snapshot in, forecasts with their reasons out."""

from bisect import bisect_left
from typing import NamedTuple

from streamapp.compiled import load_kernels
from streamapp.domains.domain import Domain
from streamapp.domains.resolved import Settings
from streamapp.errors import StreamappError
from streamapp.learning.adapting import adapt_learner
from streamapp.learning.embedding.batches import Batch, Batcher
from streamapp.learning.features.maker import FeatureMaker
from streamapp.learning.learner import Learner
from streamapp.learning.models import network
from streamapp.learning.predictions import PredictionWriter, Ranking
from streamapp.learning.scoring.skill import macro_f1
from streamapp.learning.task import Task
from streamapp.records import HorizonScore, Observed, Prediction
from streamapp.state import State
from streamapp.state.versions import StageFormat
from streamapp.usual import KnownAhead, Outlook, Outlooks

TOP_WEIGHTS = 10


class Step(NamedTuple):
    predictions: list[Prediction]
    observed: dict[str, Observed]
    horizons: list[HorizonScore]


def make_task(domain: Domain, features: FeatureMaker) -> Task:
    pack = domain.pack
    horizons = tuple(horizon // pack.window.size for horizon in pack.target.horizons)
    return Task(domain.bounds, horizons, features.columns, pack.target_span, domain.allowed_modules)


def check_learning(domain: Domain) -> None:
    """Raises now the StreamappError that a mistake in [learning] would raise at the first snapshot."""
    Forecaster(domain, domain.pack.name, Outlooks(domain, KnownAhead(domain.pack)))


class Forecaster:
    """One stream's forecasts. Its output is a function of the snapshots so far."""

    format = StageFormat(
        "models",
        version=3,
        depends_on=("ontology", "target", "measures", "learning", "usual", "network"),
        harmless=(
            *("target.unit", "usual.*"),
            *(f"learning.{name}" for name in ("margin", "weighting", "kappa", "samples", "nearest", "refit")),
            *(f"learning.{name}" for name in ("local_share", "decision", "warm_up", "seed", "weekend")),
        ),
        relearned=("target.levels", "target.bounds"),
        incompatible=("target.kind", "target.measure", "target.definition.*"),
    )

    def __init__(self, domain: Domain, stream: str, outlooks: Outlooks) -> None:
        pack, reasoner = domain.pack, domain.reasoner
        self._pack, self._stream = pack, stream
        self.settings = domain.settings | {"network": {"hidden_units": network.HIDDEN}}
        self.batcher = Batcher(pack, reasoner, outlooks.known_ahead)
        task = make_task(domain, self.batcher.features)
        try:
            self.learner = Learner(task, pack.learning, reasoner)
        except StreamappError as error:
            raise StreamappError(f"{pack.path}: learning.model: {error}") from None
        self._writer = PredictionWriter(domain, stream, self.learner, self.batcher.viewer, outlooks)
        load_kernels()

    @property
    def restorable(self) -> bool:
        """Whether stepping on from `state` would be the same as never having stopped."""
        return self.learner.online.restorable

    def step(self, batch: Batch | None, outlook: Outlook | None) -> Step:
        """Learns from the labels that this window brings, then forecasts from it."""
        if batch is None or outlook is None:
            return Step([], {}, self._scores(self._writer.ranking()))
        forecasts = self.learner.step(batch, lambda: self._writer.nameable(batch.entities))
        names, bounds = (
            self._pack.target.levels,
            self.learner.task.bounds,
        )
        observed = {
            entity: Observed(names[bisect_left(bounds, value)], value)
            for entity, value in zip(batch.entities, batch.values.tolist(), strict=True)
        }
        ranking = self._writer.ranking()
        predictions = self._writer.write(batch, outlook, forecasts, ranking)
        return Step(predictions, observed, self._scores(ranking))

    def state(self) -> State:
        return self.learner.state() | {
            "columns": self.batcher.features.columns._asdict(),
            "steps_of": self.learner.embedder.steps,
        }

    def restore(self, state: State) -> None:
        self.learner.restore(state)

    def adapt(self, state: State, before: Settings) -> None:
        adapt_learner(self.learner, self.batcher, state, before, self.settings)

    def _scores(self, ranking: Ranking) -> list[HorizonScore]:
        skill, scores = self.learner.skill, []
        for horizon, horizon_s in enumerate(self._pack.target.horizons):
            total = sum(skill.recent[horizon].ravel().tolist())
            scores.append(
                HorizonScore(
                    horizon_s=int(horizon_s),
                    scored=int(skill.scored[horizon]),
                    macro_f1=round(macro_f1(skill.recent[horizon]), 4) if total else None,
                    persistence_macro_f1=round(macro_f1(skill.persistence[horizon]), 4) if total else None,
                    brier=round(float(skill.squared_error[horizon]) / total, 4) if total else None,
                    coverage=skill.coverage(horizon),
                    top_weights=ranking.entailments[horizon][:TOP_WEIGHTS],
                )
            )
        return scores
