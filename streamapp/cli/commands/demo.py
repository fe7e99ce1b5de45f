"""`streamapp demo`"""

import json
import logging
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from streamapp.cli import options
from streamapp.cli.daemons import log_to_stderr
from streamapp.cli.kafka_options import KafkaConfig, Prefix, kafka_settings
from streamapp.cli.options import AllowModule, load_domain
from streamapp.errors import StreamappError


def demo(
    domain: options.Domain = "dublin",
    data: Annotated[
        Path | None, typer.Option(exists=True, help="Files to replay. By default, a simulated Dublin.")
    ] = None,
    broker: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="A real Kafka. By default, a broker in memory.")
    ] = None,
    port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, help="The dashboard's port. By default 8050, or else a free one."),
    ] = None,
    browser: Annotated[bool, typer.Option(help="Open the dashboard in a browser.")] = True,
    short: Annotated[
        bool,
        typer.Option(
            "--exit", help="Feed a short run from cold, flat out, print what the topics hold, and stop."
        ),
    ] = False,
    allow_unsupported: options.AllowUnsupported = False,
    allow_module: AllowModule = None,
    prefix: Prefix = None,
    kafka_config: KafkaConfig = None,
) -> None:
    """Run a broker, a worker, a feed and the dashboard together."""
    if not data and domain != "dublin":
        raise StreamappError(f"only dublin is simulated; give --data for {domain}")

    from streamapp.demo.show import run_demo
    from streamapp.demo.story import CUES, Story
    from streamapp.domains.domain import Domain
    from streamapp.sources.files import read_messages
    from streamapp.sources.simulator import Simulator

    log_to_stderr(logging.WARNING)
    with tempfile.TemporaryDirectory(prefix="streamapp-demo-") as folder:
        if data:
            loaded = load_domain(domain, allow_unsupported, allow_module)
            messages = read_messages(loaded.pack, data)
        else:
            simulator = Simulator() if short else Story()
            loaded, messages = Domain.load(simulator.write_pack(Path(folder))), simulator.messages(None)
        pack = loaded.pack
        cluster = (
            kafka_settings(pack.name, pack.sources, broker, prefix, None, kafka_config) if broker else None
        )
        counts = run_demo(loaded, messages, cluster, port, browser, short, None if data or short else CUES)
    if counts:
        print(json.dumps(counts))
    elif short:
        raise typer.Exit(130)
