"""A streamapp worker against Quix Streams with River, on real Kafka, exactly once, for a day of Dublin.

    python -m venv ../quix && ../quix/bin/pip install -r benchmarks/peers/requirements.txt
    python -m benchmarks.peers.against_quix DATA/dublin --peer-python ../quix/bin/python

Both read the same messages, as `replay` sends them, and make the same forecasts. One runs while the other is
idle. A forecast counts once a read_committed consumer has it.

backlog: the day is in Kafka already. The clock starts when a system has its partition.
delay:   each window's readings have been read when the watermarks that end it are sent.
single:  as backlog, for 90 minutes of the morning, with one reading to a message.
"""

import argparse
import itertools
import os
import resource
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path

import msgspec
import numpy as np
from confluent_kafka import ConsumerGroupTopicPartitions
from sklearn.metrics import f1_score

from benchmarks.kafka.speed import _split
from benchmarks.kafka.tail import Tail
from streamapp import Domain, LocalPipeline, Snapshot
from streamapp.kafka.client.producing import InputProducer
from streamapp.records import Origin
from streamapp.sources.files import read_messages
from streamapp.sources.messages import Message
from streamapp.times import to_iso
from streamapp.windowing import Ingest
from tests.kafka.broker import LocalKafka, wait_until
from tests.kafka.deployment import ENVIRONMENT, Deployment, WorkerProcess

DAY_END = datetime.fromisoformat("2025-07-15T00:00+01:00")
MORNING = datetime.fromisoformat("2025-07-14T08:00+01:00")
OURS = "streamapp"


class Forecast(msgspec.Struct):
    entity: str
    window_start: datetime
    horizon_s: int
    label: str


class Window(msgspec.Struct):
    start: int
    messages: list[Message]
    closing: list[Message]
    """The watermarks that end it."""
    levels: dict[str, str]


