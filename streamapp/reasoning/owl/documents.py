"""RDF documents to triples, within limits and without the network."""

import io
import json
import logging
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn, TypeAlias
from xml.parsers import expat
from xml.sax import SAXParseException

import rdflib
from rdflib.exceptions import ParserError
from rdflib.plugins.parsers.jsonld import to_rdf
from rdflib.plugins.parsers.notation3 import BadSyntax, RDFSink, SinkParser
from rdflib.store import Store

from streamapp.errors import StreamappError
from streamapp.reasoning.owl.vocabulary import OWL, UNNAMED

MAX_BYTES = 64 * 2**20
MAX_NESTING = 64
MAX_ENTITY_LENGTH = 1024
MAX_CONTEXTS = 64

Node: TypeAlias = str | rdflib.Literal
"""An IRI, a blank node's label or a literal. Test for the literal first, as it is a str too."""
Triple: TypeAlias = tuple[str, str, Node]
ContextReader: TypeAlias = Callable[[str], bytes]


class _Collector(Store):
    """Keeps triples in document order, and numbers blank nodes by it, so that no run differs."""

    def __init__(self, scope: str) -> None:
        super().__init__()
        self.collected: list[Triple] = []
        self._scope = scope
        self._names: dict[str, str] = {}
        """One string for each IRI, however often it is mentioned."""
        self._blanks: dict[rdflib.BNode, str] = {}

    def add(self, triple: Any, context: Any, quoted: bool = False) -> None:
        subject, predicate, target = triple
        if not isinstance(subject, rdflib.URIRef | rdflib.BNode) or not isinstance(predicate, rdflib.URIRef):
            raise ValueError(f"{subject.n3()} {predicate.n3()} cannot start a triple")
        name, role = self._name(subject), self._name(predicate)
        if not isinstance(target, rdflib.Literal):
            target = self._name(target)
        elif not target.isascii():
            target = rdflib.Literal(_whole_characters(target), target.language, target.datatype)
        self.collected.append((name, role, target))

    def _name(self, node: Any) -> str:
        if isinstance(node, rdflib.BNode):
            return self._blanks.setdefault(node, f"{UNNAMED}{self._scope}{len(self._blanks)}")
        if node.startswith(UNNAMED):
            raise ValueError(f"<{node}> is not an IRI")
        name = str(node) if node.isascii() else _whole_characters(node)
        return self._names.setdefault(name, name)


def _whole_characters(text: str) -> str:
    """Escapes can spell a character as two surrogates, or spell half of one, which nothing could print."""
    try:
        return text.encode("utf-16", "surrogatepass").decode("utf-16")
    except UnicodeError:
        raise ValueError(f"{ascii(str(text))[:80]} is not valid Unicode") from None


def read_triples(
    data: bytes, format: str, name: str, base: str, scope: str, read_context: ContextReader | None = None
) -> list[Triple]:
    """`name` is for messages. `scope` keeps this document's blank nodes apart from any other's."""
    if len(data) > MAX_BYTES:
        raise StreamappError(f"{name} is larger than the limit of {MAX_BYTES // 2**20} MiB")
    store = _Collector(scope)
    graph = rdflib.Graph(store, bind_namespaces="none")
    try:
        with _literals_as_written():
            if format in ("turtle", "n-triples"):
                _parse_turtle(data.decode("utf-8-sig"), graph, base, name)
            elif format == "rdf-xml":
                _check_xml(data, name)
                graph.parse(io.BytesIO(data), format="xml", publicID=base)
            elif format == "json-ld":
                content = _Contexts(name, read_context).inline(json.loads(data))
                to_rdf(content, graph, base, version=1.1)
                if content and not store.collected and "@context" not in content:
                    raise ValueError("it has no @context, and so makes no statements")
            else:
                raise StreamappError(f"{format!r} is not one of turtle, n-triples, rdf-xml and json-ld")
    except StreamappError:
        raise
    except Exception as error:  # rdflib's parsers answer malformed input with errors of any type.
        raise StreamappError(_describe(error, name, format, data)) from None
    return store.collected


def _describe(error: Exception, name: str, format: str, data: bytes) -> str:
    match error:
        case RecursionError():
            return _too_deep(name)
        case UnicodeDecodeError():
            line = data[: error.start].count(b"\n") + 1
            return f"{name}, line {line}: not UTF-8 text"
        case json.JSONDecodeError():
            return f"{name}, line {error.lineno}: {error.msg}"
        case expat.ExpatError():
            return f"{name}, line {error.lineno}: {expat.ErrorString(error.code)}"
        case SAXParseException():
            return f"{name}, line {error.getLineNumber()}: {error.getMessage()}"
        case ParserError() if place := re.search(r":(\d+):\d+: (.*)", str(error)):
            return f"{name}, line {place[1]}: {place[2]}"
    return f"{name} is not valid {format}: {error}"


def _too_deep(name: str) -> str:
    return f"{name} is nested deeper than the limit of {MAX_NESTING} levels"


