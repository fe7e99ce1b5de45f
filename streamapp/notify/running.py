"""Delivers to each receiver in a thread of its own, so that a dead one holds up no other."""

import logging
import threading
import time
from collections.abc import Mapping
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from contextlib import closing

from confluent_kafka import KafkaError, KafkaException
from prometheus_client import CollectorRegistry, Counter, Gauge

from streamapp.domains import Pack
from streamapp.errors import StreamappError
from streamapp.kafka.client.settings import KafkaSettings
from streamapp.notify.following import Follower
from streamapp.notify.receivers import open_receiver
from streamapp.notify.rules import Rules
from streamapp.notify.watching import Notice, Watch

FIRST_RETRY_S, LONGEST_RETRY_S = 1, 300
KAFKA_RETRY_S = 5
COMMIT_EVERY_S = 30
"""Even with nothing new, since Kafka forgets the offsets of a group that has long committed none."""

_FORBIDDEN = (KafkaError.TOPIC_AUTHORIZATION_FAILED, KafkaError.GROUP_AUTHORIZATION_FAILED)

log = logging.getLogger(__name__)


class Notifier:
    def __init__(
        self, pack: Pack, rules: Rules, settings: KafkaSettings, environment: Mapping[str, str]
    ) -> None:
        self._pack, self._rules, self._settings = pack, rules, settings
        self._receivers = {
            name: open_receiver(name, receiver, environment)
            for name, receiver in rules.receivers.items()
            if rules.of(name)
        }
        self._following: set[str] = set()
        self.registry = registry = CollectorRegistry()
        self._sent = Counter("streamapp_notify_sent", "Messages delivered.", ["receiver"], registry=registry)
        self._failed = Counter(
            "streamapp_notify_failures", "Attempts that failed.", ["receiver"], registry=registry
        )
        self._waiting = Gauge(
            "streamapp_notify_waiting_seconds",
            "How long a message has been tried for.",
            ["receiver"],
            registry=registry,
        )
        for metric in (self._sent, self._failed, self._waiting):
            for name in self._receivers:
                metric.labels(name)

    def unready(self) -> str | None:
        waiting = sorted(self._receivers.keys() - self._following)
        return f"not reading Kafka for {', '.join(waiting)}" if waiting else None

    def run(self, stop: threading.Event) -> None:
        with ThreadPoolExecutor(len(self._receivers)) as threads:
            running = [threads.submit(self._serve, name, stop) for name in self._receivers]
            wait(running, return_when=FIRST_COMPLETED)
            stop.set()
        for thread in running:
            thread.result()

    def _serve(self, receiver: str, stop: threading.Event) -> None:
        topics = {
            rule.topic
            for rule in self._rules.of(receiver).values()
            if rule.topic not in self._settings.lacking
        }
        while not stop.is_set():
            try:
                with closing(Follower(self._settings, receiver, topics)) as follower:
                    self._follow(receiver, follower, stop)
            except KafkaException as exception:
                self._following.discard(receiver)
                if (error := exception.args[0]).code() in _FORBIDDEN:
                    raise StreamappError(
                        f"{error.str()}; `streamapp topics` prints the ACLs to set up"
                    ) from None
                log.warning("%s; going back to the last commit in %d s", error.str(), KAFKA_RETRY_S)
                stop.wait(KAFKA_RETRY_S)

    def _follow(self, receiver: str, follower: Follower, stop: threading.Event) -> None:
        follower.open()
        watches = [
            Watch(self._pack, name, rule, self._rules.dashboard, follower.alerts)
            for name, rule in self._rules.of(receiver).items()
        ]
        self._following.add(receiver)
        log.info("Watching for %s", receiver)
        committed = time.monotonic()
        while not stop.is_set():
            records = follower.take()
            notices = [notice for watch in watches for notice in watch.notices(records)]
            for notice in sorted(notices, key=lambda notice: notice.window_start):
                if not self._deliver(receiver, notice, stop):
                    return
            if records or time.monotonic() - committed > COMMIT_EVERY_S:
                follower.commit()
                committed = time.monotonic()

    def _deliver(self, receiver: str, notice: Notice, stop: threading.Event) -> bool:
        """Until it is taken, or we are told to stop."""
        began, pause = time.monotonic(), FIRST_RETRY_S
        while problem := self._receivers[receiver](notice):
            self._failed.labels(receiver).inc()
            self._waiting.labels(receiver).set(time.monotonic() - began)
            log.warning(
                "%s did not take message %s: %s. Trying again in %d s", receiver, notice.id, problem, pause
            )
            if stop.wait(pause):
                return False
            pause = min(2 * pause, LONGEST_RETRY_S)
        self._waiting.labels(receiver).set(0)
        self._sent.labels(receiver).inc()
        log.info("Sent message %s to %s", notice.id, receiver)
        return True
