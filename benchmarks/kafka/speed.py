"""The worker's throughput, delay and scale-out on real Kafka, with the full Dublin pipeline.

    python -m benchmarks.kafka.speed --data DATA/dublin

Each rate stands beside its peer's in the same run. A worker's clock runs from the moment that it has its
partition, with the input already in Kafka, until a read_committed consumer has its last window's output.
"""

import argparse
import itertools
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from datetime import datetime
from pathlib import Path

import msgspec
import numpy as np

from benchmarks.kafka.tail import Tail
from streamapp.domains import load_pack
from streamapp.domains.domain import Domain
from streamapp.evaluation.backtest import write_backtest
from streamapp.kafka.client.producing import InputProducer
from streamapp.kafka.client.topics import partition_of
from streamapp.pipeline.local import LocalPipeline
from streamapp.sources.files import read_messages
from streamapp.sources.messages import Message
from tests.kafka.broker import LocalKafka, wait_until
from tests.kafka.deployment import Deployment

DAY_END = datetime.fromisoformat("2025-07-15T00:00+01:00")
STREAMS = 8
Windows = list[list[Message]]
Figures = dict[str, float]


class Bench:
    def __init__(self, broker: str, folder: Path, data: Path) -> None:
        self._broker, self._folder, self._data = broker, folder, data
        self._day = self._windows()

    def single(self) -> Figures:
        """Ninety minutes of the morning, one reading to a message."""
        windows = self._from_rush_hour(self._day, 9)
        with self._deploy() as deployment:
            deployment.send(single for message in _flat(windows) for single in _split(message))
            bus = deployment.log_of("bus")
            command = [
                sys.executable,
                "-m",
                "benchmarks.kafka.idle_agent",
                self._broker,
                bus.topic,
                str(bus.end()),
            ]
            peer = float(subprocess.run(command, capture_output=True, check=True, text=True).stdout)
            rate = _readings(windows) / _work_off(deployment, len(windows))
        return {
            "messages": _readings(windows),
            "worker_per_s": rate,
            "idle_agent_per_s": peer,
            "ratio": rate / peer,
        }

    def batched(self) -> Figures:
        """A whole day, as `replay` sends it. The backtest is not charged for reading the files."""
        backtest, readings = LocalPipeline(Domain.load("dublin")), _readings(self._day)
        started = time.time()
        write_backtest(backtest, _flat(self._day), self._folder / "backtest")
        peer = readings / (time.time() - started)
        with self._deploy() as deployment:
            deployment.send(_flat(self._day))
            rate = readings / _work_off(deployment, len(self._day))
        return {"readings": readings, "worker_per_s": rate, "backtest_per_s": peer, "ratio": rate / peer}

    def delay(self) -> Figures:
        """Every route ten times over. Each window's last batch is sent when the worker has read the rest."""
        delays, routes = [], set()
        with (
            self._deploy() as deployment,
            InputProducer(deployment.settings, deployment.pack.sources) as producer,
        ):
            worker = deployment.start_worker(session=None).wait_ready()
            scores, predictions = Tail(deployment, "scores"), Tail(deployment, "predictions")
            forecasts, horizons = 0, len(deployment.pack.target.horizons)
            for window in self._from_rush_hour(self._day, 50):
                messages = [copy for message in window for copy in _ten_times(message)]
                last = max(number for number, message in enumerate(messages) if message.readings)
                for message in messages[:last]:
                    producer.send(message)
                producer.flush()
                # Live, these would be spread over ten minutes.
                time.sleep(_readings([messages]) / 150_000)
                sent = time.time()
                for message in messages[last:]:
                    producer.send(message)
                observed = json.loads(next(iter(scores)).value())["observed"]
                forecasts += len(observed) * horizons
                delays.append(predictions.wait_for(forecasts) - sent)
                routes.update(observed)
            memory = worker.metric("process_resident_memory_bytes")
        p50, p99 = np.percentile(delays, [50, 99])
        return {
            "windows": len(delays),
            "routes": len(routes),
            "p50_s": p50,
            "p99_s": p99,
            "worker_mb": memory / 1e6,
        }

    def scale_out(self) -> Figures:
        """Eight streams on eight partitions, 90 minutes each. The clock starts when sending does."""
        names = {partition_of(name, STREAMS): name for name in (f"city-{n}" for n in range(200))}
        streams = [self._from_rush_hour(self._windows(name), 9) for name in names.values()]
        windows = [window for same_time in zip(*streams, strict=True) for window in same_time]
        one, two = (_readings(windows) / self._share(windows, workers) for workers in (1, 2))
        return {"readings": _readings(windows), "one_worker_per_s": one, "two_per_s": two, "ratio": two / one}

    def _share(self, windows: Windows, count: int) -> float:
        with self._deploy(STREAMS) as deployment:
            workers = [deployment.start_worker(session=None) for _ in range(count)]
            share = STREAMS // count
            wait_until(
                lambda: all(w.metric("streamapp_partition_ready") == share for w in workers), "a balance"
            )
            started = time.time()
            deployment.send(_flat(windows))
            return Tail(deployment, "scores", STREAMS).wait_for(len(windows)) - started

    def _deploy(self, partitions: int = 1) -> Deployment:
        return Deployment(self._broker, "dublin", self._folder, partitions)

    def _windows(self, stream: str | None = None) -> Windows:
        pack = load_pack("dublin")
        messages = read_messages(pack, self._data, DAY_END, stream)

        def window_end(message: Message) -> float:
            return (
                (message.time // pack.window.size + 1) * pack.window.size
                if message.readings
                else message.time
            )

        return [list(window) for _, window in itertools.groupby(messages, window_end)]

    @staticmethod
    def _from_rush_hour(windows: Windows, count: int) -> Windows:
        start = DAY_END.timestamp() - 16 * 3600
        return [window for window in windows if window[0].time >= start][:count]


def _work_off(deployment: Deployment, windows: int) -> float:
    deployment.start_worker(session=None).wait_for_log("Assigned partitions")
    started = time.time()
    return Tail(deployment, "scores").wait_for(windows) - started


def _flat(windows: Windows) -> Iterator[Message]:
    return itertools.chain.from_iterable(windows)


def _readings(windows: Windows) -> int:
    return sum(message.readings for message in _flat(windows))


def _split(message: Message) -> list[Message]:
    if not message.readings:
        return [message]
    rows = msgspec.json.decode(message.payload, type=list[msgspec.Raw])
    return [message._replace(payload=bytes(row), readings=1) for row in rows]


def _ten_times(message: Message) -> list[Message]:
    if message.source != "bus" or not message.readings:
        return [message]
    assert b'"route":"' in message.payload
    return [
        message._replace(payload=message.payload.replace(b'"route":"', b'"route":"%d-' % copy))
        for copy in range(10)
    ]


def main() -> None:
    parts: dict[str, Callable[[Bench], Figures]] = {
        part.__name__: part for part in (Bench.single, Bench.batched, Bench.delay, Bench.scale_out)
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--only", choices=parts, action="append")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, LocalKafka(Path(scratch) / "kafka") as kafka:
        bench = Bench(kafka.address, Path(scratch), options.data)
        for name in options.only or parts:
            figures = {key: round(value, 2) for key, value in parts[name](bench).items()}
            print(name, json.dumps(figures), flush=True)


if __name__ == "__main__":
    main()
