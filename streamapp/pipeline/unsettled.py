"""The latest windows of a stream, for as long as late readings may still amend them."""

import logging
from datetime import datetime
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from streamapp.domains import Pack
from streamapp.records import Prediction, Shift, Snapshot, record_id
from streamapp.times import to_iso, to_seconds
from streamapp.windowing.amending import amended

UNSETTLED = "unsettled"
"""The name under which these windows are saved, beside the stages."""

log = logging.getLogger(__name__)


class Mark(NamedTuple):
    """A pipeline's stages, as they were after a window."""

    last_window: float
    stages: bytes


class Unsettled:
    """To amend a window, a pipeline goes back to a mark before it, and learns again from the snapshots since.

    So it ends up exactly as if every reading had been punctual. A mark is taken once per `accept_late`.
    """

    def __init__(self, pack: Pack, stream: str) -> None:
        self._pack, self._stream = pack, stream
        self.marks: list[Mark] = []
        self._snapshots: dict[int, Snapshot] = {}
        self._told: list[Shift] = []

    def needs_mark(self, last_window: float) -> bool:
        patience = self._pack.window.accept_late
        return bool(patience) and (not self.marks or last_window - self.marks[-1].last_window >= patience)

    def add(self, snapshot: Snapshot) -> None:
        if not self.marks:
            return
        now = to_seconds(snapshot.window_start)
        self._snapshots[now] = replace(snapshot, amendments=[])
        while len(self.marks) > 1 and self.marks[1].last_window + self._pack.window.accept_late <= now:
            del self.marks[0]
        settled = self.marks[0].last_window
        self._snapshots = {start: own for start, own in self._snapshots.items() if start > settled}

    def amend(self, snapshot: Snapshot) -> tuple[Mark, list[Snapshot], set[tuple[datetime, str]]] | None:
        """Takes in a snapshot's amendments. Returns where to go back to, and what to learn from there.

        Last come the windows and entities that are new, and are still the latest word of those entities.
        """
        source, first, arrived = self._pack.target_source_name, None, {}
        for amendment in snapshot.amendments if self.marks else ():
            start = to_seconds(amendment.window_start)
            if start <= self.marks[0].last_window:
                log.warning("Stream %s cannot go back to amend the window of %s", self._stream, to_iso(start))
                continue
            before, first = self._snapshots.get(start), start if first is None else first
            self._insert(start, amended(self._pack, self._stream, before, amendment))
            known = before.observations.get(source, {}) if before else {}
            arrived[amendment.window_start] = amendment.observations.get(source, {}).keys() - known.keys()
        if first is None:
            return None
        self.marks = [mark for mark in self.marks if mark.last_window < first]
        since = self.since(self.marks[-1])
        latest = {
            key: one.window_start for one in (*since, snapshot) for key in one.observations.get(source, ())
        }
        news = {(start, key) for start, keys in arrived.items() for key in keys if latest.get(key) == start}
        return self.marks[-1], since, news

    def since(self, mark: Mark) -> list[Snapshot]:
        return [self._snapshots[start] for start in sorted(self._snapshots) if start > mark.last_window]

    def untold(self, shifts: list[Shift], now: datetime) -> list[Shift]:
        """Less those that were published before their windows were amended, or that come up again now."""
        if not self.marks:
            return shifts
        oldest = to_seconds(now) - 3 * self._pack.window.accept_late
        told = [shift for shift in self._told if to_seconds(shift.window_start) >= oldest]
        new = [
            shift
            if shift.window_start == now
            else replace(shift, id=record_id(shift.id, to_seconds(now)), window_start=now)
            for shift in shifts
            if not any(_same_change(shift, earlier) for earlier in told)
        ]
        self._told = told + new
        return new

    def told_state(self) -> bytes:
        return msgspec.json.encode(self._told)

    def restore_told(self, state: bytes) -> None:
        self._told = msgspec.json.decode(state, type=list[Shift])

    def _insert(self, start: int, snapshot: Snapshot) -> None:
        """A window that had no snapshot takes over the announcements that would have been its own."""
        if start not in self._snapshots and (later := [other for other in self._snapshots if other > start]):
            following, end = self._snapshots[min(later)], start + snapshot.window_s
            snapshot.announcements = [one for one in following.announcements if to_seconds(one.time) < end]
            following.announcements = [one for one in following.announcements if to_seconds(one.time) >= end]
        self._snapshots[start] = snapshot


def still_ahead(prediction: Prediction, now: datetime) -> bool:
    return to_seconds(prediction.window_start) + prediction.horizon_s > to_seconds(now)


def _same_change(one: Shift, other: Shift) -> bool:
    return (one.kind, one.since) == (other.kind, other.since) and (
        "stream" == one.scope == other.scope or not set(one.entities).isdisjoint(other.entities)
    )
