"""Groups drifting windows, so that a person gets one alert and one all-clear."""

from collections.abc import Callable, Collection
from datetime import datetime

import msgspec
from msgspec.structs import replace

from streamapp.domains.resolved import Settings
from streamapp.drift.wording import listing
from streamapp.records import Drift, Episode, record_id
from streamapp.records.drift import MAX_ENTITIES
from streamapp.state import State
from streamapp.state.versions import StageFormat

# A source that stays away this many times the calm is gone, and no longer holds an episode open.
OUTAGE_CALMS = 24


class Episodes:
    """An episode starts with a drifting window, grows with each further one, and ends after a calm."""

    format = StageFormat("episodes", version=1, depends_on=())

    def __init__(self, stream: str, calm: int, name: Callable[[str], str] = str) -> None:
        """`name` gives what people call an entity."""
        self._name = name
        self.settings: Settings = {}
        self._stream, self._calm = stream, calm
        self._open: Episode | None = None
        self._sources: list[str] = []
        self._calm_windows = self._blind_windows = 0

    @property
    def is_open(self) -> bool:
        return self._open is not None

    def id_at(self, window_start: int) -> str:
        """The episode that drift in this window would belong to."""
        return self._open.episode_id if self._open else record_id("episode", self._stream, window_start)

    def drifted(self, drift: Drift, live_sources: Collection[str]) -> list[Episode]:
        self._calm_windows = self._blind_windows = 0
        self._sources = sorted(live_sources)
        if episode := self._open:
            if drift.significance > episode.peak_significance:
                episode = replace(episode, peak_significance=drift.significance, evidence=drift.evidence)
            entities = list(dict.fromkeys(episode.entities + drift.entities))[:MAX_ENTITIES]
            self._open = replace(
                episode, last_drift=drift.window_start, windows=episode.windows + 1, entities=entities
            )
            return []
        self._open = Episode(
            id=record_id(drift.episode_id, "start"),
            stream=self._stream,
            episode_id=drift.episode_id,
            phase="start",
            window_start=drift.window_start,
            started=drift.window_start,
            last_drift=drift.window_start,
            windows=1,
            peak_significance=drift.significance,
            entities=drift.entities,
            summary=drift.summary,
            evidence=drift.evidence,
        )
        return [self._open]

    def calm(self, window_start: datetime, live_sources: Collection[str]) -> list[Episode]:
        """A window without drift. It is no sign of recovery while a source that saw the drift is stale."""
        if not (episode := self._open):
            return []
        if not set(self._sources) <= set(live_sources) and self._blind_windows < OUTAGE_CALMS * self._calm:
            self._blind_windows += 1
            return []
        self._calm_windows += 1
        if self._calm_windows < self._calm:
            return []
        self._open = None
        touched = listing([*map(self._name, episode.entities)])
        summary = f"No further drift in {self._calm} windows. The episode touched {touched}."
        ended = record_id(episode.episode_id, "end")
        return [replace(episode, id=ended, phase="end", window_start=window_start, summary=summary)]

    def state(self) -> State:
        return {
            "open": self._open and self._open.to_json(),
            "sources": self._sources,
            "calm_windows": self._calm_windows,
            "blind_windows": self._blind_windows,
        }

    def restore(self, state: State) -> None:
        self._open = state["open"] and msgspec.json.decode(state["open"], type=Episode)
        self._sources = state["sources"]
        self._calm_windows, self._blind_windows = state["calm_windows"], state["blind_windows"]

    def adapt(self, state: State, before: Settings) -> None:
        self.restore(state)
