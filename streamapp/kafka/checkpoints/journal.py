"""Writes a partition's outputs and state in one transaction, and reads that state back."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from confluent_kafka import KafkaError, KafkaException, Message
from confluent_kafka.admin import AdminClient

from streamapp.kafka.checkpoints.manifest import (
    CHUNK_BYTES,
    MANIFEST_KEY,
    Blob,
    Checkpoint,
    DamagedError,
    Manifest,
    Position,
    StreamProgress,
    checksum,
    decode_manifest,
    encode_manifest,
)
from streamapp.kafka.client.cluster import REQUEST_TIMEOUT_S
from streamapp.kafka.client.producing import (
    TRANSACTION_TIMEOUT_S,
    produce,
    transactional_producer,
)
from streamapp.kafka.client.reading import PartitionLog
from streamapp.kafka.client.settings import KafkaSettings
from streamapp.records import STATE, Record, Snapshot


@dataclass(frozen=True)
class Identity:
    """What state is only valid for."""

    fingerprint: str
    ingest_fingerprint: str
    partitions: int


class Journal:
    """The only writer of one partition's state. Creating it fences every earlier one. Calls block."""

    def __init__(self, settings: KafkaSettings, admin: AdminClient, number: int, identity: Identity) -> None:
        self.state = PartitionLog(settings, admin, settings.topic(STATE), number)
        self.snapshots = PartitionLog(settings, admin, settings.topic(Snapshot.topic), number)
        self._settings = settings
        self._number = number
        self.identity = identity
        self._streams: dict[str, StreamProgress] = {}
        self.log_offset = 0
        self._producer = transactional_producer(settings, f"{settings.group}-{number}")
        # This also settles the last owner's open transaction, so what is read afterwards is final.
        self._producer.init_transactions(REQUEST_TIMEOUT_S)

    def read_manifest(self) -> Manifest | None:
        """The newest, searched for from the end, as the topic may hold much that is not yet compacted."""
        start, end, reach = self.state.start(), self.state.end(), 2
        while end > start:
            first = max(start, end - reach)
            found = [r.value() for r in self.state.read(first, end) if r.key() == MANIFEST_KEY.encode()]
            if found:
                return decode_manifest(found[-1])
            end, reach = first, reach * 8
        return None

    def read_blob(self, blob: Blob) -> bytes:
        chunks = self.state.read(blob.first_offset, min(blob.last_offset + 1, self.state.end()))
        prefix = f"{blob.key}/".encode()
        data = b"".join(chunk.value() or b"" for chunk in chunks if (chunk.key() or b"").startswith(prefix))
        if checksum(data) != blob.sha256:
            raise DamagedError(f"{blob.key} fails its checksum")
        return data

    def check_not_fenced(self) -> None:
        """State also looks damaged to a worker that slept while a later owner replaced it."""
        self._producer.begin_transaction()
        self._write_state("probe", b"", [])
        self.flush()
        self._producer.abort_transaction(REQUEST_TIMEOUT_S)

    def continue_from(self, streams: dict[str, StreamProgress], log_offset: int) -> None:
        self._streams = streams
        self.log_offset = log_offset

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """After a KafkaException the outcome is unknown: drop the partition's memory and recover."""
        try:
            self._producer.begin_transaction()
            yield
            self._producer.commit_transaction(TRANSACTION_TIMEOUT_S)
        except KafkaException:
            # An open transaction holds up every read_committed consumer until someone ends it.
            with suppress(KafkaException):
                self._producer.abort_transaction(2)
            raise

    def publish(self, records: list[Record]) -> Callable[[], int]:
        """After a flush, the result gives the offset that follows the last snapshot."""
        offsets: list[int] = []
        to_log = {"partition": self._number, "on_delivery": self._note_offset(offsets)}
        for record in records:
            options = to_log if isinstance(record, Snapshot) else {}
            topic = self._settings.topic(record.topic)
            produce(self._producer, topic, record.to_json(), record.key(), **options)
        return lambda: max(offsets, default=self.log_offset - 1) + 1

    def write_blob(self, key: str, data: bytes) -> Callable[[], Blob]:
        """After a flush, the result says where the chunks lie."""
        offsets: list[int] = []
        for index, start in enumerate(range(0, len(data), CHUNK_BYTES)):
            self._write_state(f"{key}/{index}", data[start : start + CHUNK_BYTES], offsets)
        return lambda: Blob(key, min(offsets), max(offsets), checksum(data))

    def write_checkpoint(self, stream: str, position: Position, state: bytes) -> Callable[[], Checkpoint]:
        blob = self.write_blob(self._free_slot(stream), state)
        return lambda: Checkpoint(position, self.log_offset, blob())

    def write_manifest(self, manifest: Manifest) -> None:
        self._write_state(MANIFEST_KEY, encode_manifest(manifest), [])

    def _write_state(self, key: str, value: bytes, offsets: list[int]) -> None:
        on_delivery = self._note_offset(offsets)
        produce(self._producer, self.state.topic, value, key, partition=self._number, on_delivery=on_delivery)

    @staticmethod
    def _note_offset(offsets: list[int]) -> Callable[[KafkaError | None, Message], None]:
        def on_delivery(error: KafkaError | None, record: Message) -> None:
            offset = record.offset()
            # A batch that Kafka recognises as a retry may be acknowledged without its offset.
            if error or offset is None or offset < 0:
                raise KafkaException(error or KafkaError(KafkaError._STATE, "a write got no offset"))
            offsets.append(offset)

        return on_delivery

    def flush(self) -> None:
        if self._producer.flush(TRANSACTION_TIMEOUT_S):
            raise KafkaException(KafkaError(KafkaError._TIMED_OUT, "timed out writing a transaction"))

    def _free_slot(self, stream: str) -> str:
        """Checkpoints alternate between two keys, so compaction keeps the last two."""
        kept = self._streams[stream].checkpoints if stream in self._streams else []
        newest = kept[0].state if kept else None
        first = f"learner/{stream}/a"
        return f"learner/{stream}/b" if newest and newest.key == first else first

    def progress(self, stream: str, position: Position, checkpoint: Checkpoint | None) -> StreamProgress:
        """A stream's entry in the next manifest: a new checkpoint displaces the older of the two."""
        known = self._streams.get(stream)
        earlier = known.checkpoints if known else [Checkpoint(Position(), self.log_offset, None)]
        return StreamProgress(position, [checkpoint, *earlier[:1]] if checkpoint else earlier)
