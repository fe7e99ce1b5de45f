"""Options of every command that speaks to Kafka."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from streamapp.errors import StreamappError
from streamapp.kafka.settings import KafkaSettings, read_security
from streamapp.records import OUTPUTS

_PANEL = "Kafka"

Broker = Annotated[
    str,
    typer.Option(
        envvar="STREAMAPP_BROKER", metavar="HOST:PORT", help="Bootstrap servers.", rich_help_panel=_PANEL
    ),
]
Prefix = Annotated[
    str | None,
    typer.Option(
        envvar="STREAMAPP_PREFIX",
        help="Topics are called <prefix>.<name>. By default the domain's name.",
        rich_help_panel=_PANEL,
    ),
]
Topic = Annotated[
    list[str] | None,
    typer.Option(
        metavar="NAME=TOPIC",
        help="Another name for one topic, such as bus=gtfs.delays. May be repeated.",
        rich_help_panel=_PANEL,
    ),
]
KafkaConfig = Annotated[
    Path | None,
    typer.Option(
        envvar="STREAMAPP_KAFKA_CONFIG",
        exists=True,
        dir_okay=False,
        help="SASL and TLS properties, one name=value to a line. STREAMAPP_KAFKA_* variables override them.",
        rich_help_panel=_PANEL,
    ),
]


def kafka_settings(
    domain: str,
    sources: Iterable[str],
    broker: str,
    prefix: str | None = None,
    topic: list[str] | None = None,
    kafka_config: Path | None = None,
) -> KafkaSettings:
    """The settings that the four options above describe, for a pack's name and sources."""
    known = [*sources, *(record.topic for record in OUTPUTS), "state"]
    names = {}
    for pair in topic or []:
        name, _, value = pair.partition("=")
        if name not in known or not value:
            raise StreamappError(f"--topic {pair}: expected NAME=TOPIC, with NAME one of {', '.join(known)}")
        names[name] = value
    settings = KafkaSettings(broker, prefix or domain, names, read_security(kafka_config))
    topics = [settings.topic(name) for name in known]
    if shared := next((name for name in topics if topics.count(name) > 1), None):
        raise StreamappError(f"the topic {shared} cannot serve two purposes")
    return settings
