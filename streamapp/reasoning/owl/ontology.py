"""An ontology: its axioms, what was left out, and the names that people read."""

import hashlib
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path

from rdflib import Literal

from streamapp.errors import StreamappError
from streamapp.facts import Fact, Role, Type, individuals_of, sort_key
from streamapp.reasoning.owl.axioms import (
    And,
    Chain,
    DomainOf,
    Expression,
    HasSelf,
    Inclusion,
    Key,
    One,
    Range,
    Some,
    conclusions,
    conditions,
    subexpressions,
)
from streamapp.reasoning.owl.documents import Triple, read_triples
from streamapp.reasoning.owl.files import read_files
from streamapp.reasoning.owl.graph import TripleGraph
from streamapp.reasoning.owl.neighbours import comparable, ontology_names
from streamapp.reasoning.owl.omissions import Omission
from streamapp.reasoning.owl.profile import partly_supported
from streamapp.reasoning.owl.reader import OwlReader
from streamapp.reasoning.owl.vocabulary import OWL, RDFS, RESERVED, TYPE, UNNAMED, local_name


class Ontology:
    """Get one from `load_ontology` or `parse_ontology`."""

    def __init__(self, triples: Iterable[Triple]) -> None:
        graph = TripleGraph(triples)
        reader = OwlReader(graph)
        self.axioms = tuple(sorted(set(reader.axioms), key=repr))
        self.facts = tuple(sorted(reader.facts, key=sort_key))
        omissions = {
            one.text: one for one in (*reader.omissions, *map(Omission, partly_supported(self.axioms)))
        }
        self.unsupported = sorted(omissions)
        """Each axiom that is left out, with the reason."""
        self.omissions = [omissions[text] for text in self.unsupported]
        self.labels = _labels(graph)

        def declared(*kinds: str) -> set[str]:
            return {name for name, predicate, kind in graph.triples if predicate == TYPE and kind in kinds}

        statements = [statement for axiom in self.axioms for statement in axiom.statements]
        parts = [
            p for s in statements for whole in conditions(s) + conclusions(s) for p in subexpressions(whole)
        ]
        classes = declared(OWL + "Class", RDFS + "Class") | {part for part in parts if isinstance(part, str)}
        self.classes = _named(classes | {fact.cls for fact in self.facts if isinstance(fact, Type)})
        self.defined_classes = _named(
            name
            for statement in statements
            if isinstance(statement, Inclusion) and not isinstance(statement.sub, str | One)
            for name in _conjuncts(statement.sup)
        )
        """Those concluded from a complex condition."""
        roles = declared(OWL + "ObjectProperty")
        roles |= {item.property for item in self.facts if isinstance(item, Role)}
        roles |= {item.property for item in parts if isinstance(item, Some | HasSelf)}
        roles |= {item.property for item in statements if isinstance(item, DomainOf | Range)}
        roles |= {name for item in statements if isinstance(item, Chain) for name in (*item.links, item.sup)}
        roles |= {name for item in statements if isinstance(item, Key) for name in item.properties}
        self.data_properties = _named(reader.data_properties)
        self.object_properties = _named(roles) - self.data_properties
        nominals = {part.individual for part in parts if isinstance(part, One)}
        self.individuals = tuple(
            sorted(_named({*reader.individuals, *individuals_of(self.facts), *nominals}))
        )

    def __repr__(self) -> str:
        return f"<Ontology of {len(self.axioms):,} axioms and {len(self.facts):,} facts>"

    @cached_property
    def fingerprint(self) -> str:
        """Of the logical content. Labels, comments and the order of statements are no part of it."""
        spelled = {repr(statement) for axiom in self.axioms for statement in axiom.statements}
        axioms = sorted(text.replace("DomainOf(", "Domain(", 1) for text in spelled)
        facts = [sort_key(fact) for fact in self.facts]
        content = repr((axioms, facts, self.individuals, self.unsupported))
        return hashlib.blake2b(content.encode(), digest_size=16).hexdigest()

    def label(self, iri: str) -> str:
        return self.labels.get(iri) or local_name(iri)

    def describe(self, fact: Fact) -> str:
        if isinstance(fact, Type):
            return f"{self.label(fact.subject)} is {self.label(fact.cls)}"
        target = self.label(fact.object) if isinstance(fact, Role) else fact.value
        return f"{self.label(fact.subject)} {self.label(fact.property)} {target}"


def load_ontology(paths: Sequence[Path]) -> Ontology:
    """The files taken together, with what they import. Each is Turtle, N-Triples, RDF/XML or JSON-LD."""
    return Ontology(read_files(paths))


def parse_ontology(text: str, format: str = "turtle") -> Ontology:
    """`format` is turtle, n-triples, rdf-xml or json-ld."""
    triples = read_triples(text.encode(), format, "the ontology", "file:///", "b")
    for _, predicate, target in triples:
        if predicate == OWL + "imports" and comparable(target) not in ontology_names(triples):
            raise StreamappError(f"the ontology imports {target}; load it from a file, beside a copy of that")
    return Ontology(triples)


def _named(names: Iterable[str]) -> frozenset[str]:
    return frozenset(name for name in names if not name.startswith((UNNAMED, *RESERVED)))


def _conjuncts(expression: Expression) -> list[str]:
    if isinstance(expression, And):
        return [name for part in expression.parts for name in _conjuncts(part)]
    return [expression] if isinstance(expression, str) else []


def _labels(graph: TripleGraph) -> dict[str, str]:
    """Of several labels, one in English or in no language is preferred."""
    found = [
        (not (target.language or "en").lower().startswith("en"), str(target), subject)
        for subject, predicate, target in graph.triples
        if predicate == RDFS + "label" and isinstance(target, Literal)
    ]
    return {subject: text for _, text, subject in sorted(found, reverse=True)}
