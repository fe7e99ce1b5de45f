"""Ontology files, with their imports and JSON-LD contexts, all from the local disk."""

import re
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname
from xml.etree import ElementTree

from streamapp.errors import StreamappError
from streamapp.reasoning.owl.documents import MAX_BYTES, Triple, read_triples
from streamapp.reasoning.owl.neighbours import Neighbours, comparable, ontology_names
from streamapp.reasoning.owl.vocabulary import OWL

_SUFFIXES = ("", ".ttl", ".owl", ".rdf", ".nt", ".jsonld", ".json")
_CATALOG = "catalog-v001.xml"
_XML = re.compile(r"<(\?xml|!|[\w.:-]+\s)")
_JSON = re.compile(r"(\[\s*)?\{|\[\s*\]\s*$")
_OTHER_SYNTAX = re.compile(r"^(Prefix|Ontology)\s*[(:]|^format-version:", re.MULTILINE)


def read_files(paths: Sequence[Path]) -> list[Triple]:
    triples: list[Triple] = []
    done: set[Path] = set()
    provided: set[str] = set()
    imports: list[tuple[Path, str]] = []
    neighbours = Neighbours(_parse_if_ontology)

    def read(path: Path) -> None:
        if path.resolve() in done:
            return
        done.add(path.resolve())
        found = _parse(path, _read_bytes(path), f"f{len(done)}b")
        triples.extend(found)
        provided.update(ontology_names(found))
        imports.extend((path, str(target)) for _, predicate, target in found if predicate == OWL + "imports")

    for path in paths:
        read(Path(path))
    for importer, iri in imports:
        folders = dict.fromkeys(Path(path).parent for path in (importer, *paths))
        if comparable(iri) not in provided and (local := _imported(iri, importer, folders, neighbours)):
            read(local)
            provided.add(comparable(iri))
    for importer, iri in imports:
        if comparable(iri) not in provided:
            raise StreamappError(
                f"{importer} imports {iri}, and nothing is fetched from the network. Put a file that "
                f"declares that ontology IRI beside {importer.name}, or list one in {_CATALOG}"
                + "".join(f"\n  {hint}" for hint in neighbours.hints(iri))
            )
    return triples


def _imported(iri: str, importer: Path, folders: Iterable[Path], neighbours: Neighbours) -> Path | None:
    """What a file declares outranks its name: SAREF's IRI ends in `core`, as anyone's file may be called."""
    located = _locate(iri, importer.parent)
    exact = iri in _catalog(importer.parent) or iri.startswith("file:")
    if located and (exact or neighbours.declares(located, iri)):
        return located
    if declaring := neighbours.declaring(iri, folders):
        return declaring
    return None if located and located.samefile(importer) else located


def _parse(path: Path, data: bytes, scope: str) -> list[Triple]:
    base, contexts = path.resolve().as_uri(), partial(_read_context, path)
    return read_triples(data, _format_of(data, path), str(path), base, scope, contexts)


def _parse_if_ontology(path: Path) -> list[Triple]:
    """Data files may lie beside an ontology, and are not worth parsing."""
    data = _read_bytes(path)
    return _parse(path, data, "b") if b"Ontology" in data else []


def _read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(MAX_BYTES + 1)
    except OSError as error:
        raise StreamappError(f"cannot read {path}: {error.strerror}") from None


def _format_of(data: bytes, path: Path) -> str:
    """Goes by content, because Protégé saves every syntax as .owl."""
    start = data[:4096].decode("utf-8-sig", errors="ignore").lstrip()
    if _XML.match(start):
        return "rdf-xml"
    if _JSON.match(start):
        return "json-ld"
    if _OTHER_SYNTAX.match(start):
        raise StreamappError(
            f"{path} is in functional, Manchester or OBO syntax; save it as Turtle or RDF/XML"
        )
    return "turtle"


def _read_context(document: Path, reference: str) -> bytes:
    local = _locate(reference, document.parent)
    if local is None:
        raise StreamappError(
            f"{document} refers to the context {reference}, and nothing is fetched from the network. "
            f"Put a copy beside it, or list one in {_CATALOG}"
        )
    return _read_bytes(local)


def _locate(iri: str, folder: Path) -> Path | None:
    """The file that Protégé's catalog gives, or that the IRI is the path of, or that has its last name."""
    try:
        address = urlsplit(_catalog(folder).get(iri, iri))
        path = Path(url2pathname(address.path))
        candidates = [folder / path] if address.scheme in ("", "file") and not address.netloc else []
        candidates += [folder / (path.name + suffix) for suffix in _SUFFIXES]
        return next((candidate for candidate in candidates if candidate.is_file()), None)
    except (ValueError, OSError):
        return None


def _catalog(folder: Path) -> dict[str, str]:
    path = folder / _CATALOG
    if not path.is_file():
        return {}
    try:
        entries = ElementTree.fromstring(_read_bytes(path)).iterfind(".//{*}uri")
    except ElementTree.ParseError as error:
        raise StreamappError(f"{path}: {error}") from None
    return {entry.get("name", ""): entry.get("uri", "") for entry in entries}
