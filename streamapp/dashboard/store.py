"""All that the dashboard knows: checked records from the topics, and the state of its own connection."""

import threading
import time
from collections import OrderedDict, deque
from collections.abc import Iterable
from datetime import datetime

import msgspec

from streamapp.dashboard.history import StreamHistory, remember
from streamapp.dashboard.responses import Connection, Refusal
from streamapp.domains.pack import Pack
from streamapp.records import DeadLetter, Drift, Episode, Prediction, Record, Scores, Status
from streamapp.records.base import SCHEMA_VERSION
from streamapp.times import to_datetime

DEAD_LETTERS = 1000
EXCERPT = 500

# Far above what a worker writes. They keep the memory bounded whoever else writes to the topics.
MAX_BYTES: dict[type[Record], int] = {
    Status: 2**16,
    Prediction: 2**16,
    Drift: 2**19,
    Episode: 2**19,
    Scores: 2**23,
    DeadLetter: 2**23,
}
_DECODERS = {kind: msgspec.json.Decoder(kind) for kind in MAX_BYTES}


class Store:
    """Hold `lock` to read it, and to add to it."""

    def __init__(self, pack: Pack) -> None:
        self.pack = pack
        self.lock = threading.Lock()
        self.streams: OrderedDict[str, StreamHistory] = OrderedDict()
        self.refusals: deque[Refusal] = deque(maxlen=DEAD_LETTERS)
        """Of all streams together, as a message that cannot be read names none."""
        self.connection = Connection("connecting")
        self.skipped = 0
        self.last_skipped: str | None = None
        self._levels = frozenset(pack.target.levels)

    def add(self, kind: type[Record], payload: bytes | None, written_at: float, live: bool = True) -> None:
        """Takes in one message of an output topic, or counts it as skipped. `live` is false for history."""
        try:
            if payload is None or len(payload) > MAX_BYTES[kind]:
                raise ValueError(f"it is empty, or larger than {MAX_BYTES[kind]:,} bytes")
            record = _DECODERS[kind].decode(payload)
            if record.schema_version != SCHEMA_VERSION:
                raise ValueError(f"its schema_version is {record.schema_version}, not {SCHEMA_VERSION}")
            self._add(record, written_at, live)
        except (ValueError, OverflowError, RecursionError, msgspec.DecodeError) as error:
            self.skipped += 1
            self.last_skipped = f"{kind.topic}: {error}"[:EXCERPT]

    def _add(self, record: Record, written_at: float, live: bool) -> None:
        match record:
            # The topics may still hold horizons that an earlier version of the pack had.
            case Prediction():
                self._check([record.window_start], [record.label])
                if record.horizon_s in self.pack.target.horizons:
                    self._stream(record).add_prediction(record)
            case Scores():
                self._check([record.window_start], {observed.label for observed in record.observed.values()})
                record.horizons = [
                    own for own in record.horizons if own.horizon_s in self.pack.target.horizons
                ]
                self._stream(record).add_scores(record)
            case Drift():
                self._check([record.window_start])
                self._stream(record).add_drift(record)
            case Episode():
                self._check([record.window_start, record.started, record.last_drift])
                self._stream(record).add_episode(record)
            case Status():
                self._check([record.time])
                stream, now = self._stream(record), time.time()
                # Timing a heartbeat as it arrives makes a worker's wrong clock harmless.
                stream.status, stream.heard_at = record, now if live else min(now, record.time.timestamp())
            case DeadLetter():
                self.refusals.append(_refusal(record, written_at))

    def _check(self, times: Iterable[datetime], labels: Iterable[str] = ()) -> None:
        first, last = self.pack.window.years
        for moment in times:
            if moment.tzinfo is None or not first <= moment.year <= last:
                raise ValueError(f"its time {moment.isoformat()} has no zone, or is implausible")
        for label in labels:
            if label not in self._levels:
                raise ValueError(f"{label!r} is not a level of {self.pack.name}; check --domain")

    def _stream(self, record: Record) -> StreamHistory:
        history = self.streams.get(record.stream) or StreamHistory(self.pack)
        return remember(self.streams, record.stream, history, self.pack.limits.streams)


def _refusal(letter: DeadLetter, written_at: float) -> Refusal:
    origin = letter.origin
    return Refusal(
        time=to_datetime(written_at),
        stream=letter.stream[:EXCERPT],
        source=letter.source[:EXCERPT],
        cause=letter.cause,
        reason=letter.reason[:EXCERPT],
        origin=f"{origin.topic[:EXCERPT]}, partition {origin.partition}, offset {origin.offset}",
        excerpt=letter.payload[:EXCERPT].decode(errors="replace"),
    )
