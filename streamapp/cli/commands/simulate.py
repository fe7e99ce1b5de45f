"""`streamapp simulate`"""

from pathlib import Path
from typing import Annotated

import typer

from streamapp.cli.kafka_options import KafkaConfig, Partitions, Prefix, Topic, kafka_settings, parse_speed
from streamapp.errors import StreamappError


def simulate(
    write_pack: Annotated[
        Path | None,
        typer.Option(
            file_okay=False,
            metavar="DIR",
            help="Write the simulated network's pack, for the --domain of workers and the dashboard.",
        ),
    ] = None,
    broker: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Produce simulated readings until stopped.")
    ] = None,
    speed: Annotated[float, typer.Option(parser=parse_speed, metavar="X", help="X times real time.")] = 300,
    seed: Annotated[int, typer.Option(help="The same seed gives the same readings.")] = 0,
    prefix: Prefix = None,
    topic: Topic = None,
    kafka_config: KafkaConfig = None,
    partitions: Partitions = None,
) -> None:
    """The demo's simulated Dublin, as a feed for your own workers. It goes on from where it last stopped."""
    from streamapp.demo.simulated_feed import feed_simulated
    from streamapp.domains import load_pack
    from streamapp.sources.simulator import Simulator

    if not (write_pack or broker):
        raise StreamappError("give --write-pack, --broker or both")
    if write_pack:
        if (write_pack / "pack.toml").exists() and not load_pack(write_pack).simulated:
            raise StreamappError(
                f"{write_pack} holds a pack that is not the simulator's; choose another folder"
            )
        print(f"Wrote the simulated network's pack to {Simulator(seed).write_pack(write_pack)}.")
    if broker:
        pack = load_pack("dublin")
        settings = kafka_settings(pack.name, pack.sources, broker, prefix, topic, kafka_config)
        feed_simulated(pack, settings, partitions, seed, speed)
