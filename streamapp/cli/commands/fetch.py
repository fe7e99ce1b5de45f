"""`streamapp fetch`"""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from streamapp.cli.progress import progress_bar


def fetch(
    name: Annotated[Literal["beijing"], typer.Argument(help="The data set.")],
    to: Annotated[
        Path | None, typer.Option(file_okay=False, help="The folder to fill. By default, in your cache.")
    ] = None,
    origin: Annotated[
        str | None,
        typer.Option("--from", metavar="URL|ZIP", help="A mirror or a copy of the publisher's zip."),
    ] = None,
) -> None:
    """Download public data once, and print its folder for --data."""
    from platformdirs import user_cache_path

    from streamapp.sources.public_data import CREDIT, URL, fetch_beijing, is_cached

    folder = to or user_cache_path("streamapp") / name
    if not is_cached(folder):
        with progress_bar("Download") as progress:
            fetch_beijing(folder, origin or URL, progress)
    print(CREDIT, file=sys.stderr)
    print(folder)