class Bench:
    def __init__(self, broker: str, folder: Path, options: argparse.Namespace) -> None:
        self._broker, self._folder, self._peer_python = broker, folder, options.peer_python.absolute()
        self._systems, self._domain = [OURS, *(options.model or ["linear"])], Domain.load("dublin")
        self._horizons = self._domain.pack.target.horizons
        self._day = list(self._windows(options.data))[: options.windows]
        self._levels = {window.start: window.levels for window in self._day}

    def backlog(self) -> None:
        messages = [message for window in self._day for message in (*window.messages, *window.closing)]
        for system in self._systems:
            forecasts = self._work_off(system, self._day, messages)
            print(f"  macro-F1 by horizon: {self._scores(forecasts)}", flush=True)
        for one in forecasts:
            one.label = self._levels[one.window_start.timestamp()][one.entity]
        print(f"Persistence\n  macro-F1 by horizon: {self._scores(forecasts)}")

    def single(self) -> None:
        windows = [window for window in self._day if window.start >= MORNING.timestamp()][:9]
        batches = [message for window in windows for message in (*window.messages, *window.closing)]
        for system in self._systems:
            self._work_off(system, windows, [one for batch in batches for one in _split(batch)])

    def delay(self) -> None:
        delays: dict[str, list[float]] = {system: [] for system in self._systems}
        with ExitStack() as stack:
            deployments = {system: stack.enter_context(self._deploy()) for system in self._systems}
            producers = {
                system: stack.enter_context(InputProducer(own.settings, own.pack.sources))
                for system, own in deployments.items()
            }
            tails = {system: Tail(own, "predictions") for system, own in deployments.items()}
            for system, deployment in deployments.items():
                # Its default of a commit every 5 s would be nearly all of the peer's delay.
                self._start(system, deployment, "--commit-every=1")
            deployments[OURS].workers[0].wait_ready()
            expected = 0
            for window in self._day:
                expected += len(window.levels) * len(self._horizons)
                for producer in producers.values():
                    _send(producer, window.messages)
                for system in self._systems[1:]:
                    wait_until(lambda own=deployments[system]: _peer_has_read(own), "the peer to read")
                for system, producer in producers.items():
                    time.sleep(0.3)
                    sent = time.time()
                    _send(producer, window.closing)
                    delays[system].append(tails[system].wait_for(expected) - sent)
        for system, own in delays.items():
            median, ninetieth, longest = 1000 * np.percentile(own, [50, 90, 100])
            print(
                f"{_name(system)}: median {median:.0f} ms, 90th percentile {ninetieth:.0f} ms, "
                f"longest {longest:.0f} ms, of {len(own)} windows"
            )

    def _work_off(self, system: str, windows: list[Window], messages: list[Message]) -> list[Forecast]:
        expected = sum(len(window.levels) for window in windows) * len(self._horizons)
        readings = sum(message.readings for message in messages if message.source == "bus")
        used = _children_cpu_s()
        with self._deploy() as deployment:
            deployment.send(messages)
            process = self._start(system, deployment)
            process.wait_for_log("Assigned partitions" if system == OURS else "First message")
            started = time.time()
            values = [
                record.value() for record in itertools.islice(Tail(deployment, "predictions"), expected)
            ]
            seconds = time.time() - started
        print(
            f"{_name(system)}: {readings:,} readings and {expected:,} forecasts in {seconds:.1f} s, "
            f"{readings / seconds:,.0f} readings a second; {_children_cpu_s() - used:.0f} CPU s in all"
        )
        return [msgspec.json.decode(value, type=Forecast) for value in values]

    def _scores(self, forecasts: list[Forecast]) -> str:
        scores = []
        for horizon in self._horizons:
            pairs = [
                (truth, one.label)
                for one in forecasts
                if one.horizon_s == horizon
                and (truth := self._levels.get(one.window_start.timestamp() + horizon, {}).get(one.entity))
            ]
            scores.append(f"{f1_score(*zip(*pairs, strict=True), average='macro'):.3f}" if pairs else "none")
        return " ".join(scores)

    def _deploy(self) -> Deployment:
        return Deployment(self._broker, "dublin", self._folder)

    def _start(self, system: str, deployment: Deployment, *peer_flags: str) -> WorkerProcess:
        if system == OURS:
            return deployment.start_worker(session=None)
        settings = deployment.settings
        command = [self._peer_python, Path(__file__).with_name("quix_app.py"), self._broker]
        command += [settings.topic("bus"), settings.topic("predictions"), self._folder / settings.prefix]
        command += [f"--model={system}", *peer_flags]
        deployment.workers.append(
            WorkerProcess(command, self._folder / f"{settings.prefix}.log", ENVIRONMENT)
        )
        return deployment.workers[-1]

    def _windows(self, data: Path) -> Iterator[Window]:
        """With the level that each route had, which is what both systems are scored against."""
        pack, messages = self._domain.pack, []
        ingest = Ingest(pack)
        for offset, message in enumerate(read_messages(pack, data, DAY_END)):
            messages += [message] if message.readings else []
            for record in ingest.feed(message.source, message.payload, Origin(message.source, 0, offset)):
                if isinstance(record, Snapshot):
                    routes, start = record.observations["bus"], int(record.window_start.timestamp())
                    levels = np.searchsorted(self._domain.bounds, [own["delay"] for own in routes.values()])
                    names = {route: pack.target.levels[n] for route, n in zip(routes, levels, strict=True)}
                    watermark = msgspec.json.encode({"watermark": to_iso(start + record.window_s)})
                    closing = [
                        message._replace(source=s, payload=watermark, readings=0) for s in pack.sources
                    ]
                    yield Window(start, messages, closing, names)
                    messages = []


def _send(producer: InputProducer, messages: list[Message]) -> None:
    for message in messages:
        producer.send(message)
    producer.flush()


def _peer_has_read(deployment: Deployment) -> bool:
    assert deployment.workers[0].running, deployment.workers[0].log
    log = deployment.log_of("bus")
    group = f"quix-{log.topic}"
    found = deployment.admin.list_consumer_group_offsets([ConsumerGroupTopicPartitions(group)])[group]
    return sum(own.offset for own in found.result().topic_partitions) >= log.end()


def _children_cpu_s() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _name(system: str) -> str:
    return system if system == OURS else f"Quix Streams with River's {system} model"


def main() -> None:
    parts = {part.__name__: part for part in (Bench.backlog, Bench.delay, Bench.single)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--peer-python", type=Path, required=True)
    parser.add_argument("--model", choices=("linear", "tree", "bagging"), action="append")
    parser.add_argument("--only", choices=parts, action="append")
    parser.add_argument("--windows", type=int, help="only the day's first so many")
    options = parser.parse_args()
    LocalPipeline(Domain.load("dublin"))  # compiles, if this is a new installation
    with tempfile.TemporaryDirectory() as scratch, LocalKafka(Path(scratch) / "kafka") as kafka:
        bench = Bench(kafka.address, Path(scratch), options)
        for name in options.only or parts:
            print(f"\n{name}, at a load of {os.getloadavg()[0]:.1f}", flush=True)
            parts[name](bench)


if __name__ == "__main__":
    main()
