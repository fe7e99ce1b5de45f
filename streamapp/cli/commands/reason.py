"""`streamapp reason`: the entailments of ontology files."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from streamapp.errors import StreamappError


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"
    TURTLE = "turtle"
    N_TRIPLES = "n-triples"
    RDF_XML = "rdf-xml"
    JSON_LD = "json-ld"


def reason(
    files: Annotated[list[Path], typer.Argument(help="Turtle, RDF/XML, N-Triples or JSON-LD.")],
    as_json: Annotated[bool, typer.Option("--json", help="Short for --format json.")] = False,
    format: Annotated[Format, typer.Option(help="The RDF formats hold the entailments alone.")] = Format.TEXT,
    explain: Annotated[
        bool, typer.Option("--explain", help="Give a minimal reason for each inference, or for the clash.")
    ] = False,
    about: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Keep entailments with this IRI, name or label. Repeat to narrow."),
    ] = None,
) -> None:
    """Print the entailments of the files taken together."""
    from streamapp.reasoning import load_ontology
    from streamapp.reasoning.answer import Answer

    if as_json and format not in (Format.TEXT, Format.JSON):
        raise StreamappError(f"--json and --format {format} ask for different output; give one")
    format = Format.JSON if as_json else format
    if explain and format not in (Format.TEXT, Format.JSON):
        raise StreamappError("--explain goes with text or JSON output, not with RDF")
    answer = Answer(load_ontology(files), about or (), explain)
    if format is Format.JSON:
        typer.echo(answer.as_json())
    elif format is Format.TEXT:
        typer.echo(answer.as_text())
    else:
        typer.echo(answer.as_rdf(format))
        for line in answer.warnings():
            print(line, file=sys.stderr)
