"""The recent past of one stream, in bounded memory.

Whatever was written last wins, and the last window written is the present. So a stream that is rebuilt from
an earlier time is followed, and a stray record with a wrong time does harm only until the next window.
"""

import struct
from collections import OrderedDict
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, TypeVar

from streamapp.domains.pack import Pack
from streamapp.records import Drift, Episode, Prediction, Scores, Status
from streamapp.times import to_seconds

WINDOWS = 1008
ENTITY_WINDOWS = 256
EPISODE_RECORDS = 400

_OBSERVED = struct.Struct("<qHf")  # window, level, value
_FORECAST = struct.Struct("<qHfff")  # window forecast from, level, expected, low, high

Key = TypeVar("Key")
Item = TypeVar("Item")


def remember(items: OrderedDict[Key, Item], key: Key, item: Item, limit: int) -> Item:
    """Stores the item as the newest, and forgets the oldest once there are too many."""
    items[key] = item
    items.move_to_end(key)
    if len(items) > limit:
        items.popitem(last=False)
    return item


class Series:
    """The last rows of numbers, packed, as thousands of entities have several series each."""

    __slots__ = ("_layout", "_rows")

    def __init__(self, layout: struct.Struct) -> None:
        self._layout, self._rows = layout, bytearray()

    def append(self, *row: float) -> None:
        self._rows += self._layout.pack(*row)
        del self._rows[: -ENTITY_WINDOWS * self._layout.size]

    def last(self) -> tuple[Any, ...] | None:
        return self._layout.unpack(self._rows[-self._layout.size :]) if self._rows else None

    def between(self, first: int, last: int) -> list[tuple[Any, ...]]:
        """One row per window, in time order."""
        rows = {row[0]: row for row in self._layout.iter_unpack(self._rows) if first <= row[0] <= last}
        return sorted(rows.values())


@dataclass(slots=True)
class EntityHistory:
    observed: Series = field(default_factory=lambda: Series(_OBSERVED))
    forecasts: dict[int, Series] = field(default_factory=dict)
    latest: dict[int, Prediction] = field(default_factory=dict)
    """By horizon. Only these keep their probabilities and reasons."""


@dataclass(frozen=True, slots=True)
class WindowSummary:
    significance: float
    stale: list[str]
    skill: dict[int, tuple[float | None, float | None]]
    """By horizon, the macro-F1 of the forecasts and of persistence."""


class StreamHistory:
    def __init__(self, pack: Pack) -> None:
        self._levels = {level: index for index, level in enumerate(pack.target.levels)}
        self._max_entities = pack.limits.entities
        self.scores: Scores | None = None
        self.windows: OrderedDict[int, WindowSummary] = OrderedDict()
        self.drifts: OrderedDict[str, Drift] = OrderedDict()
        self.episodes: OrderedDict[tuple[str, str], Episode] = OrderedDict()
        self.entities: OrderedDict[str, EntityHistory] = OrderedDict()
        self.status: Status | None = None
        self.heard_at = 0.0
        """When the status was sent, by our own wall clock where we can tell."""

    @property
    def present(self) -> datetime | None:
        """The start of the last closed window."""
        return self.scores.window_start if self.scores else None

    def add_scores(self, scores: Scores) -> None:
        start = to_seconds(scores.window_start)
        for name, observed in scores.observed.items():
            self._entity(name).observed.append(start, self._levels[observed.label], observed.value)
        skill = {score.horizon_s: (score.macro_f1, score.persistence_macro_f1) for score in scores.horizons}
        remember(self.windows, start, WindowSummary(scores.significance, scores.stale, skill), WINDOWS)
        self.scores = scores

    def add_prediction(self, prediction: Prediction) -> None:
        entity, horizon = self._entity(prediction.entity), prediction.horizon_s
        if horizon not in entity.forecasts:
            entity.forecasts[horizon] = Series(_FORECAST)
        start, level = to_seconds(prediction.window_start), self._levels[prediction.label]
        entity.forecasts[horizon].append(start, level, prediction.expected, *prediction.interval)
        entity.latest[horizon] = prediction

    def add_drift(self, drift: Drift) -> None:
        remember(self.drifts, drift.id, drift, WINDOWS)

    def add_episode(self, episode: Episode) -> None:
        remember(self.episodes, (episode.episode_id, episode.phase), episode, EPISODE_RECORDS)

    def _entity(self, name: str) -> EntityHistory:
        return remember(self.entities, name, self.entities.get(name) or EntityHistory(), self._max_entities)
