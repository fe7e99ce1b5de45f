"""Checks a cluster, and puts a worker together for it."""

import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from confluent_kafka.admin import AdminClient, ConfigResource, ResourceType  # type: ignore[attr-defined]

from streamapp.domains.domain import Domain
from streamapp.errors import StreamappError
from streamapp.kafka.client.cluster import REQUEST_TIMEOUT_S, connect, kafka_errors
from streamapp.kafka.client.hazards import hazards
from streamapp.kafka.client.permissions import check_worker_permissions, topic_problem
from streamapp.kafka.client.settings import KafkaSettings
from streamapp.kafka.client.tls import check_tls
from streamapp.kafka.client.topics import (
    Layout,
    create_all,
    go_on_without,
    input_partitions,
    partition_counts,
)
from streamapp.kafka.worker.committing import Committer
from streamapp.kafka.worker.metrics import Metrics
from streamapp.kafka.worker.partition import Partition
from streamapp.kafka.worker.process import FaustWorker, Timeouts
from streamapp.kafka.worker.recovery import Recovery, StartOptions
from streamapp.learning import check_learning
from streamapp.records import STATE, Shift, Snapshot

log = logging.getLogger(__name__)


def prepare_worker(
    domain: Domain,
    settings: KafkaSettings,
    layout: Layout,
    start: StartOptions,
    timeouts: Timeouts,
    create_topics: bool = True,
    metrics: Metrics | None = None,
) -> FaustWorker:
    """Raises StreamappError for anything about the cluster that would make the worker fail later."""
    check_learning(domain)
    admin, pack = connect(settings), domain.pack
    layout = replace(layout, snapshot_bytes=pack.limits.snapshot_bytes)
    check_tls(settings)
    needed = [name for name in pack.sources if name not in pack.known_ahead]
    essential = replace(settings, lacking=frozenset([Shift.topic]))
    with kafka_errors("cannot check the cluster"):
        if create_topics:
            # A deployment that was set up for an earlier release may not be allowed to add topics.
            with suppress(StreamappError):
                create_all(admin, settings, pack.sources, layout)
            create_all(admin, essential, needed, layout)
        optional = dict.fromkeys(pack.known_ahead, "Read")
        if Shift.topic in pack.sources:
            log.warning("Going on without publishing shifts, as a source of this pack has that name")
        else:
            optional[Shift.topic] = "Write"
        absent = {
            go_on_without(settings, name, problem)
            for name, operation in optional.items()
            if (problem := topic_problem(admin, settings, name, operation))
        }
        settings = replace(settings, lacking=essential.lacking & {*absent, *pack.sources})
        sources = [name for name in pack.sources if name not in absent]
        partitions = input_partitions(admin, map(settings.topic, sources), layout.partitions)
        check_worker_permissions(admin, essential, needed)
        _check_recovery_topic(admin, settings.topic(STATE), partitions, "compact")
        _check_recovery_topic(admin, settings.topic(Snapshot.topic), partitions, "delete")
        for hazard in hazards(admin, settings, sources, pack.limits.snapshot_bytes):
            log.warning("The topic %s", hazard)

    async def recover(number: int, on_progress: Callable[[], None]) -> tuple[Partition, Committer]:
        return await Recovery(domain, settings, start, number, partitions, on_progress).run(sources)

    return FaustWorker(domain, settings, partitions, recover, timeouts, sources, metrics)


def _check_recovery_topic(admin: AdminClient, topic: str, partitions: int, policy: str) -> None:
    if (count := partition_counts(admin, [topic]).get(topic, partitions)) < partitions:
        raise StreamappError(f"{topic} has {count} partitions, and needs {partitions} like the input topics")
    resource = ConfigResource(ResourceType.TOPIC, topic)
    config = admin.describe_configs([resource], request_timeout=REQUEST_TIMEOUT_S)[resource].result()
    if (found := config["cleanup.policy"].value) != policy:
        raise StreamappError(
            f"{topic} has cleanup.policy={found}, which would lose state; set it to {policy}"
        )
