"""The simulator as an endless feed to a real broker."""

import signal
from contextlib import suppress
from datetime import datetime

import msgspec

from streamapp.domains import Pack
from streamapp.kafka.client.cluster import connect, kafka_errors
from streamapp.kafka.client.producing import InputProducer
from streamapp.kafka.client.reading import PartitionLog
from streamapp.kafka.client.settings import KafkaSettings
from streamapp.kafka.client.topics import Layout, input_partitions, partition_of
from streamapp.sources.pacing import paced
from streamapp.sources.simulator import START, Simulator
from streamapp.times import to_datetime


class _Watermark(msgspec.Struct):
    watermark: datetime


def feed_simulated(
    pack: Pack, settings: KafkaSettings, partitions: int | None, seed: int, speed: float
) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), InputProducer(settings, pack.sources, Layout(partitions)) as producer:
        start = _resume_time(pack, settings)
        print(
            f"Sending simulated readings from {start:%Y-%m-%d %H:%M}, at {speed:g} times real time.",
            flush=True,
        )
        for message in paced(pack, Simulator(seed, start=start).messages(None), speed):
            producer.send(message)


def _resume_time(pack: Pack, settings: KafkaSettings) -> datetime:
    """Past the window that an earlier run was in, since workers would refuse anything before as late."""
    admin, topic = connect(settings), settings.topic(next(iter(pack.sources)))
    partition = partition_of(pack.name, input_partitions(admin, [topic], None))
    log, start = PartitionLog(settings, admin, topic, partition), START
    with kafka_errors(f"cannot read {topic}"):
        for record in log.read(max(log.start(), log.end() - 100), log.end()):
            with suppress(msgspec.DecodeError):
                last = msgspec.json.decode(record.value() or b"", type=_Watermark).watermark
                start = max(start, to_datetime(last.timestamp() + pack.window.size))
    return start
