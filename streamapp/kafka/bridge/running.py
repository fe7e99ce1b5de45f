"""Runs a relay for each source, and starts them again from their offsets after a passing fault."""

import logging
import math
import threading
from contextlib import ExitStack, closing

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import AdminClient

from streamapp.domains import Pack
from streamapp.domains.mapping_references import mapping_mistakes
from streamapp.errors import StreamappError
from streamapp.kafka.bridge.intake import IntakeStart
from streamapp.kafka.bridge.registry import RecordDecoder, RegistryBusyError
from streamapp.kafka.bridge.relay import Relay
from streamapp.kafka.client.cluster import connect
from streamapp.kafka.client.settings import KafkaSettings
from streamapp.kafka.client.topics import Layout, create_inputs
from streamapp.windowing.grid import Grid

ROUND_S = 0.2
RETRY_S = 5

_FENCED = (KafkaError._FENCED, KafkaError.PRODUCER_FENCED)
_FORBIDDEN = (
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.GROUP_AUTHORIZATION_FAILED,
    KafkaError.CLUSTER_AUTHORIZATION_FAILED,
    KafkaError.TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
    KafkaError.MSG_SIZE_TOO_LARGE,
)

log = logging.getLogger(__name__)


def run_bridge(
    pack: Pack,
    settings: KafkaSettings,
    stream: str,
    decoder: RecordDecoder,
    start: IntakeStart,
    stop: threading.Event,
    finish: bool = False,
) -> int:
    """Until `stop` is set or, with `finish`, the topics have been read. Returns the count of readings."""
    sources = _bridged(pack, settings)
    create_inputs(connect(settings), settings, pack.sources, Layout())
    forwarded = 0
    while True:
        # After a broker's crash, an old admin client may never learn who leads a partition.
        admin = AdminClient(settings.client_config())
        with ExitStack() as stack:
            relays = [
                stack.enter_context(closing(Relay(pack, name, stream, settings, admin, start)))
                for name in sources
            ]
            try:
                _run(pack, relays, decoder, stop, finish)
                return forwarded + sum(relay.forwarded for relay in relays)
            except (KafkaException, RegistryBusyError) as error:
                log.warning(f"{_passing(error)}; going back to the last commit in {RETRY_S} s")
            forwarded += sum(relay.forwarded for relay in relays)
        if stop.wait(RETRY_S):
            return forwarded


def _run(
    pack: Pack, relays: list[Relay], decoder: RecordDecoder, stop: threading.Event, finish: bool
) -> None:
    for relay in relays:
        relay.open(decoder)
    log.info(f"Reading {', '.join(source.topic.name for source in pack.sources.values() if source.topic)}")
    while not stop.is_set():
        for relay in relays:
            relay.step(ROUND_S / len(relays), finish)
        if finish and all(relay.exhausted for relay in relays):
            latest = max(relay.latest for relay in relays)
            for relay in relays if math.isfinite(latest) else ():
                relay.finish(Grid(pack).end_of(latest))
            return


def _bridged(pack: Pack, settings: KafkaSettings) -> list[str]:
    topics = {name: source.topic for name, source in pack.sources.items() if source.topic}
    if not topics:
        raise StreamappError(
            f"{pack.path}: no source names a topic of yours; add a [sources.NAME.topic] table"
        )
    for name, topic in topics.items():
        key = f"sources.{name}.topic"
        if mistakes := list(mapping_mistakes(key, topic, pack.sources[name])):
            raise StreamappError("\n".join(f"{pack.path}: {mistake}" for mistake in mistakes))
        if topic.name in map(settings.topic, pack.sources):
            raise StreamappError(
                f"{pack.path}: {key}.name: the bridge writes {topic.name}; use another --prefix"
            )
    return list(topics)


def _passing(error: KafkaException | RegistryBusyError) -> str:
    """What happened, if trying again can help."""
    if isinstance(error, RegistryBusyError):
        return str(error)
    cause = error.args[0]
    if cause.code() in _FENCED:
        raise StreamappError("another bridge has taken over this stream; run one at a time")
    if cause.code() in _FORBIDDEN:
        raise StreamappError(f"Kafka refused the bridge: {cause.str()}")
    return str(cause.str())
