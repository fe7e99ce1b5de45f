"""What the JSON API answers. A `level` is an index into the domain's `levels`."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from streamapp.records import Cause, Clash, Drift, Evidence, HorizonScore, Prediction


class Connection(Struct, frozen=True):
    """The dashboard's own link to Kafka. It is `loading` while it reads the topics' recent past."""

    state: Literal["connecting", "loading", "live", "lost"]
    problem: str | None = None
    missing_topics: list[str] = []


class DomainInfo(Struct, kw_only=True):
    """What is forecast. `bounds` holds the largest value of each level but the last."""

    name: str
    timezone: str
    window_s: int
    kind: str
    measure: str
    unit: str
    levels: list[str]
    bounds: list[float]
    horizons_s: list[int]


class StreamInfo(Struct):
    name: str
    episode_open: bool


class Overview(Struct, kw_only=True):
    """`skipped` counts messages on the output topics that were not records of this domain."""

    domain: DomainInfo
    simulated: bool
    connection: Connection
    streams: list[StreamInfo]
    skipped: int
    last_skipped: str | None


class Trust(Struct):
    """Whether the forecasts beat persistence, and what else should temper faith in them."""

    verdict: Literal["good", "mixed", "poor", "unknown", "outdated"]
    text: str
    cautions: list[str]


class Source(Struct):
    """`lag` is in unread messages, and null unless a worker is reporting."""

    name: str
    stale: bool
    lag: int | None


class Worker(Struct):
    """The worker that last reported on a stream."""

    name: str
    silent_s: int
    reporting: bool


class EpisodeSummary(Struct, kw_only=True):
    """`summary` is that of its first window, and `ended` the window of its all-clear."""

    id: str
    open: bool
    started: datetime
    last_drift: datetime
    ended: datetime | None
    windows: int
    peak_significance: float
    entities: list[str]
    summary: str


class StreamState(Struct, kw_only=True):
    """A stream as of its last closed window. `episode` and `drift` are the most recent ones.
    `labels` has those of the episode's entities that are forecast, by name."""

    window_start: datetime | None
    simulated: bool
    episode: EpisodeSummary | None
    drift: Drift | None
    labels: dict[str, str]
    trust: Trust
    horizons: list[HorizonScore]
    worker: Worker | None
    sources: list[Source]
    contradictions: list[Clash]


class TimelinePoint(Struct):
    """One window. `drift` is the id of its drift event, and the scores are of the horizon asked for."""

    window_start: datetime
    significance: float
    stale: list[str]
    drift: str | None
    macro_f1: float | None
    persistence_macro_f1: float | None


class Timeline(Struct):
    """Windows from the oldest, episodes from the newest."""

    windows: list[TimelinePoint]
    episodes: list[EpisodeSummary]


class DriftingWindow(Struct):
    id: str
    window_start: datetime
    significance: float


class EpisodeDetail(Struct):
    """`drift` is the window asked for, or the strongest. It is null once the episode's drift events have
    been forgotten, and `evidence` is then that of the episode's own record."""

    episode: EpisodeSummary
    windows: list[DriftingWindow]
    drift: Drift | None
    evidence: list[Evidence]
    labels: dict[str, str]


class Reading(Struct):
    window_start: datetime
    level: int
    value: float


class ForecastCell(Struct):
    """`window_start` is of the window that is forecast."""

    window_start: datetime
    level: int
    probability: float
    warming_up: bool


class EntityRow(Struct, kw_only=True):
    """`forecasts` has one place per horizon. An entity is `current` if the last window observed it."""

    name: str
    label: str
    current: bool
    drifting: bool
    observed: Reading | None
    forecasts: list[ForecastCell | None]


class EntityPage(Struct):
    total: int
    matching: int
    offset: int
    rows: list[EntityRow]


class PastForecast(Struct):
    """`window_start` is of the window that is forecast; `low` to `high` is the central 80%."""

    window_start: datetime
    level: int
    expected: float
    low: float
    high: float


class EntityDetail(Struct):
    """One entity at one horizon: what was forecast, what happened, and the last forecast in full."""

    entity: EntityRow
    observed: list[Reading]
    forecasts: list[PastForecast]
    latest: Prediction | None


class Refusal(Struct, kw_only=True):
    """A dead letter, with the start of its payload."""

    time: datetime
    stream: str
    source: str
    cause: Cause
    reason: str
    origin: str
    excerpt: str


class RefusalGroup(Struct):
    """Dead letters of one source and cause, with the newest few."""

    source: str
    cause: Cause
    count: int
    latest: list[Refusal]


class DeadLetters(Struct):
    """The newest dead letters of all streams, up to `limit` of them."""

    count: int
    limit: int
    groups: list[RefusalGroup]


class Problem(Struct):
    detail: str
