"""`streamapp experiments`"""

import tempfile
from datetime import datetime
from enum import StrEnum, auto
from pathlib import Path
from typing import Annotated

import typer

from streamapp.cli.options import AllowModule, AllowUnsupported, Domain, Until, load_domain, parse_time
from streamapp.cli.progress import progress_bar
from streamapp.errors import StreamappError

SIMULATED_WINDOWS = 2016


class Part(StrEnum):
    SKILL = auto()
    EMBEDDINGS = auto()
    CONSISTENCY = auto()
    LEARNERS = auto()
    BASELINES = auto()
    ABLATIONS = auto()


def experiments(
    domain: Domain,
    out: Annotated[Path, typer.Option(file_okay=False, help="The folder for the tables and charts.")],
    data: Annotated[
        Path | None,
        typer.Option(exists=True, help="The files to read. Without it, two simulated weeks of dublin."),
    ] = None,
    scored_from: Annotated[
        datetime | None,
        typer.Option(
            parser=parse_time, metavar="TIME", help="Score from this time. By default, the last third."
        ),
    ] = None,
    only: Annotated[list[Part] | None, typer.Option(help="Run this part alone. May be repeated.")] = None,
    forecasts: Annotated[int, typer.Option(min=10, help="The size of the sample for slow models.")] = 3000,
    until: Until = None,
    allow_unsupported: AllowUnsupported = False,
    allow_module: AllowModule = None,
) -> None:
    """Run the paper's experiments, the baselines and the ablations."""
    from threadpoolctl import threadpool_limits

    from streamapp.domains.domain import Domain
    from streamapp.evaluation.experiments.running import run_experiments
    from streamapp.evaluation.experiments.tables import write_tables
    from streamapp.sources.files import read_messages
    from streamapp.sources.simulator import Simulator

    if data:
        loaded = load_domain(domain, allow_unsupported, allow_module)
        messages = read_messages(loaded.pack, data, until)
    elif domain == "dublin":
        simulator = Simulator()
        with tempfile.TemporaryDirectory() as folder:
            loaded = Domain.load(simulator.write_pack(Path(folder)))
        messages = (
            m for m in simulator.messages(SIMULATED_WINDOWS) if not until or m.time < until.timestamp()
        )
    else:
        raise StreamappError("give --data; only dublin can be simulated")

    out.mkdir(parents=True, exist_ok=True)
    title = f"Experiments on {loaded.pack.name}" + (" (simulated data)" if loaded.pack.simulated else "")
    tables = []
    with threadpool_limits(1):
        for table in run_experiments(
            loaded, messages, only or list(Part), scored_from, forecasts, progress_bar
        ):
            print(table.markdown(), flush=True)
            tables.append(table)
            write_tables(title, tables, out)
    print(f"Brackets hold 95% block-bootstrap intervals. See {out / 'experiments.html'}.")
