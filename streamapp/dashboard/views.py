"""Turns the store into the API's answers. Callers hold the store's lock."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence

from streamapp.dashboard import responses
from streamapp.dashboard.entities import Entities
from streamapp.dashboard.episodes import episodes_of
from streamapp.dashboard.history import StreamHistory
from streamapp.dashboard.store import DEAD_LETTERS, Store
from streamapp.dashboard.trust import judge
from streamapp.records import Cause
from streamapp.times import to_datetime, to_seconds

WORKER_SILENT_AFTER_S = 20
REFUSALS_PER_GROUP = 3


class UnknownError(LookupError):
    """A request names a stream, entity, episode or horizon that the dashboard does not hold."""


class Views:
    def __init__(self, store: Store, bounds: Sequence[float], label: Callable[[str], str]) -> None:
        pack, target = store.pack, store.pack.target
        self.store = store
        self._label = label
        self._simulated = pack.simulated
        self._domain = responses.DomainInfo(
            name=pack.name,
            timezone=pack.timezone,
            window_s=int(pack.window.size),
            kind=target.kind,
            measure=target.measure,
            unit=target.unit,
            levels=list(target.levels),
            bounds=list(bounds),
            horizons_s=sorted(map(int, target.horizons)),
        )

    def overview(self) -> responses.Overview:
        streams = [
            responses.StreamInfo(name, any(episode.is_open for episode in episodes_of(history)))
            for name, history in sorted(self.store.streams.items())
        ]
        return responses.Overview(
            domain=self._domain,
            simulated=self._simulated,
            connection=self.store.connection,
            streams=streams,
            skipped=self.store.skipped,
            last_skipped=self.store.last_skipped,
        )

    def state(self, stream: str) -> responses.StreamState:
        history = self._history(stream)
        scores, status, worker = history.scores, history.status, _worker(history)
        reporting = status if worker and worker.reporting else None
        stale = {*(scores.stale if scores else ()), *(reporting.stale if reporting else ())}
        sources = [
            responses.Source(name, name in stale, reporting.lag.get(name) if reporting else None)
            for name in self.store.pack.sources
        ]
        outdated = None
        if self.store.connection.state == "lost":
            outdated = "Kafka does not answer."
        elif not reporting:
            outdated = "No worker is reporting on this stream."
        horizons = sorted(scores.horizons, key=lambda score: score.horizon_s) if scores else []
        newest = next(iter(episodes_of(history)), None)
        return responses.StreamState(
            window_start=history.present,
            simulated=self._simulated or bool(status and status.simulated),
            episode=newest.summary() if newest else None,
            drift=newest.drifts[-1] if newest and newest.drifts else None,
            labels=self._labels(history, newest.entities) if newest else {},
            trust=judge(horizons, sources, outdated, _warming_up(history)),
            horizons=horizons,
            worker=worker,
            sources=sources,
            contradictions=scores.contradictions if scores else [],
        )

    def timeline(self, stream: str, horizon_s: int | None, windows: int) -> responses.Timeline:
        history, horizon = self._history(stream), self._horizon(horizon_s)
        last = to_seconds(history.present) if history.present else 0
        first = last - (windows - 1) * self._domain.window_s
        drifts = {to_seconds(drift.window_start): drift.id for drift in history.drifts.values()}
        points = [
            responses.TimelinePoint(
                to_datetime(start),
                window.significance,
                window.stale,
                drifts.get(start),
                *window.skill.get(horizon, (None, None)),
            )
            for start, window in sorted(history.windows.items())
            if first <= start <= last
        ]
        episodes = [episode.summary() for episode in episodes_of(history)]
        shown = [one for one in episodes if one.open or to_seconds(one.ended or one.last_drift) >= first]
        return responses.Timeline(points, shown)

    def episode(self, stream: str, episode_id: str, drift_id: str | None) -> responses.EpisodeDetail:
        history = self._history(stream)
        for episode in episodes_of(history):
            if episode.first.episode_id == episode_id:
                return episode.detail(drift_id, self._labels(history, episode.entities))
        raise UnknownError("There is no such episode in the recent history of this stream.")

    def entities(self, stream: str, search: str, sort: str, offset: int, limit: int) -> responses.EntityPage:
        return Entities(self._history(stream), self._domain, self._label).page(search, sort, offset, limit)

    def entity(self, stream: str, name: str, horizon_s: int | None) -> responses.EntityDetail:
        history = self._history(stream)
        if name not in history.entities:
            raise UnknownError(f"There is no such {self._domain.kind} in the recent history of this stream.")
        return Entities(history, self._domain, self._label).detail(name, self._horizon(horizon_s))

    def dead_letters(self) -> responses.DeadLetters:
        newest_first = sorted(self.store.refusals, key=lambda refusal: refusal.time)[::-1]
        grouped: dict[tuple[str, Cause], list[responses.Refusal]] = defaultdict(list)
        for refusal in newest_first:
            grouped[refusal.source, refusal.cause].append(refusal)
        groups = [
            responses.RefusalGroup(source, cause, len(refusals), refusals[:REFUSALS_PER_GROUP])
            for (source, cause), refusals in sorted(grouped.items())
        ]
        return responses.DeadLetters(len(newest_first), DEAD_LETTERS, groups)

    def _labels(self, history: StreamHistory, names: list[str]) -> dict[str, str]:
        return {name: self._label(name) for name in names if name in history.entities}

    def _history(self, stream: str) -> StreamHistory:
        if stream not in self.store.streams:
            raise UnknownError("The topics hold no recent record of this stream.")
        return self.store.streams[stream]

    def _horizon(self, horizon_s: int | None) -> int:
        horizons = self._domain.horizons_s
        if horizon_s not in (None, *horizons):
            raise UnknownError(f"horizon_s must be one of {', '.join(map(str, horizons))}.")
        return horizon_s or horizons[0]


def _warming_up(history: StreamHistory) -> bool:
    """Whether most forecasts at some horizon are. A few new entities say nothing about the rest."""
    balance: Counter[int] = Counter()
    for entity in history.entities.values():
        for horizon, prediction in entity.latest.items():
            balance[horizon] += 1 if prediction.warming_up else -1
    return any(excess > 0 for excess in balance.values())


def _worker(history: StreamHistory) -> responses.Worker | None:
    if not history.status:
        return None
    silent_s = max(0, round(time.time() - history.heard_at))
    return responses.Worker(history.status.worker, silent_s, silent_s < WORKER_SILENT_AFTER_S)
