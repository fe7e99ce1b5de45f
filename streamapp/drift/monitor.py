"""Turns detections into the drift and episode records of one stream."""

from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from streamapp.domains.domain import Domain
from streamapp.domains.pack import CALENDAR, DriftSettings
from streamapp.domains.resolved import Settings
from streamapp.drift.sudden.detector import Detection, Detector
from streamapp.drift.sudden.episodes import Episodes
from streamapp.drift.sudden.estimates import Move
from streamapp.drift.wording import readable_clash, summary
from streamapp.reasoning import Materialisation
from streamapp.records import Drift, Evidence, LearnerRecord, record_id
from streamapp.records.drift import MAX_ENTITIES
from streamapp.state import State
from streamapp.state.versions import StageFormat
from streamapp.times import to_datetime
from streamapp.windowing import LiftedWindow


class Verdict(NamedTuple):
    significance: float
    drifted: bool
    records: list[LearnerRecord]


class DriftMonitor:
    """Its state is the detector's. The open episode has been published, so it is a stage of its own."""

    format = StageFormat(
        "drift",
        version=2,
        depends_on=("ontology", "namespace", "sources", "groups", "trends", "calendar", "drift"),
        harmless=(
            *(f"drift.{name}" for name in DriftSettings.__struct_fields__ if name != "ignore"),
            *("sources.*.fields.*", "sources.*.files*", "sources.*.topic*"),
        ),
    )

    def __init__(self, domain: Domain, stream: str) -> None:
        self._domain, self._stream, self.settings = domain, stream, domain.settings
        self._pack, self._ontology = domain.pack, domain.ontology
        # The time of day changes all the time, and surprises nobody.
        ignored = [self._pack.individual(CALENDAR, CALENDAR), *map(self._pack.iri, self._pack.drift.ignore)]
        self._detector = Detector(domain.reasoner, self._pack.drift, ignored)
        self.episodes = Episodes(stream, self._pack.drift.calm)

    @property
    def episode_open(self) -> bool:
        return self.episodes.is_open

    def step(self, lifted: LiftedWindow, materialisation: Materialisation, stale: Collection[str]) -> Verdict:
        live = [source for source in self._pack.sources if source not in stale]
        detection = self._detector.update(materialisation, live)
        records: list[LearnerRecord]
        if detection.drifted:
            drift = self._record(lifted, detection)
            records = [drift, *self.episodes.drifted(drift, live)]
        else:
            records = [*self.episodes.calm(to_datetime(lifted.window_start), live)]
        return Verdict(round(detection.significance, 6), detection.drifted, records)

    def _record(self, lifted: LiftedWindow, detection: Detection) -> Drift:
        blame = Counter(move.fact.subject for move in detection.evidence)
        place = {subject: index for index, (subject, _) in enumerate(blame.most_common())}
        ranked = sorted(
            detection.evidence,
            key=lambda move: (place[move.fact.subject], move.fact not in detection.clashes),
        )
        kinds = {subject: lifted.individuals.get(subject, ("", ""))[0] for subject in place}
        entities = [subject for subject in place if kinds[subject] == self._pack.target.kind] or list(place)
        return Drift(
            id=record_id("drift", self._stream, lifted.window_start),
            stream=self._stream,
            window_start=to_datetime(lifted.window_start),
            episode_id=self.episodes.id_at(lifted.window_start),
            significance=round(detection.significance, 6),
            sudden=detection.sudden,
            disruptive=detection.disruptive,
            entities=[self._name(lifted, subject) for subject in entities[:MAX_ENTITIES]],
            summary=summary([move.fact for move in ranked if move.rising], detection.clashes, self._domain),
            evidence=[
                self._evidence(lifted, move, detection) for move in ranked[: self._pack.drift.max_evidence]
            ],
            evidence_total=len(ranked),
        )

    def _evidence(self, lifted: LiftedWindow, move: Move, detection: Detection) -> Evidence:
        clash = detection.clashes.get(move.fact)
        return Evidence(
            fact=move.fact,
            entity=self._name(lifted, move.fact.subject),
            text=self._ontology.describe(move.fact),
            change="new" if move.rising else "obsolete",
            before=round(move.before, 4),
            after=round(move.after, 4),
            clash=readable_clash(clash, self._ontology) if clash else None,
        )

    def _name(self, lifted: LiftedWindow, subject: str) -> str:
        known = lifted.individuals.get(subject)
        return known[1] if known else self._ontology.label(subject)

    def state(self) -> State:
        return self._detector.state()

    def restore(self, state: State) -> None:
        self._detector.restore(state)

    def adapt(self, state: State, before: Settings) -> None:
        self.restore(state)
        self._detector.excuse_redefinitions(self._pack.sources)
