"""Facts to and from RDF."""

import hashlib
import math
from collections.abc import Iterable

import rdflib

from streamapp.errors import StreamappError
from streamapp.facts import Fact, Role, Type, Value, sort_key
from streamapp.reasoning.owl.datatypes import python_value
from streamapp.reasoning.owl.documents import read_triples
from streamapp.reasoning.owl.graph import is_iri
from streamapp.reasoning.owl.vocabulary import ANNOTATIONS, OWL, RESERVED, THING, TYPE, UNNAMED, local_name

_NO_BASE = "relative://base/"
_LARGEST_INTEGER = 2**63 - 1


def parse_assertions(data: bytes, format: str) -> list[Fact]:
    """The types, roles and values in a Turtle or JSON-LD message. Labels and comments are skipped.

    >>> parse_assertions(b"<x:a> <x:depth> 2.5 .", "turtle")
    [Value(subject='x:a', property='x:depth', value=2.5)]
    """
    # Blank nodes of different messages must stay apart when they meet in one snapshot.
    scope = f"m{hashlib.blake2b(data, digest_size=8).hexdigest()}b"
    facts: list[Fact] = []
    for subject, predicate, target in read_triples(data, format, "the message", _NO_BASE, scope):
        for name in (subject, predicate, target):
            if is_iri(name) and name.startswith(_NO_BASE):
                raise StreamappError(
                    f"<{name.removeprefix(_NO_BASE)}> is a relative IRI, and there is no base"
                )
        if predicate in ANNOTATIONS or (predicate == TYPE and target in (THING, OWL + "NamedIndividual")):
            continue
        if predicate == TYPE and is_iri(target) and not str(target).startswith(RESERVED):
            facts.append(Type(subject, target))
        elif predicate.startswith(RESERVED):
            said = " ".join(local_name(str(name)) for name in (subject, predicate, target))
            raise StreamappError(f"'{said}' is not a plain assertion; axioms belong in the ontology")
        elif isinstance(target, rdflib.Literal):
            facts.append(Value(subject, predicate, _value(target)))
        else:
            facts.append(Role(subject, predicate, target))
    return sorted(dict.fromkeys(facts), key=sort_key)


def _value(literal: rdflib.Literal) -> bool | int | float | str:
    try:
        value = python_value(str(literal), str(literal.datatype))
        if isinstance(value, int) and abs(value) > _LARGEST_INTEGER:
            value = float(value)
    except (ValueError, OverflowError):
        raise StreamappError(
            f"{str(literal)[:80]!r} is not a valid {local_name(str(literal.datatype))}"
        ) from None
    if isinstance(value, float) and not math.isfinite(value):
        raise StreamappError(f"{str(literal)[:80]!r} is not a finite number")
    return value


def to_graph(facts: Iterable[Fact]) -> rdflib.Graph:
    graph = rdflib.Graph()
    for fact in sorted(facts, key=sort_key):
        if isinstance(fact, Type):
            graph.add((_node(fact.subject), rdflib.RDF.type, _node(fact.cls)))
        else:
            target = _node(fact.object) if isinstance(fact, Role) else rdflib.Literal(fact.value)
            graph.add((_node(fact.subject), rdflib.URIRef(fact.property), target))
    return graph


def _node(name: str) -> rdflib.URIRef | rdflib.BNode:
    return rdflib.BNode(name.removeprefix(UNNAMED)) if name.startswith(UNNAMED) else rdflib.URIRef(name)
