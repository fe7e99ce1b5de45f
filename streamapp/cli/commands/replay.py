"""`streamapp replay`"""

import time
from typing import Annotated

import typer

from streamapp.cli.kafka_options import (
    WEEK,
    Broker,
    KafkaConfig,
    Partitions,
    Prefix,
    Replication,
    Retention,
    Topic,
    kafka_settings,
    parse_speed,
)
from streamapp.cli.options import Data, Domain, Stream, Until
from streamapp.cli.progress import progress_bar


def replay(
    domain: Domain,
    data: Data,
    broker: Broker,
    until: Until = None,
    speed: Annotated[
        float | None,
        typer.Option(parser=parse_speed, metavar="X", help="X times real time. By default, flat out."),
    ] = None,
    stream: Stream = None,
    prefix: Prefix = None,
    topic: Topic = None,
    kafka_config: KafkaConfig = None,
    partitions: Partitions = None,
    replication: Replication = None,
    retention: Retention = WEEK,
) -> None:
    """Produce files to the input topics in time order, with watermarks."""
    from streamapp.domains import load_pack
    from streamapp.kafka.client.producing import InputProducer
    from streamapp.kafka.client.topics import Layout
    from streamapp.sources.files import read_messages
    from streamapp.sources.pacing import paced
    from streamapp.times import to_iso

    pack = load_pack(domain)
    settings = kafka_settings(pack.name, pack.sources, broker, prefix, topic, kafka_config)
    messages, readings = read_messages(pack, data, until, stream, now=time.time()), 0
    layout = Layout(partitions, replication, retention)
    with InputProducer(settings, pack.sources, layout) as producer, progress_bar("Replay") as progress:
        for message in paced(pack, messages, speed) if speed else messages:
            producer.send(message)
            readings += message.readings
            progress(message.progress)
    print(f"Sent {readings:,} readings, up to {to_iso(message.time)}.")
