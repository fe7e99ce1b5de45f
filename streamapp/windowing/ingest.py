"""Raw messages in; snapshots and dead letters out."""

import math
from collections.abc import Callable, Collection, Iterator
from itertools import groupby
from operator import attrgetter

import msgspec

from streamapp.domains import Pack
from streamapp.domains.resolved import Settings, resolved_settings
from streamapp.records import DeadLetter, Origin, Snapshot, record_id
from streamapp.state import State
from streamapp.state.versions import StageFormat
from streamapp.windowing.decoding import Decoder, member_names
from streamapp.windowing.rdf import Assertions, RdfDecoder
from streamapp.windowing.readings import Reading, ReadingType, RefusalError, StreamName, Watermark, event_time
from streamapp.windowing.windows import SPARSE_WAIT_S, StreamWindows

# In base64 and with its envelope, this still fits a broker's default limit of 1 MB.
MAX_DEAD_BYTES = 524_288
MAX_REASON_LENGTH = 500

_time_and_stream = attrgetter("time", "stream")


class Ingest:
    """Validates and windows every stream of one partition.

    >>> from streamapp.domains import load_pack
    >>> ingest = Ingest(load_pack("beijing"))
    >>> reading = b'{"time": "2015-03-01T08:00+08:00", "station": "Dongsi", "pm25": 83}'
    >>> ingest.feed("air-quality", reading, Origin("beijing.air-quality", 0, 0))
    []
    >>> for source in ("air-quality", "weather"):
    ...     closed = ingest.feed(source, b'{"watermark": "2015-03-01T09:00+08:00"}', Origin(source, 0, 1))
    >>> closed[0].observations["air-quality"]["Dongsi"]["pm25"], closed[0].stale
    (83.0, ['weather'])
    """

    format = StageFormat(
        "windows",
        version=1,
        depends_on=("window", "sources"),
        harmless=(
            *("window.lateness", "window.*_after", "window.years", "sources.*.files*", "sources.*.topic*"),
            *(f"sources.*.{name}" for name in ("unit", "min", "max", "values", "class", "property")),
        ),
        incompatible=("window.size",),
    )

    def __init__(
        self, pack: Pack, check_stream: Callable[[str], str | None] | None = None, ordered: bool = True
    ) -> None:
        """`check_stream` says why a stream does not belong on this partition, if it does not.

        `ordered` says that messages of different sources come in the order in which they were sent.
        """
        self._ordered = ordered
        self._pack, self._check_stream = pack, check_stream
        self.settings = resolved_settings(pack)
        self._types = {source: ReadingType(pack, source) for source in pack.sources}
        self._decoders = {source: Decoder(shape, pack.limits) for source, shape in self._types.items()}
        self._rdf = {
            source: RdfDecoder(pack, shape) for source, shape in self._types.items() if shape.source.rdf
        }
        self._streams: dict[str, StreamWindows] = {}
        self._behind_since: dict[str, float] = {}

    def feed(self, source: str, payload: bytes | None, origin: Origin) -> list[Snapshot | DeadLetter]:
        """Take one message. A tombstone, whose payload is None, says nothing."""
        if payload is None:
            return []
        touched: dict[str, StreamWindows] = {}
        readings = None if source in self._rdf else self._decoders[source].decode_sound(payload)
        refusals = (
            self._add_each(source, payload, touched)
            if readings is None
            else self._add_runs(source, readings, payload, touched)
        )
        records: list[Snapshot | DeadLetter] = [
            self._dead_letter(source, origin, index, refused, refusal) for index, refused, refusal in refusals
        ]
        for windows in touched.values():
            records += windows.close_complete()
        return records

    def tick(self, now: float, caught_up: Collection[str]) -> list[Snapshot]:
        """Tell the wall-clock time, in epoch seconds, and which sources have been read to their end."""
        self._behind_since = {
            source: self._behind_since.get(source, now) for source in self._types if source not in caught_up
        }
        for source, since in self._behind_since.items():
            # A busy topic is often a moment behind. Longer is a backlog or an outage, not silence.
            if now - since >= SPARSE_WAIT_S:
                for windows in self._streams.values():
                    windows.note_backlog(source)
        return [snapshot for windows in self._streams.values() for snapshot in windows.tick(now, caught_up)]

    def lead(self, source: str) -> int:
        """How many windows wait for other sources after this one has passed them, in the worst stream."""
        return max((windows.lead(source) for windows in self._streams.values()), default=0)

    def waiting_for(self) -> set[str]:
        """The sources that some stream needs next. To hold one back could stall that stream for good."""
        return {source for windows in self._streams.values() for source in windows.awaited()}

    def watermarks(self) -> dict[str, int | None]:
        return {
            stream: int(windows.closed_until) if math.isfinite(windows.closed_until) else None
            for stream, windows in self._streams.items()
        }

    def forget_from(self, source: str, stream: str, time: float) -> None:
        """Drops the open readings from this time on, since they are about to be sent again."""
        if stream in self._streams:
            self._streams[stream].forget_from(source, time)

    def state(self) -> State:
        return {"streams": {stream: windows.state() for stream, windows in self._streams.items()}}

    def restore(self, state: State) -> None:
        self.adapt(state, self.settings)

    def adapt(self, state: State, before: Settings) -> None:
        keys = {name: source["key"] for name, source in before["sources"].items()}
        self._streams = {
            stream: StreamWindows(self._pack, stream, self._types, self._ordered)
            for stream in state["streams"]
        }
        for stream, saved in state["streams"].items():
            self._streams[stream].restore(saved, keys)

    def _add_runs(
        self, source: str, readings: list[Reading], payload: bytes, touched: dict[str, StreamWindows]
    ) -> Iterator[tuple[int | None, bytes, RefusalError]]:
        """Readings of one poll share a time, so most of the work is done once per run of them."""
        refusals: dict[int, RefusalError] = {}
        first = 0
        for _, same_time in groupby(readings, _time_and_stream):
            run = list(same_time)
            try:
                self._add(source, run, touched)
            except RefusalError:
                for index, reading in enumerate(run, first):
                    try:
                        self._add(source, [reading], touched)
                    except RefusalError as refusal:
                        refusals[index] = refusal
            first += len(run)
        if refusals:
            elements = self._decoders[source].split(payload)
            for index, reason in refusals.items():
                yield (None, payload, reason) if elements is None else (index, elements[index], reason)

    def _add_each(
        self, source: str, payload: bytes, touched: dict[str, StreamWindows]
    ) -> Iterator[tuple[int | None, bytes, RefusalError]]:
        try:
            elements = self._decoders[source].split(payload)
        except RefusalError as refusal:
            yield None, payload, refusal
            return
        for index, element in [(None, payload)] if elements is None else enumerate(elements):
            try:
                self._add_element(source, element, touched)
            except RefusalError as refusal:
                yield index, element, refusal

    def _add_element(self, source: str, element: bytes, touched: dict[str, StreamWindows]) -> None:
        is_rdf = source in self._rdf and member_names(element).isdisjoint(("watermark", "refused"))
        item = self._rdf[source].decode(element) if is_rdf else self._decoders[source].decode_one(element)
        if isinstance(item, Watermark):
            time = event_time(item.watermark, (1, 9000))
            self._windows(item.stream, touched).declare_watermark(source, time)
        elif isinstance(item, Assertions):
            time = event_time(item.time, self._pack.window.years)
            self._windows(item.stream, touched).add(source, time, item.readings, item.facts)
        else:
            self._add(source, [item], touched)

    def _add(self, source: str, run: list[Reading], touched: dict[str, StreamWindows]) -> None:
        time = event_time(run[0].time, self._pack.window.years)
        self._windows(run[0].stream, touched).add(source, time, run)

    def _windows(self, stream: str | None, touched: dict[str, StreamWindows]) -> StreamWindows:
        stream = stream or self._pack.name
        if stream not in self._streams:
            if self._check_stream and (reason := self._check_stream(stream)):
                raise RefusalError("wrong_partition", reason)
            if len(self._streams) >= self._pack.limits.streams:
                raise RefusalError(
                    "limit", f"the partition holds limits.streams, {self._pack.limits.streams}"
                )
            self._streams[stream] = StreamWindows(self._pack, stream, self._types, self._ordered)
        touched[stream] = self._streams[stream]
        return touched[stream]

    def _dead_letter(
        self, source: str, origin: Origin, index: int | None, refused: bytes, refusal: RefusalError
    ) -> DeadLetter:
        return DeadLetter(
            id=record_id("dead-letter", origin.topic, origin.partition, origin.offset, index),
            stream=_named_stream(refused) or self._pack.name,
            source=source,
            origin=origin,
            index=index,
            cause=refusal.cause,
            reason=str(refusal)[:MAX_REASON_LENGTH],
            payload=refused[:MAX_DEAD_BYTES],
            truncated=len(refused) > MAX_DEAD_BYTES,
        )


class _Addressed(msgspec.Struct):
    stream: StreamName | None = None


def _named_stream(refused: bytes) -> str | None:
    try:
        return msgspec.json.decode(refused, type=_Addressed).stream
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return None
