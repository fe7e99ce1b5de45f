"""Finds an imported ontology among neighbouring files, by the IRI that each declares."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from streamapp.errors import StreamappError
from streamapp.reasoning.owl.documents import Triple
from streamapp.reasoning.owl.vocabulary import OWL, TYPE, UNNAMED

_VERSION = r"v?\d[\d.-]*"
_SUFFIXES = {"", ".ttl", ".turtle", ".n3", ".nt", ".owl", ".rdf", ".rdfs", ".xml", ".jsonld", ".json", ".txt"}


def comparable(iri: str) -> str:
    """Publishers serve one ontology under all of these spellings.

    >>> comparable("https://www.w3.org/ns/sosa/") == comparable("http://www.w3.org/ns/sosa")
    True
    """
    return iri.rstrip("#/").replace("https://", "http://", 1)


def ontology_names(triples: list[Triple]) -> set[str]:
    """The IRIs by which these triples may be imported, made `comparable`."""
    names = {
        subject for subject, predicate, target in triples if (predicate, target) == (TYPE, OWL + "Ontology")
    }
    # Some copies of SAREF state their version only as text, while its extensions import it by number.
    names |= {
        f"{subject.rstrip('#/')}/v{target.removeprefix('v')}"
        for subject, predicate, target in triples
        if predicate == OWL + "versionInfo" and subject in names and re.fullmatch(_VERSION, target)
    }
    names |= {str(target) for _, predicate, target in triples if predicate == OWL + "versionIRI"}
    return set(map(comparable, names))


class _Neighbour(NamedTuple):
    names: set[str]
    content: tuple[int, frozenset[tuple[str, ...]]]
    """Equal for one ontology in two syntaxes."""


class Neighbours:
    """Reads each file at most once. One that is no ontology, or is broken, harms no other's import."""

    def __init__(self, read: Callable[[Path], list[Triple]]) -> None:
        self._read = read
        self._known: dict[Path, _Neighbour] = {}
        self._faults: list[str] = []

    def declares(self, path: Path, iri: str) -> bool:
        if path not in self._known:
            try:
                triples = self._read(path)
            except StreamappError as error:
                self._faults.append(str(error))
                triples = []
            named = frozenset(
                tuple(UNNAMED if part.startswith(UNNAMED) else str(part) for part in triple)
                for triple in triples
            )
            self._known[path] = _Neighbour(ontology_names(triples), (len(set(triples)), named))
        return comparable(iri) in self._known[path].names

    def declaring(self, iri: str, folders: Iterable[Path]) -> Path | None:
        """From the first of these folders that has one."""
        for folder in folders:
            files = (path for path in sorted(folder.iterdir()) if path.suffix.lower() in _SUFFIXES)
            visible = (path for path in files if path.is_file() and not path.name.startswith("."))
            found = [path for path in visible if self.declares(path, iri)]
            if len({self._known[path].content for path in found}) > 1:
                raise StreamappError(
                    f"{' and '.join(map(str, found))} declare {iri}, but differ. Import the version that you "
                    "mean by its version IRI, or move the others away"
                )
            if found:
                return found[0]
        return None

    def hints(self, iri: str) -> list[str]:
        """Why no file was found for this IRI, where that can be guessed: another version, or a fault."""
        unversioned = re.sub(f"[/#]{_VERSION}$", "", comparable(iri))
        others = [path for path, known in self._known.items() if unversioned in known.names]
        return [f"{path.name} is not marked as that version" for path in others] + self._faults
