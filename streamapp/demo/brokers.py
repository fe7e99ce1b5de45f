"""Where the demo runs: on librdkafka's in-memory broker, or on unused topics of a real one."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from confluent_kafka import Producer

from streamapp.domains.domain import Domain
from streamapp.kafka.checkpoints.journal import Sink, Unjournalled
from streamapp.kafka.client.cluster import REQUEST_TIMEOUT_S, connect, kafka_errors
from streamapp.kafka.client.reading import PartitionLog
from streamapp.kafka.client.settings import KafkaSettings
from streamapp.kafka.client.topics import Layout, partition_counts
from streamapp.kafka.worker.inbox import Inbox
from streamapp.kafka.worker.partition import Partition
from streamapp.kafka.worker.process import Timeouts, Worker
from streamapp.kafka.worker.recovery import Start
from streamapp.kafka.worker.startup import prepare_worker
from streamapp.records import OUTPUTS, STATE


@contextmanager
def in_memory(domain: Domain) -> Iterator[tuple[KafkaSettings, Worker]]:
    # The broker lives inside this client, for as long as the client does.
    host = Producer({"test.mock.num.brokers": 1, "log_level": 2})
    (broker,) = host.list_topics(timeout=REQUEST_TIMEOUT_S).brokers.values()
    settings = KafkaSettings(f"{broker.host}:{broker.port}", domain.pack.name, in_memory=True)
    # Asking after a topic creates it, always with the same number of partitions.
    (partitions,) = {
        len(host.list_topics(topic, timeout=REQUEST_TIMEOUT_S).topics[topic].partitions)
        for topic in map(settings.topic, [*domain.pack.sources, *(record.topic for record in OUTPUTS)])
    }
    sink = Unjournalled(settings)
    # With no state in Kafka, a worker that loses its session to a laptop's nap gets the same ones back.
    kept = [Partition(domain, number, partitions) for number in range(partitions)]
    for partition in kept:
        partition.inboxes = {source: Inbox(settings.topic(source), 0) for source in domain.pack.sources}

    async def recover(number: int, on_progress: Callable[[], None]) -> tuple[Partition, Sink]:
        return kept[number], sink

    yield settings, Worker(domain, settings, partitions, recover, Timeouts())


@contextmanager
def on_cluster(domain: Domain, settings: KafkaSettings) -> Iterator[tuple[KafkaSettings, Worker]]:
    """Takes another prefix if the topics have been used, so that demo data never joins anyone's own."""
    admin = connect(settings)
    counts = partition_counts(admin, map(settings.topic, [*domain.pack.sources, STATE]))
    with kafka_errors("cannot check the topics"):
        logs = [
            PartitionLog(settings, admin, t, number) for t, count in counts.items() for number in range(count)
        ]
        if any(log.end() for log in logs):
            settings = replace(settings, prefix=f"{settings.prefix}-demo-{int(time.time())}")
    yield settings, prepare_worker(domain, settings, Layout(), Start(), Timeouts())
