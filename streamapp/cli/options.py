"""Options that several commands share."""

import re
import sys
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from streamapp.records.base import STREAM_NAME

if TYPE_CHECKING:
    from streamapp.domains import domain as domains


def parse_time(text: str) -> datetime:
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        raise typer.BadParameter(f"{text!r} is not an ISO 8601 time, such as 2025-07-14T08:00Z") from None
    return time if time.tzinfo else time.replace(tzinfo=UTC)


def parse_stream(name: str) -> str:
    if not re.fullmatch(STREAM_NAME, name):
        raise typer.BadParameter("use up to 64 letters, digits, dots, - and _")
    return name


Domain = Annotated[str, typer.Option(help="dublin, beijing, or the folder of your own pack.")]
Data = Annotated[Path, typer.Option(exists=True, help="The files to read, laid out as the pack says.")]
Stream = Annotated[
    str | None,
    typer.Option(parser=parse_stream, metavar="NAME", help="The stream. By default the domain's name."),
]
Until = Annotated[
    datetime | None,
    typer.Option(parser=parse_time, metavar="TIME", help="Keep readings before this time (UTC if no zone)."),
]
AllowUnsupported = Annotated[
    bool, typer.Option("--allow-unsupported", help="Go on without the axioms that the reasoner cannot use.")
]
Relearn = Annotated[
    bool,
    typer.Option(
        "--rebuild", help="If the levels are new, let the saved models learn them from their samples."
    ),
]
AllowModule = Annotated[
    list[str] | None,
    typer.Option(
        metavar="MODULE",
        envvar="STREAMAPP_ALLOW_MODULE",
        help="Let the pack's model come from this module, installed or in this folder. May be repeated.",
    ),
]


def load_domain(domain: str, allow_unsupported: bool, allow_module: list[str] | None) -> "domains.Domain":
    from streamapp.domains import domain as domains

    if allow_module:
        sys.path.append(str(Path.cwd()))
    return domains.Domain.load(domain, allow_unsupported=allow_unsupported, allow_modules=allow_module or ())
