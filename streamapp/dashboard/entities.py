"""The table of entities by horizon, and one entity's forecasts against what happened."""

import functools
import re
from collections.abc import Callable
from datetime import timedelta

from streamapp.dashboard.episodes import episodes_of
from streamapp.dashboard.history import ENTITY_WINDOWS, StreamHistory
from streamapp.dashboard.responses import (
    DomainInfo,
    EntityDetail,
    EntityPage,
    EntityRow,
    ForecastCell,
    PastForecast,
    Reading,
)
from streamapp.records import Prediction
from streamapp.times import to_datetime, to_seconds

SORTS = r"^(attention|name|now|\d{1,9})$"


class Entities:
    """A view of one stream, made for one request."""

    def __init__(self, history: StreamHistory, domain: DomainInfo, label: Callable[[str], str]) -> None:
        self._history, self._domain, self._label = history, domain, label
        self._current = history.scores.observed if history.scores else {}
        self._drifting = {
            name for episode in episodes_of(history) if episode.is_open for name in episode.entities
        }

    def page(self, search: str, sort: str, offset: int, limit: int) -> EntityPage:
        words = search.casefold().split()
        names = [
            name
            for name in self._history.entities
            if all(word in f"{name} {self._label(name)}".casefold() for word in words)
        ]
        names.sort(key=lambda name: natural(self._label(name)))
        if sort != "name":
            names.sort(key=lambda name: (name in self._current, *self._severity(name, sort)), reverse=True)
        if offset >= len(names):
            offset = max(0, len(names) - 1) // limit * limit
        rows = [self._row(name) for name in names[offset : offset + limit]]
        return EntityPage(len(self._history.entities), len(names), offset, rows)

    def detail(self, name: str, horizon_s: int) -> EntityDetail:
        entity = self._history.entities[name]
        last = to_seconds(self._history.present) if self._history.present else 0
        span = last - ENTITY_WINDOWS * self._domain.window_s, last
        forecasts = entity.forecasts[horizon_s].between(*span) if horizon_s in entity.forecasts else []
        return EntityDetail(
            self._row(name),
            [_reading(*row) for row in entity.observed.between(*span)],
            [
                PastForecast(to_datetime(start + horizon_s), level, *map(_tidy, values))
                for start, level, *values in forecasts
            ],
            entity.latest.get(horizon_s),
        )

    def _row(self, name: str) -> EntityRow:
        entity = self._history.entities[name]
        last = entity.observed.last()
        return EntityRow(
            name=name,
            label=self._label(name),
            current=name in self._current,
            drifting=name in self._drifting,
            observed=_reading(*last) if last else None,
            forecasts=[self._cell(entity.latest.get(horizon)) for horizon in self._domain.horizons_s],
        )

    def _cell(self, prediction: Prediction | None) -> ForecastCell | None:
        if prediction is None:
            return None
        return ForecastCell(
            prediction.window_start + timedelta(seconds=prediction.horizon_s),
            self._domain.levels.index(prediction.label),
            prediction.probabilities.get(prediction.label, 0.0),
            prediction.warming_up,
        )

    def _severity(self, name: str, sort: str) -> tuple[float, ...]:
        entity = self._history.entities[name]
        _, level, value = entity.observed.last() or (0, -1, 0.0)
        ahead = {horizon: self._domain.levels.index(one.label) for horizon, one in entity.latest.items()}
        if sort == "now":
            return level, value
        if sort.isdigit():
            return ahead.get(int(sort), -1), level, value
        levels = [level, *(ahead[horizon] for horizon, one in entity.latest.items() if not one.warming_up)]
        return max(levels), name in self._drifting, sum(levels), level, value


@functools.lru_cache(maxsize=20_000)
def natural(name: str) -> list[tuple[str, int, str]]:
    """A key that orders names as people do.

    >>> sorted(["46a", "145", "C1", "7"], key=natural)
    ['7', '46a', '145', 'C1']
    """
    return [(text, len(digits), digits) for text, digits in re.findall(r"(\D*)(\d*)", name.casefold())]


def _reading(start: int, level: int, value: float) -> Reading:
    return Reading(to_datetime(start), level, _tidy(value))


def _tidy(value: float) -> float:
    """Without the digits that packing into 32 bits made up."""
    return float(f"{value:.6g}")
