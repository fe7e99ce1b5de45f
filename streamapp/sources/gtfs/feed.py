"""Turns successive GTFS-Realtime messages into input messages."""

import hashlib
import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from google.protobuf.message import DecodeError
from google.transit.gtfs_realtime_pb2 import FeedHeader, FeedMessage

from streamapp.domains import Pack
from streamapp.errors import StreamappError
from streamapp.sources.batches import stamped
from streamapp.sources.gtfs.alerts import Incident, incident
from streamapp.sources.gtfs.planned import Plans
from streamapp.sources.gtfs.timetable import Timetable
from streamapp.sources.gtfs.trips import SkippedError, trip_reading
from streamapp.sources.messages import Message, watermark
from streamapp.times import to_iso

BUS, INCIDENT, PLANNED = "bus", "incident", "planned"
MAX_FEED_BYTES = 64 * 2**20

log = logging.getLogger(__name__)


def parse_feed(body: bytes, name: str) -> Any:
    feed = FeedMessage()
    try:
        feed.ParseFromString(body)
    except DecodeError:
        feed.Clear()
    if not feed.header.gtfs_realtime_version:
        looks = {b"{": " (this is JSON)", b"<": " (this is a web page)", b"P": " (this is a zip)"}
        raise StreamappError(f"{name} is not GTFS-Realtime as protocol buffers{looks.get(body[:1], '')}")
    if feed.header.incrementality == FeedHeader.DIFFERENTIAL:
        raise StreamappError(f"{name} is a DIFFERENTIAL feed; only FULL_DATASET can be read")
    return feed


class Translator:
    """Remembers each feed's last message, and which incidents it has reported."""

    def __init__(self, pack: Pack, stream: str, timetable: Timetable | None = None) -> None:
        if not {BUS, INCIDENT} <= pack.sources.keys():
            raise StreamappError(f"{pack.path}: GTFS-Realtime needs dublin, or a pack that extends it")
        self._pack, self._stream, self._timetable = pack, stream, timetable
        self._size = int(pack.window.size)
        self._last: dict[str, tuple[float, bytes]] = {}
        self._alerts: dict[str, list[Incident]] = {}
        self._active: dict[str, Incident] = {}
        self._incidents_at = 0.0
        self._plans = Plans()
        self.alert_sources = [source for source in (INCIDENT, PLANNED) if source in pack.sources]
        self._declared = dict.fromkeys(pack.sources, 0.0)

    @property
    def has_alerts(self) -> bool:
        return bool(self._alerts)

    def take(self, origin: str, name: str, feed: Any, now: float) -> list[Message] | None:
        """The bus readings of one poll, or None if it is no news. Polls of one feed share an `origin`."""
        digest = hashlib.blake2b(feed.SerializePartialToString()).digest()
        before, last_digest = self._last.get(origin, (0, b""))
        if digest == last_digest or now < before:
            return None
        self._last[origin] = now, digest
        readings, incidents, skipped = [], [], Counter[str]()
        for entity in feed.entity:
            try:
                if entity.is_deleted:
                    raise SkippedError("deleted entities")
                if entity.HasField("trip_update"):
                    readings.append(trip_reading(entity.trip_update, now, self._timetable))
                elif entity.HasField("alert"):
                    incidents.append(incident(entity.id, entity.alert, self._timetable))
                else:
                    raise SkippedError(
                        "vehicle positions" if entity.HasField("vehicle") else "other entities"
                    )
            except SkippedError as reason:
                skipped[str(reason)] += 1
        if incidents or origin in self._alerts:
            self._alerts[origin] = incidents
        found = f"{len(readings):,} bus readings, {len(incidents):,} alerts"
        left = ", ".join(f"{count:,} {reason}" for reason, count in skipped.most_common())
        found = (
            found if readings or incidents else "nothing that is used here, which is trip updates and alerts"
        )
        log.info(f"{name} at {to_iso(now)}: {found}{f'; skipped {left}' if left else ''}")
        return stamped(self._pack, BUS, self._stream, readings, now)

    def incidents(self, now: float) -> list[Message]:
        """What has changed, and once a window all that lasts, so that it is carried forward."""
        now = max(now, self._incidents_at)
        listed = {one.name: one for alerts in self._alerts.values() for one in alerts}
        active = {name: one for name, one in listed.items() if one.active(now)}
        new_window = now // self._size > self._incidents_at // self._size
        reports = [
            (one, "active") for name, one in active.items() if new_window or self._active.get(name) != one
        ]
        reports += [(one, "cleared") for name, one in self._active.items() if name not in active]
        self._active, self._incidents_at = active, now
        readings: list[dict[str, object]] = [
            {"incident": one.name, "route": route, "severity": one.severity, "status": status}
            for one, status in reports
            for route in one.routes
        ]
        plans = self._plans.readings(listed, now) if PLANNED in self.alert_sources else []
        return stamped(self._pack, INCIDENT, self._stream, readings, now) + stamped(
            self._pack, PLANNED, self._stream, plans, now
        )

    def watermarks(self, source: str, time: float) -> list[Message]:
        """A watermark at the start of this time's window, unless one has been sent."""
        start = time // self._size * self._size
        if start <= self._declared[source]:
            return []
        self._declared[source] = start
        return [watermark(source, self._stream, start)]


def read_feeds(pack: Pack, translator: Translator, paths: Iterable[Path]) -> Iterator[Message]:
    """Saved polls in time order, with watermarks for every source as in a replay."""
    timed = sorted((_read(pack, path).header.timestamp, path) for path in paths)
    last = 0
    for now, path in timed:
        # Polls of one feed are taken to differ only in the numbers of their paths.
        origin = re.sub(r"\d+", "", str(path))
        trips = translator.take(origin, path.name, _read(pack, path), now) or []
        if messages := trips + translator.incidents(now):
            for source in pack.sources if last else ():
                yield from translator.watermarks(source, now)
            yield from messages
            last = now
    for source in pack.sources if last else ():
        yield from translator.watermarks(source, last + pack.window.size)


def _read(pack: Pack, path: Path) -> Any:
    if path.stat().st_size > MAX_FEED_BYTES:
        raise StreamappError(f"{path} is over {MAX_FEED_BYTES // 2**20} MiB")
    feed = parse_feed(path.read_bytes(), str(path))
    first, last = pack.window.years
    if not first <= 1970 + feed.header.timestamp / 31_556_952 < last + 1:
        raise StreamappError(
            f"{path}: the header's timestamp, {feed.header.timestamp}, is outside window.years"
        )
    return feed