@contextmanager
def _literals_as_written() -> Iterator[None]:
    """Stops rdflib from spelling out 1e999999999, and from logging a traceback for an ill-typed literal."""
    logger = logging.getLogger("rdflib.term")
    before = rdflib.NORMALIZE_LITERALS, logger.disabled
    rdflib.NORMALIZE_LITERALS, logger.disabled = False, True
    try:
        yield
    finally:
        rdflib.NORMALIZE_LITERALS, logger.disabled = before


class _TurtleParser(SinkParser):
    """Adds the nesting limit, and keeps the position, since rdflib's own count of lines runs ahead."""

    depth = 0
    position = 0

    def node(self, argstr: str, i: int, res: Any, subjectAlready: Any = None) -> int:  # noqa: N803
        self.position = i
        if self.depth > MAX_NESTING:
            raise RecursionError
        self.depth += 1
        end = super().node(argstr, i, res, subjectAlready)
        self.depth -= 1
        return end


def _parse_turtle(text: str, graph: rdflib.Graph, base: str, name: str) -> None:
    parser = _TurtleParser(RDFSink(graph), baseURI=base, turtle=True)
    try:
        parser.loadBuf(text + "\n")
    except (BadSyntax, ValueError, LookupError, AssertionError, AttributeError, TypeError) as error:
        position, why = (
            parser.position,
            str(error) if isinstance(error, ValueError) else "malformed statement",
        )
        if isinstance(error, BadSyntax):
            position, why = error._i if error._i >= 0 else position, error._why
        start = position if "newline" in why else len(text) - len(text[position:].lstrip())
        line = text.count("\n", 0, min(start, len(text.rstrip()))) + 1
        raise StreamappError(f"{name}, line {line}: {why}") from None


def _check_xml(data: bytes, name: str) -> None:
    """Protégé abbreviates namespaces with entities, so short internal ones are allowed."""
    parser = expat.ParserCreate(namespace_separator="")
    lengths: dict[str, int] = {}
    depth = 0

    def refuse(why: str) -> NoReturn:
        raise StreamappError(f"{name}, line {parser.CurrentLineNumber}: {why}")

    def declare(entity: str, is_parameter: bool, value: str | None, *_: str | None) -> None:
        if value is None or is_parameter:
            refuse(f"entity {entity} is external or a parameter, and those are never read")
        inner = re.findall(r"&(?!(?:amp|lt|gt|quot|apos);)([^#;]+);", value)
        lengths[entity] = len(value) + sum(lengths.get(other, MAX_ENTITY_LENGTH) for other in inner)
        if lengths[entity] > MAX_ENTITY_LENGTH:
            refuse(f"entity {entity} expands past the limit of {MAX_ENTITY_LENGTH} characters")

    def end_doctype() -> None:
        uses = re.findall(rb"&([^#;&]+);", data.replace(b"\0", b"")) if lengths else []
        if len(data) + sum(lengths.get(use.decode(errors="replace"), 0) for use in uses) > MAX_BYTES:
            refuse(f"its entities expand past the limit of {MAX_BYTES // 2**20} MiB")

    def start(tag: str, _: object) -> None:
        nonlocal depth
        if depth == 0 and tag == OWL + "Ontology":
            refuse("this is OWL/XML; save it as RDF/XML or Turtle")
        depth += 1
        if depth > MAX_NESTING:
            raise RecursionError

    def end(_: str) -> None:
        nonlocal depth
        depth -= 1

    parser.EntityDeclHandler, parser.EndDoctypeDeclHandler = declare, end_doctype
    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.Parse(data, True)


class _Contexts:
    """Replaces each reference to a JSON-LD context by its content, so that rdflib has none to fetch."""

    def __init__(self, name: str, read: ContextReader | None) -> None:
        self._name, self._read, self._count = name, read, 0

    def inline(self, item: Any, depth: int = 0, is_context: bool = False) -> Any:
        if depth > MAX_NESTING:
            raise RecursionError
        if isinstance(item, str) and is_context:
            return self.inline(self._fetch(item), depth + 1, True)
        if isinstance(item, list):
            return [self.inline(member, depth + 1, is_context) for member in item]
        if not isinstance(item, dict):
            return item
        found = {
            key: self.inline(value, depth + 1, key in ("@context", "@import")) for key, value in item.items()
        }
        return {**found.pop("@import", {}), **found}

    def _fetch(self, reference: str) -> Any:
        if self._read is None:
            raise StreamappError(f"{self._name} refers to the context {reference}; write the context inline")
        self._count += 1
        if self._count > MAX_CONTEXTS:
            raise StreamappError(f"{self._name} refers to contexts more than {MAX_CONTEXTS} times")
        try:
            return json.loads(self._read(reference))["@context"]
        except (ValueError, LookupError, TypeError) as error:
            raise StreamappError(f"{self._name}: {reference} is not a JSON-LD context: {error}") from None
