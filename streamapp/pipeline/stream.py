"""Everything after windowing, for one stream."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from threadpoolctl import ThreadpoolController

from streamapp.domains.domain import Domain
from streamapp.drift import DriftMonitor, readable_clash
from streamapp.errors import StreamappError
from streamapp.facts import Type
from streamapp.learning import Forecaster
from streamapp.records import Record, Scores, Snapshot, record_id
from streamapp.state import State
from streamapp.times import to_iso, to_seconds
from streamapp.windowing import Lifter

MAX_CONTRADICTIONS = 20


class Pipeline:
    """Reasons, detects drift, learns and forecasts. Its records are a function of the snapshots alone."""

    def __init__(self, domain: Domain, stream: str) -> None:
        self._domain, self._stream = domain, stream
        self._lifter = Lifter(domain.pack)
        self._monitor = DriftMonitor(domain, stream)
        self._forecaster = Forecaster(domain, stream)
        self._threads = ThreadpoolController()
        self._last_start: int | None = None
        self.entailed: Counter[str] = Counter()
        """How often each class was entailed, since this object was made."""
        self.seconds = dict.fromkeys(("lift", "reason", "drift", "learn"), 0.0)
        """Time spent per stage, for metrics only."""

    @property
    def episode_open(self) -> bool:
        return self._monitor.episode_open

    @property
    def restorable(self) -> bool:
        """Whether state() would restore exactly. With a plug-in model, that is so only at a refit."""
        return self._forecaster.restorable

    def process(self, snapshot: Snapshot) -> list[Record]:
        start = to_seconds(snapshot.window_start)
        if self._last_start is not None and start <= self._last_start:
            raise StreamappError(
                f"the snapshot of {to_iso(start)} is not after that of {to_iso(self._last_start)}"
            )
        self._last_start = start
        with self._timed("lift"):
            lifted = self._lifter.lift(snapshot)
        with self._timed("reason"):
            materialisation = self._domain.reasoner.materialise(lifted.assertions)
            self.entailed.update(fact.cls for fact in materialisation.entailments if isinstance(fact, Type))
        with self._timed("drift"):
            verdict = self._monitor.step(lifted, materialisation, snapshot.stale)
        # More threads are far slower on matrices this small, and would change the last bits of sums.
        with self._timed("learn"), self._threads.limit(limits=1):
            step = self._forecaster.step(lifted, materialisation, verdict.significance, verdict.drifted)
        scores = Scores(
            id=record_id("scores", self._stream, start),
            stream=self._stream,
            window_start=snapshot.window_start,
            observed=step.observed,
            horizons=step.horizons,
            significance=verdict.significance,
            stale=snapshot.stale,
            contradictions=[
                readable_clash(explanation, self._domain.ontology)
                for explanation in materialisation.contradictions[:MAX_CONTRADICTIONS]
            ],
        )
        return [*verdict.records, *step.predictions, scores]

    def state(self) -> State:
        return {
            "last_start": self._last_start,
            "lifter": self._lifter.state(),
            "drift": self._monitor.state(),
            "forecaster": self._forecaster.state(),
        }

    def restore(self, state: State) -> None:
        self._last_start = state["last_start"]
        self._lifter.restore(state["lifter"])
        self._monitor.restore(state["drift"])
        self._forecaster.restore(state["forecaster"])

    @contextmanager
    def _timed(self, stage: str) -> Iterator[None]:
        began = time.perf_counter()
        yield
        self.seconds[stage] += time.perf_counter() - began
