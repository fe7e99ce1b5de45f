"""The status topic: each stream as its worker sees it now."""

import os
import socket
import time
from contextlib import suppress

from confluent_kafka import KafkaException, Producer

from streamapp.domains import Pack
from streamapp.kafka.client.settings import KafkaSettings
from streamapp.kafka.client.topics import partition_of
from streamapp.kafka.worker.partition import Partition
from streamapp.records import Status, record_id
from streamapp.times import to_datetime


class Heartbeat:
    def __init__(self, pack: Pack, settings: KafkaSettings, partitions: int) -> None:
        self._pack, self._topic = pack, settings.topic(Status.topic)
        self._home = partition_of(pack.name, partitions)
        self._worker = f"{socket.gethostname()}/{os.getpid()}"
        # A heartbeat that cannot be sent soon is worth nothing later.
        self._producer = Producer(
            {**settings.client_config(), "partitioner": "murmur2_random", "message.timeout.ms": 10_000}
        )

    def publish(self, partition: Partition) -> list[Status]:
        watermarks = partition.ingest.watermarks()
        if not watermarks and partition.number == self._home:
            watermarks = {self._pack.name: None}  # Shows a worker that has yet to get a reading.
        now = time.time()
        statuses = [
            Status(
                id=record_id("status", stream, self._worker, int(now * 1000)),
                stream=stream,
                worker=self._worker,
                time=to_datetime(now),
                watermark=None if watermark is None else to_datetime(watermark),
                lag={source: inbox.lag for source, inbox in partition.inboxes.items()},
                stale=self._stale(partition, stream),
                simulated=self._pack.simulated,
            )
            for stream, watermark in watermarks.items()
        ]
        with suppress(BufferError, KafkaException):
            for status in statuses:
                self._producer.produce(self._topic, status.to_json(), status.key().encode())
            self._producer.poll(0)
        return statuses

    def _stale(self, partition: Partition, stream: str) -> list[str]:
        if not (learner := partition.learners.get(stream)):
            return []
        # When every source stops, no snapshot comes to say so.
        window = self._pack.window
        if time.monotonic() - learner.learned_at > window.size + window.lateness + window.quiet_after:
            return [name for name, source in self._pack.sources.items() if not source.often_silent]
        return learner.stale
