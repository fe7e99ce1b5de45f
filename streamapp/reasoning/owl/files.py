"""Ontology files, with their imports and JSON-LD contexts, all from the local disk."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname
from xml.etree import ElementTree

from streamapp.errors import StreamappError
from streamapp.reasoning.owl.documents import MAX_BYTES, Triple, read_triples
from streamapp.reasoning.owl.vocabulary import OWL, TYPE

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

    def read(path: Path) -> None:
        if path.resolve() in done:
            return
        done.add(path.resolve())
        data = _read_bytes(path)
        base, contexts = path.resolve().as_uri(), partial(_read_context, path)
        found = read_triples(data, _format_of(data, path), str(path), base, f"f{len(done)}b", contexts)
        triples.extend(found)
        provided.update(ontology_names(found))
        imports.extend((path, str(target)) for _, predicate, target in found if predicate == OWL + "imports")

    for path in paths:
        read(Path(path))
    for importer, iri in imports:
        if iri.rstrip("#/") not in provided and (local := _locate(iri, importer.parent)):
            read(local)
            provided.add(iri.rstrip("#/"))
    for importer, iri in imports:
        if iri.rstrip("#/") not in provided:
            raise StreamappError(
                f"{importer} imports {iri}, and nothing is fetched from the network. Give a copy of it as "
                f"another file, put one beside {importer.name}, or list one in {_CATALOG}"
            )
    return triples


def ontology_names(triples: list[Triple]) -> set[str]:
    """The IRIs by which these triples may be imported."""
    names = {
        subject for subject, predicate, target in triples if (predicate, target) == (TYPE, OWL + "Ontology")
    }
    names |= {str(target) for _, predicate, target in triples if predicate == OWL + "versionIRI"}
    return {name.rstrip("#/") for name in names}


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
