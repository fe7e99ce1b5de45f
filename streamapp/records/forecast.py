"""What the learner publishes."""

from datetime import datetime
from typing import ClassVar

from msgspec import Struct

from streamapp.records.base import LearnerRecord
from streamapp.records.drift import Clash


class WeightedEntailment(Struct, gc=False):
    text: str
    weight: float


class Precedent(Struct, gc=False):
    """A past view that is consistent with the one forecast from, and the level that followed it."""

    entity: str
    window_start: datetime
    consistency: float
    outcome: str


class Effect(Struct, gc=False):
    """What one circumstance adds to the forecast, or takes from it, in the target's unit."""

    text: str
    effect: float


class Reasons(Struct, gc=False):
    entailments: list[WeightedEntailment]
    snapshots: list[Precedent]
    summary: str = ""
    effects: list[Effect] = []
    """They add up to `expected` less `usual`, or less the present value if `usual` is null."""


class Prediction(LearnerRecord, kw_only=True, gc=False):
    """One entity's level in the window at window_start + horizon_s."""

    topic: ClassVar[str] = "predictions"

    entity: str
    window_start: datetime
    horizon_s: int
    label: str
    probabilities: dict[str, float]
    expected: float
    interval: tuple[float, float]
    """The central 80% of the forecast, in the target's unit."""
    warming_up: bool
    reasons: Reasons
    name: str = ""
    """What people call the entity."""
    likeliest: str = ""
    """The most probable level. `label` may favour a rarer one."""
    usual: float | None = None
    """For this entity at the time that is forecast, in that situation. Null until it has been seen then."""
    situation: list[str] = []
    """At the time that is forecast, the most specific first."""

    def key(self) -> str:
        return f"{self.stream}/{self.entity}"


class Observed(Struct, omit_defaults=True, gc=False):
    """One entity in one window. What is not known of it is left out."""

    label: str
    value: float
    usual: float | None = None
    usual_range: tuple[float, float] | None = None
    """Where about 80% of its values lie at such a time."""
    departure: float | None = None
    """From the usual, in spreads. The ends of `usual_range` are 1.28 away."""
    situation: tuple[str, ...] = ()
    """The most specific that hold."""


class Correction(Struct):
    """Values of an earlier window, as late readings have changed them."""

    window_start: datetime
    observed: dict[str, Observed]


class KnownFact(Struct, kw_only=True):
    """A fact known ahead, in words. A run of them, such as a weather forecast by the hour, is one."""

    source: str
    text: str
    valid_from: datetime
    valid_until: datetime | None
    entities: list[str]
    """Those that it names. It is empty for a fact about the whole stream."""


class HorizonScore(Struct, kw_only=True):
    """Recent skill at one horizon. The scores are null until a label has arrived."""

    horizon_s: int
    scored: int
    macro_f1: float | None
    persistence_macro_f1: float | None
    brier: float | None
    top_weights: list[WeightedEntailment]
    coverage: float | None = None
    """The share of recent outcomes that lay within the 80% interval."""


class Scores(LearnerRecord, kw_only=True):
    """One per window, drifting or not: what happened, and how well it had been forecast."""

    topic: ClassVar[str] = "scores"

    window_start: datetime
    observed: dict[str, Observed]
    horizons: list[HorizonScore]
    significance: float
    stale: list[str]
    contradictions: list[Clash]
    """Why parts of this snapshot were set aside, if it was inconsistent by itself."""
    warming_up: bool | None = None
    """Whether most entities are still too new for drift to be seen in them. Null in release 0.1."""
    known_ahead: list[KnownFact] = []
    """Those in force and those to come, the nearest 50 of each, in time order."""
    corrections: list[Correction] = []
