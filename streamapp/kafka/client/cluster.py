"""First contact with a cluster, and its failures in one readable line."""

import logging
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import AdminClient

from streamapp.errors import StreamappError
from streamapp.kafka.client.settings import KafkaSettings

REQUEST_TIMEOUT_S = 30.0
CONNECT_TIMEOUT_S = 15.0

_OUTAGE = {
    KafkaError._TIMED_OUT,
    KafkaError._TIMED_OUT_QUEUE,
    KafkaError._TRANSPORT,
    KafkaError._ALL_BROKERS_DOWN,
    KafkaError._DESTROY_BROKER,
    KafkaError.REQUEST_TIMED_OUT,
    KafkaError.NOT_CONTROLLER,
    KafkaError.LEADER_NOT_AVAILABLE,
    KafkaError.COORDINATOR_NOT_AVAILABLE,
}


class OutageError(StreamappError):
    """Kafka does not answer. Nothing says that our settings are at fault."""


def connect(settings: KafkaSettings, timeout: float = CONNECT_TIMEOUT_S) -> AdminClient:
    """An admin client that has reached the cluster and logged in."""
    errors: list[KafkaError] = []
    if settings.tokens:
        settings.tokens.current()
    config = settings.client_config()
    config["error_cb"] = errors.append
    with kafka_errors("the Kafka settings were refused"):
        admin = AdminClient(config)
    deadline = time.monotonic() + timeout
    wait = 1.0
    while True:
        try:
            admin.list_topics(timeout=wait)
        except KafkaException:
            admin.poll(0)
        else:
            return admin
        for error in errors:
            if error.code() == KafkaError._AUTHENTICATION:
                raise StreamappError(f"Kafka at {settings.broker} refused the login: {_reason(error)}")
            if error.code() == KafkaError._SSL:
                raise StreamappError(f"no TLS connection to Kafka at {settings.broker}: {_reason(error)}")
        if time.monotonic() > deadline:
            causes = [_reason(error) for error in errors if error.code() != KafkaError._ALL_BROKERS_DOWN]
            raise OutageError(
                f"cannot reach Kafka at {settings.broker}: {causes[-1] if causes else 'no answer'}"
            )
        wait += 1


def wait_for_cluster(settings: KafkaSettings) -> None:
    """For a service, which a restart would bring no nearer to Kafka. A refused login is still raised."""
    while True:
        try:
            connect(settings)
        except OutageError as error:
            logging.getLogger(__name__).warning("Waiting for Kafka: %s", error)
        else:
            return


def cluster_id(admin: AdminClient) -> str:
    return admin.list_topics(timeout=REQUEST_TIMEOUT_S).cluster_id or ""


@contextmanager
def kafka_errors(doing: str) -> Iterator[None]:
    """Turns the client library's exception into one that users are meant to read."""
    try:
        yield
    except KafkaException as error:
        cause = error.args[0]
        kind = OutageError if cause.retriable() or cause.code() in _OUTAGE else StreamappError
        raise kind(f"{doing}: {_reason(cause)}") from error


def _reason(error: KafkaError) -> str:
    """librdkafka's text without the address before it and the connection state after it."""
    return re.sub(r"^\S+/(bootstrap|\d+): | \(after \d+ms in state.*", "", error.str())
