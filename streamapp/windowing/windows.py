"""The event-time windows of one stream, across all its sources."""

import math
from collections.abc import Collection, Mapping, Sequence

import msgspec

from streamapp.domains import Pack
from streamapp.facts import Fact
from streamapp.records import Snapshot, record_id
from streamapp.state import State
from streamapp.times import to_datetime, to_iso
from streamapp.windowing.announcements import Announcements, announcement
from streamapp.windowing.bucket import Bucket, key_of
from streamapp.windowing.carrying import Carried
from streamapp.windowing.clock import SourceClock
from streamapp.windowing.holidays import holidays_ahead
from streamapp.windowing.readings import Reading, ReadingType, RefusalError

# Long enough for what a producer sent to several topics at once to have arrived on all of them.
SPARSE_WAIT_S = 5


class StreamWindows:
    """A window closes when every source's watermark has passed its end. An empty one gives no snapshot."""

    def __init__(self, pack: Pack, stream: str, types: Mapping[str, ReadingType], ordered: bool) -> None:
        self._ordered, self._announcements = ordered, Announcements(pack)
        self._pack, self._stream, self._types = pack, stream, types
        self._size = int(pack.window.size)
        self._clocks = {source: SourceClock(self._size, int(pack.window.lateness)) for source in types}
        self._carried = {source: Carried() for source in types}
        self._open: dict[int, dict[str, Bucket]] = {}
        self._held = 0
        self.closed_until = -math.inf
        # Wall-clock times, set by tick() and cleared by a message. They start again after a restart.
        self._waiting_since: dict[str, float] = {}
        self._quiet_since: float | None = None

    def add(self, source: str, time: float, readings: list[Reading], facts: Sequence[Fact] = ()) -> None:
        """Take readings that share a time: all of them or, with a RefusalError, none."""
        start = int(time // self._size) * self._size
        clock, limits = self._clocks[source], self._pack.limits
        self._restart_idle_time(source)
        if self._types[source].source.known_ahead:
            self._announcements.add(
                [announcement(source, self._types[source], time, one) for one in readings]
            )
            clock.observe(time)
            return
        # Judged by the source's own watermark, lateness does not depend on how topics interleave.
        passed = max(clock.watermark, self.closed_until)
        if start + self._size <= passed:
            raise RefusalError(
                "late", f"its window ended at {to_iso(start + self._size)}, behind the watermark"
            )
        clock.observe(time)
        if self._held + len(readings) + len(facts) > limits.open_readings:
            raise RefusalError("limit", f"open windows hold limits.open_readings, {limits.open_readings}")
        bucket = self._open.get(start, {}).get(source)
        keys = bucket.keys if bucket is not None else set()
        crowded = len(keys) + len(readings) > limits.entities
        if crowded and len(keys) + len(set(map(key_of, readings)) - keys) > limits.entities:
            raise RefusalError("limit", f"the window holds limits.entities, {limits.entities}")
        if bucket is None:
            bucket = self._open.setdefault(start, {})[source] = Bucket(self._types[source])
        self._held -= len(bucket)
        bucket.add(time, readings)
        bucket.facts.update(facts)
        self._held += len(bucket)

    def declare_watermark(self, source: str, time: float) -> None:
        self._restart_idle_time(source)
        self._clocks[source].declare_watermark(time)

    def close_complete(self) -> list[Snapshot]:
        return self._close(min([clock.watermark for clock in self._waited_for().values()]))

    def tick(self, now: float, caught_up: Collection[str]) -> list[Snapshot]:
        """Pass sources that are idle: read to their end, and silent for long enough."""
        if self._quiet_since is None:
            self._quiet_since = now
        if not self._open:
            return []
        snapshots = self._close(self._idle_end(now, caught_up))
        if all(source in caught_up for source in self._waited_for()):
            snapshots += self._close(self._quiet_end(now, now - self._quiet_since))
        return snapshots

    def lead(self, source: str) -> int:
        """Open windows that this source has passed, and that wait for another."""
        watermark = self._clocks[source].watermark
        return sum(start + self._size <= watermark for start in self._open)

    def awaited(self) -> set[str]:
        """The sources, idle or not, that the first open window still needs."""
        first_end = min(self._open, default=math.inf) + self._size
        return {
            source
            for source, clock in self._waited_for().items()
            if self._open and clock.watermark < first_end
        }

    def forget_from(self, source: str, time: float) -> None:
        self._clocks[source] = SourceClock(self._size, int(self._pack.window.lateness))
        self._announcements.forget_from(source, time)
        for buckets in self._open.values():
            if bucket := buckets.get(source):
                buckets[source] = bucket.before(time)
                self._held -= len(bucket) - len(buckets[source])

    def note_backlog(self, source: str) -> None:
        if source in self._waited_for():
            self._restart_idle_time(source)

    def _restart_idle_time(self, source: str) -> None:
        self._waiting_since.pop(source, None)
        self._quiet_since = None

    def _waited_for(self) -> dict[str, SourceClock]:
        """Not a source of facts known ahead that has never spoken.

        But where topics are read side by side, it takes `tick` to know that nothing of it is on its way.
        """
        unheard = self._pack.known_ahead.keys() - self._announcements.spoken if self._ordered else ()
        return {name: clock for name, clock in self._clocks.items() if name not in unheard}

    def _idle_end(self, now: float, caught_up: Collection[str]) -> float:
        """How far the stream has come without its idle sources. Never past the last open window."""
        window, sources = self._pack.window, self._pack.sources
        watermarks = {name: clock.watermark for name, clock in self._waited_for().items()}
        # A sparse source may declare years of silence, which says nothing of the others.
        front = max(
            (time for name, time in watermarks.items() if not sources[name].often_silent), default=-math.inf
        )
        first_end = min(self._open) + self._size
        limits = [front, max(self._open) + self._size]
        for name, watermark in watermarks.items():
            if watermark < first_end <= front:
                self._waiting_since.setdefault(name, now)
            waited = now - self._waiting_since.get(name, math.inf) if name in caught_up else -math.inf
            if sources[name] is self._pack.target_source:
                # To pass the target too soon would make the very readings late that forecasts need.
                idle = waited >= max(window.idle_after, window.quiet_after)
                limits.append(max(watermark, now - window.lateness) if idle else watermark)
            elif waited < (SPARSE_WAIT_S if sources[name].often_silent else window.idle_after):
                limits.append(watermark)
        return min(limits)

    def _quiet_end(self, now: float, quiet_s: float) -> float:
        """The end of the latest reading's window, once silence shows that no more is coming for it."""
        window = self._pack.window
        clocks = [clock for name, clock in self._clocks.items() if name not in self._pack.known_ahead]
        latest = max(clock.latest for clock in clocks)
        if latest == -math.inf:
            latest = min((clock.unconfirmed for clock in clocks if clock.unconfirmed), default=latest)
        if latest == -math.inf or quiet_s < window.idle_after:
            return -math.inf
        end = (latest // self._size + 1) * self._size
        due = end + window.lateness
        over = latest + quiet_s >= due or (quiet_s >= window.quiet_after and now >= due)
        return end if over else -math.inf

    def _close(self, watermark: float) -> list[Snapshot]:
        if watermark == -math.inf or watermark < self.closed_until + self._size:
            return []
        self.closed_until = watermark // self._size * self._size
        return [self._snapshot(start) for start in sorted(self._open) if start < self.closed_until]

    def _snapshot(self, start: int) -> Snapshot:
        buckets = self._open.pop(start)
        self._held -= sum(map(len, buckets.values()))
        snapshot = Snapshot(
            id=record_id("snapshot", self._stream, start),
            stream=self._stream,
            window_start=to_datetime(start),
            window_s=self._size,
            readings=sum(bucket.readings for bucket in buckets.values()),
            observations={},
            announcements=self._announcements.take_before(start + self._size),
            holidays=holidays_ahead(self._pack, start),
        )
        for name, source in self._pack.sources.items():
            if source.known_ahead:
                continue
            bucket, carried = buckets.get(name) or Bucket(self._types[name]), self._carried[name]
            carried.advance(
                start, source.carry_forward, bucket.observations(start + self._size), bucket.facts
            )
            snapshot.observations[name] = {key: found for key, (_, found) in carried.observations.items()}
            snapshot.assertions += [fact for _, fact in carried.facts]
            if not (carried.observations or carried.facts or source.sparse):
                snapshot.stale.append(name)
        return snapshot

    def state(self) -> State:
        return {
            "closed_until": self.closed_until,
            "clocks": {name: (c.latest, c.declared, c.unconfirmed) for name, c in self._clocks.items()},
            "carried": msgspec.msgpack.encode(self._carried),
            "announcements": self._announcements.state(),
            "open": [
                (start, source, bucket.state())
                for start, buckets in self._open.items()
                for source, bucket in buckets.items()
            ],
        }

    def restore(self, state: State, keys: Mapping[str, str]) -> None:
        """`keys` has each source's key field as it was then. What the pack no longer has is left out."""
        self.closed_until = state["closed_until"]
        self._announcements.restore(state["announcements"], self._pack.known_ahead)
        carried = msgspec.msgpack.decode(state["carried"], type=dict[str, Carried])
        for source in self._types.keys() & state["clocks"].keys():
            self._clocks[source] = SourceClock(
                self._size, int(self._pack.window.lateness), *state["clocks"][source]
            )
            self._carried[source] = carried[source].only(self._types[source].source.measures)
        for start, source, saved in state["open"]:
            if source in self._types and source not in self._pack.known_ahead:
                bucket = self._open.setdefault(start, {})[source] = Bucket(self._types[source])
                bucket.restore(saved, keys[source])
                self._held += len(bucket)
