"""Reads every partition of the user's topic, no further ahead than the slowest allows."""

import logging
import time
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime

from confluent_kafka import Consumer, IsolationLevel, KafkaError, KafkaException, Message, TopicPartition
from confluent_kafka.admin import AdminClient, OffsetSpec  # type: ignore[attr-defined]

from streamapp.errors import StreamappError
from streamapp.kafka.bridge.merging import LOOKAHEAD, Item, merge
from streamapp.kafka.client.cluster import REQUEST_TIMEOUT_S
from streamapp.kafka.client.settings import KafkaSettings

POLL_RECORDS = 5_000
HELD_RECORDS = 200_000
DISCOVER_EVERY_S = 30

_EARLIEST, _LATEST = OffsetSpec.earliest(), OffsetSpec.latest()  # type: ignore[no-untyped-call]

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class IntakeStart:
    """Where to begin in a partition whose offset is not known, or is gone."""

    since: datetime | None = None
    skip_lost: bool = False


@dataclass
class _Partition:
    position: int
    """The offset after all that has been fetched."""
    queue: deque[Item] = field(default_factory=deque)
    heard: float = field(default_factory=time.monotonic)
    drained: bool = False
    paused: bool = False


class Intake:
    """Assigns itself all partitions, since one reader must see them all to put them in order."""

    def __init__(
        self, settings: KafkaSettings, admin: AdminClient, topic: str, group: str, start: IntakeStart
    ) -> None:
        self._admin, self._topic, self._start = admin, topic, start
        self._partitions: dict[int, _Partition] = {}
        self._discover_at = 0.0
        self.notes: list[str] = []
        """What was committed beside the offsets."""
        self.consumer = Consumer(
            {
                **settings.client_config(),
                "group.id": group,
                "enable.auto.commit": False,
                "isolation.level": "read_committed",
                "enable.partition.eof": True,
                "auto.offset.reset": "error",
                "fetch.wait.max.ms": 100,
                "fetch.queue.backoff.ms": 20,
                "queued.max.messages.kbytes": 32 * 1024,
            }
        )

    def discover(self) -> None:
        """Take up partitions that are new, from their committed offsets."""
        if time.monotonic() < self._discover_at:
            return
        self._discover_at = time.monotonic() + DISCOVER_EVERY_S
        found = self.consumer.list_topics(self._topic, REQUEST_TIMEOUT_S).topics[self._topic]
        if found.error and not self._partitions:
            raise StreamappError(f"cannot read the topic {self._topic}: {found.error.str()}")
        if not (new := sorted(found.partitions.keys() - self._partitions.keys())):
            return
        first, end = self._offsets(new, _EARLIEST), self._offsets(new, _LATEST)
        since = self._start.since
        wanted = (
            self._offsets(new, OffsetSpec.for_timestamp(max(0, int(since.timestamp() * 1000))))
            if since
            else first
        )
        for saved in self.consumer.committed(self._named(new), REQUEST_TIMEOUT_S):
            if saved.error:
                raise KafkaException(saved.error)
            number, position = saved.partition, saved.offset
            if position < 0:
                position = wanted[number] if wanted[number] >= 0 else end[number]
            elif not first[number] <= position <= end[number]:
                lost = f"{self._topic}, partition {number}, no longer has offset {position}, which was next"
                if not self._start.skip_lost:
                    raise StreamappError(f"{lost}; --skip-lost-input goes on from what is left")
                log.warning(lost)
                position = first[number]
            self.notes += [saved.metadata] if saved.metadata else []
            self._partitions[number] = _Partition(position)
        self.consumer.incremental_assign(
            [TopicPartition(self._topic, n, self._partitions[n].position) for n in new]
        )

    def fetch(self, wait_s: float) -> list[Message]:
        records = []
        for record in self.consumer.consume(POLL_RECORDS, wait_s):
            if (error := record.error()) and error.code() != KafkaError._PARTITION_EOF:
                raise KafkaException(error)
            partition = self._partitions[record.partition() or 0]
            partition.position, partition.drained = (record.offset() or 0) + (not error), bool(error)
            if not error:
                partition.heard = time.monotonic()
                records.append(record)
        return records

    def release(self, items: Iterable[Item], idle_after_s: float, lateness: float) -> list[Item]:
        """Queue what was fetched, and return all that can go now, in order."""
        for item in items:
            self._partitions[item.partition].queue.append(item)
        drained = {number for number, partition in self._partitions.items() if partition.drained}
        quiet = [n for n in drained if time.monotonic() - self._partitions[n].heard >= idle_after_s]
        queues = {number: partition.queue for number, partition in self._partitions.items()}
        # Silence may also be a lost broker or an open transaction, so the partition's end has the last word.
        ends = self._offsets(quiet, _LATEST) if any(queues.values()) else {}
        idle = {number for number, end in ends.items() if self._partitions[number].position >= end}
        released = list(merge(queues, drained, idle, lateness))
        self._throttle()
        return released

    @property
    def exhausted(self) -> bool:
        return all(partition.drained and not partition.queue for partition in self._partitions.values())

    def next_offsets(self, note: str) -> list[TopicPartition]:
        """For each partition, the first record that has not been released."""
        return [
            TopicPartition(self._topic, number, one.queue[0].offset if one.queue else one.position, note)
            for number, one in self._partitions.items()
        ]

    def _throttle(self) -> None:
        most = max(HELD_RECORDS // len(self._partitions), 4 * LOOKAHEAD)
        for number, partition in self._partitions.items():
            full = len(partition.queue) > (most // 2 if partition.paused else most)
            if full != partition.paused:
                (self.consumer.pause if full else self.consumer.resume)(self._named([number]))
                partition.paused = full

    def _named(self, numbers: Iterable[int]) -> list[TopicPartition]:
        return [TopicPartition(self._topic, number) for number in numbers]

    def _offsets(self, numbers: list[int], which: OffsetSpec) -> dict[int, int]:
        if not numbers:
            return {}
        answers = self._admin.list_offsets(
            dict.fromkeys(self._named(numbers), which),
            isolation_level=IsolationLevel.READ_UNCOMMITTED,
            request_timeout=REQUEST_TIMEOUT_S,
        )
        return {asked.partition: answer.result().offset for asked, answer in answers.items()}
