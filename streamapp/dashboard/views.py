"""Turns the store into the API's answers. Callers hold the store's lock."""

from collections import Counter, OrderedDict
from collections.abc import Callable, Sequence

from streamapp.dashboard import responses
from streamapp.dashboard.entities import Entities, Orders
from streamapp.dashboard.episodes import episodes_of
from streamapp.dashboard.health import Health
from streamapp.dashboard.heatmap import heat_map
from streamapp.dashboard.history import StreamHistory
from streamapp.dashboard.present import coming_holidays, present_of
from streamapp.dashboard.shifts import LISTED_FOR_S, NEWS_FOR_S, shifts_of
from streamapp.dashboard.store import Store
from streamapp.dashboard.trust import judge
from streamapp.times import to_datetime, to_seconds

WORKER_SILENT_AFTER_S = 20


class UnknownError(LookupError):
    """A request names a stream, entity, episode, shift or horizon that the dashboard does not hold."""


class Views:
    def __init__(self, store: Store, bounds: Sequence[float], label: Callable[[str], str]) -> None:
        pack, target = store.pack, store.pack.target
        self.store = store
        self._label = label
        self._orders: Orders = OrderedDict()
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
        history, pack = self._history(stream), self.store.pack
        scores, health = history.scores, Health(pack, history, self.store.connection, WORKER_SILENT_AFTER_S)
        horizons = sorted(scores.horizons, key=lambda score: score.horizon_s) if scores else []
        newest = next(iter(episodes_of(history)), None)
        worst, present = newest.worst if newest else None, present_of(history, pack, self._domain.bounds)
        named = [*present.unusual, *(newest.entities if newest else ()), *(worst.entities if worst else ())]
        named += [name for source in health.sources for name in source.odd_clocks]
        return responses.StreamState(
            window_start=history.present,
            simulated=self._simulated or bool(history.status and history.status.simulated),
            episode=newest.summary() if newest else None,
            drift=newest.drifts[-1] if newest and newest.drifts else None,
            labels=self._entities(stream).labels(named),
            trust=judge(horizons, health.sources, health.outdated, _warming_up(history)),
            horizons=horizons,
            worker=health.worker,
            sources=health.sources,
            contradictions=scores.contradictions if scores else [],
            worst=worst,
            present=present,
            outage=health.outage,
            shifts=shifts_of(history, NEWS_FOR_S),
            known_ahead=scores.known_ahead if scores else [],
            holidays=coming_holidays(pack, history.present) if history.present else [],
        )

    def timeline(self, stream: str, horizon_s: int | None, windows: int) -> responses.Timeline:
        history, horizon = self._history(stream), self._horizon(horizon_s)
        span = self._span(history, windows)
        first, last = span[0], span[-1]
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
        shifts = shifts_of(history, max(windows * self._domain.window_s, LISTED_FOR_S))
        return responses.Timeline(points, shown, shifts)

    def heat_map(
        self, stream: str, windows: int, search: str, shading: responses.Shading | None, limit: int
    ) -> responses.HeatMap:
        history, entities = self._history(stream), self._entities(stream)
        span = self._span(history, windows)
        first = min((start for start in history.windows if start in span), default=span[-1])
        shown = range(first, span.stop, span.step)
        return heat_map(history, entities.named(search), entities.label, shown, shading, limit)

    def episode(self, stream: str, episode_id: str, drift_id: str | None) -> responses.EpisodeDetail:
        for episode in episodes_of(self._history(stream)):
            if episode.first.episode_id == episode_id:
                named = [*episode.entities, *(name for drift in episode.drifts for name in drift.entities)]
                return episode.detail(drift_id, self._entities(stream).labels(named))
        raise UnknownError("There is no such episode in the recent history of this stream.")

    def shift(self, stream: str, shift_id: str) -> responses.ShiftDetail:
        if not (shift := self._history(stream).shifts.get(shift_id)):
            raise UnknownError("There is no such shift in the recent history of this stream.")
        return responses.ShiftDetail(shift, self._entities(stream).labels(shift.entities))

    def entities(
        self, stream: str, search: str, sort: str, offset: int, limit: int, order: str = ""
    ) -> responses.EntityPage:
        return self._entities(stream).page(search, sort, offset, limit, order, self._orders)

    def entity(self, stream: str, name: str, horizon_s: int | None) -> responses.EntityDetail:
        if name not in self._history(stream).entities:
            raise UnknownError(f"There is no such {self._domain.kind} in the recent history of this stream.")
        return self._entities(stream).detail(name, self._horizon(horizon_s))

    def dead_letters(self) -> responses.DeadLetters:
        return self.store.refusals.answer()

    def _entities(self, stream: str) -> Entities:
        return Entities(self._history(stream), self._domain, self._label)

    def _span(self, history: StreamHistory, windows: int) -> range:
        """The starts of so many windows, up to the present."""
        last, size = to_seconds(history.present) if history.present else 0, self._domain.window_s
        return range(last - (windows - 1) * size, last + 1, size)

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
        for horizon, forecast in entity.latest.items():
            balance[horizon] += 1 if forecast.record.warming_up else -1
    return any(excess > 0 for excess in balance.values())
