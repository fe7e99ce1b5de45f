"""`streamapp init`"""

import shlex
from pathlib import Path
from typing import Annotated, Literal

import typer

from streamapp.cli.kafka_options import parse_duration
from streamapp.errors import StreamappError
from streamapp.times import Duration

_PANEL = "What the sample does not show"


def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", file_okay=False, help="Where to write the pack.")],
    sample: Annotated[
        Path | None,
        typer.Option("--from", exists=True, dir_okay=False, help="Readings as CSV, JSON Lines or Parquet."),
    ] = None,
    gtfs: Annotated[
        Path | None, typer.Option(exists=True, help="A GTFS folder or zip, for a pack that extends dublin.")
    ] = None,
    target: Annotated[
        str | None, typer.Option(help="The column to forecast.", rich_help_panel=_PANEL)
    ] = None,
    key: Annotated[
        str | None, typer.Option(help="The column that names what was measured.", rich_help_panel=_PANEL)
    ] = None,
    time: Annotated[
        str | None, typer.Option(help="The time column, or several with commas.", rich_help_panel=_PANEL)
    ] = None,
    window: Annotated[
        Duration | None,
        typer.Option(parser=parse_duration, metavar="DURATION", help="Like 10min.", rich_help_panel=_PANEL),
    ] = None,
    timezone: Annotated[
        str | None, typer.Option(help="The zone of times that name none.", rich_help_panel=_PANEL)
    ] = None,
    day_first: Annotated[
        bool | None,
        typer.Option("--day-first/--month-first", help="How to read 01/02/2025.", rich_help_panel=_PANEL),
    ] = None,
    decimal: Annotated[
        Literal[".", ","] | None, typer.Option(help="How to read 1.234.", rich_help_panel=_PANEL)
    ] = None,
    country: Annotated[
        str | None,
        typer.Option(
            help="For public holidays, like NZ. By default, that of the time zone.", rich_help_panel=_PANEL
        ),
    ] = None,
    region: Annotated[
        str | None, typer.Option(help="For regional holidays too, like AUK.", rich_help_panel=_PANEL)
    ] = None,
) -> None:
    """Write a working pack to edit, from a sample of readings or a GTFS timetable."""
    from streamapp.authoring.countries import choose_holidays
    from streamapp.authoring.network import network_pack
    from streamapp.authoring.sample import Hints, outline
    from streamapp.authoring.scaffold import Scaffold

    if sample and not gtfs:
        found = outline(sample, Hints(time, key, target, window, timezone, day_first, decimal))
        scaffold = Scaffold(folder.resolve().name, found)
        holidays, days_off = choose_holidays(country, region, str(found.files.get("timezone", "UTC")))
        files = {"pack.toml": scaffold.pack(holidays), "ontology.ttl": scaffold.ontology()}
        summary = (
            f"It forecasts {found.target} for each {found.key or 'file'} in windows of {found.window}: "
            f"Normal up to {found.bounds[0]:g}, Elevated up to {found.bounds[1]:g}, then High.\n{days_off}\n"
            f"Next: {shlex.join(['streamapp', 'check', '--domain', str(folder), '--data', str(sample)])}"
        )
    elif gtfs and not sample:
        files, summary = network_pack(gtfs, country, region)
    else:
        raise StreamappError("give either --from or --gtfs")
    if taken := [name for name in files if (folder / name).exists()]:
        raise StreamappError(f"{folder / taken[0]} exists, and is not overwritten; choose another folder")
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")
    print(f"Wrote {' and '.join(str(folder / name) for name in files)}.\n{summary}")
