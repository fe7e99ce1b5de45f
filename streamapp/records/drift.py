"""What drift detection publishes."""

from datetime import datetime
from typing import ClassVar, Literal

from msgspec import Struct

from streamapp.facts import Entailment
from streamapp.records.base import LearnerRecord

MAX_ENTITIES = 100
"""That one drift event or episode names."""


class Clash(Struct):
    """A minimal set of axioms and assertions that cannot all hold, in readable form."""

    axioms: list[str]
    assertions: list[str]


class Evidence(Struct, kw_only=True):
    """An entailment that came or went against what was expected, with its likelihood before and after."""

    fact: Entailment
    entity: str
    text: str
    change: Literal["new", "obsolete"]
    before: float
    after: float
    clash: Clash | None = None


class Drift(LearnerRecord, kw_only=True):
    """One drifting window."""

    topic: ClassVar[str] = "drift"

    window_start: datetime
    episode_id: str
    significance: float
    sudden: bool
    disruptive: bool
    entities: list[str]
    summary: str
    evidence: list[Evidence]
    """The strongest first, and capped."""
    evidence_total: int


class Episode(LearnerRecord, kw_only=True):
    """The alert for a run of drifting windows, or its all-clear."""

    topic: ClassVar[str] = "episodes"

    episode_id: str
    phase: Literal["start", "end"]
    window_start: datetime
    started: datetime
    last_drift: datetime
    windows: int
    peak_significance: float
    entities: list[str]
    summary: str
    evidence: list[Evidence]
