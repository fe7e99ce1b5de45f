"""Reads axioms from triples. Every triple becomes an axiom, a part of one, an annotation or a complaint."""

from collections.abc import Callable
from functools import partial

from rdflib import Literal

from streamapp.facts import Entailment, Role, Type
from streamapp.reasoning.owl.axioms import (
    And,
    Axiom,
    Chain,
    Disjoint,
    DomainOf,
    Functional,
    HasSelf,
    Inclusion,
    Key,
    One,
    Range,
    Statement,
    ValueRange,
)
from streamapp.reasoning.owl.datatypes import FACETS
from streamapp.reasoning.owl.documents import Node
from streamapp.reasoning.owl.expressions import ExpressionReader, UnsupportedError
from streamapp.reasoning.owl.graph import CONSTRUCTORS, TripleGraph, is_blank, is_iri
from streamapp.reasoning.owl.omissions import Omission
from streamapp.reasoning.owl.vocabulary import (
    ANNOTATIONS,
    NOTHING,
    OWL,
    RDF,
    RDFS,
    RESERVED,
    SWRL,
    THING,
    TOP_DATA,
    TOP_ROLE,
    TYPE,
    XSD,
    local_name,
)


def _owl(names: str) -> list[str]:
    return [OWL + name for name in names.split()]


_PROPERTY_KINDS = _owl("ObjectProperty DatatypeProperty")
_NOT_INDIVIDUALS = (
    *_PROPERTY_KINDS,
    *_owl("Class Restriction DataRange AnnotationProperty OntologyProperty Ontology Axiom Annotation"),
    *_owl("DeprecatedClass DeprecatedProperty"),
    *(RDFS + "Class", RDFS + "Datatype", RDF + "Property", RDF + "List"),
)
_GROUPS = _owl("AllDisjointClasses AllDifferent AllDisjointProperties NegativePropertyAssertion")
_PARTS = frozenset(
    [
        *_owl("onProperty onProperties onClass onDataRange onDatatype members distinctMembers"),
        *_owl("annotatedSource annotatedProperty annotatedTarget"),
        *_owl("sourceIndividual assertionProperty targetIndividual targetValue"),
        *(RDF + "first", RDF + "rest", *FACETS),
    ]
)
_VERBS = {
    RDFS + "subClassOf": "SubClassOf",
    OWL + "equivalentClass": "EquivalentTo",
    RDFS + "subPropertyOf": "SubPropertyOf",
    OWL + "equivalentProperty": "EquivalentTo",
    RDFS + "domain": "Domain",
    RDFS + "range": "Range",
    OWL + "hasKey": "HasKey",
    OWL + "sameAs": "SameAs",
    OWL + "differentFrom": "DifferentFrom",
    TYPE: "Type",
}


class _LeftOutError(UnsupportedError):
    """Its message is the whole axiom, with the reason."""


class OwlReader:
    def __init__(self, graph: TripleGraph) -> None:
        self.axioms: list[Axiom] = []
        self.facts: list[Entailment] = []
        """Assertions of a named class or an object property, which need no rules of their own."""
        self.individuals: set[str] = set()
        self.omissions: list[Omission] = []
        self._graph = graph
        self._read = ExpressionReader(graph)
        self._in_axioms = self._properties_in_axioms()
        self.data_properties = self._find_data_properties()
        for subject, predicate, target in graph.triples:
            try:
                self._triple(subject, predicate, target)
            except _LeftOutError as error:
                self.omissions.append(Omission(str(error), error.construct, graph.names(subject, target)))

    def _properties_in_axioms(self) -> set[Node]:
        found: set[Node] = set()
        for subject, predicate, target in self._graph.triples:
            if predicate in (RDFS + "domain", RDFS + "range", RDFS + "subPropertyOf"):
                found.add(subject)
            elif predicate == OWL + "onProperty":
                found.add(target)
        return found

    def _find_data_properties(self) -> set[str]:
        """Those declared so, and the undeclared ones that are used so."""
        graph, found = self._graph, set()
        for subject, predicate, target in graph.triples:
            if (predicate, target) == (TYPE, OWL + "DatatypeProperty") or (
                predicate == RDFS + "range" and self._read.is_data_range(target)
            ):
                found.add(subject)
            elif predicate in (OWL + "someValuesFrom", OWL + "hasValue"):
                if isinstance(target, Literal) or self._read.is_data_range(target):
                    found.add(str(graph.value(subject, OWL + "onProperty")))
            elif isinstance(target, Literal) and not self._is_annotation(subject, predicate):
                found.add(predicate)
        return {
            name
            for name in found
            if not name.startswith(RESERVED)
            and not graph.has_type(name, OWL + "ObjectProperty")
            and not self._is_annotation_property(name)
        }

    def _is_annotation_property(self, name: Node) -> bool:
        graph = self._graph
        if name in ANNOTATIONS or graph.has_type(name, OWL + "AnnotationProperty", OWL + "OntologyProperty"):
            return not graph.has_type(name, *_PROPERTY_KINDS)
        return False

    def _is_annotation(self, subject: str, predicate: str) -> bool:
        """An undeclared property on a class, a property or an axiom is taken for one too."""
        graph = self._graph
        return self._is_annotation_property(predicate) or (
            not predicate.startswith(RESERVED)
            and graph.has_type(subject, *_NOT_INDIVIDUALS, *_GROUPS, SWRL + "Imp", SWRL + "Variable")
            and not graph.has_type(subject, OWL + "NamedIndividual")
            and not graph.has_type(predicate, *_PROPERTY_KINDS)
            and predicate not in self._in_axioms
        )

    def _triple(self, subject: str, predicate: str, target: Node) -> None:
        words = self._graph.words
        if predicate == TYPE:
            self._typing(subject, target)
        elif self._is_annotation(subject, predicate) or predicate in _PARTS or predicate.startswith(SWRL):
            pass
        elif not predicate.startswith(RESERVED) or predicate.endswith(("ObjectProperty", "DataProperty")):
            self._assertion(subject, predicate, target)
        elif is_blank(subject) and (predicate in CONSTRUCTORS or predicate.startswith(XSD)):
            pass
        elif predicate in CONSTRUCTORS and predicate != OWL + "inverseOf":
            text = f"{words(subject)} EquivalentTo {self._graph.construct_words(subject)}"
            self._add(text, partial(self._defined_in_place, subject))
        elif predicate == OWL + "propertyChainAxiom":
            links = " o ".join(map(words, self._graph.items(target) or [target]))
            self._add(f"{links} SubPropertyOf {words(subject)}", partial(self._chain, subject, target))
        elif predicate == OWL + "disjointWith":
            text = f"Nothing is both {self._graph.operand(subject)} and {self._graph.operand(target)}"
            self._add(text, lambda: [Disjoint((self._read.cls(subject), self._read.cls(target)))])
        elif not (self._is_annotation_property(subject) and predicate.startswith(RDFS)):
            text = f"{words(subject)} {_VERBS.get(predicate, local_name(predicate))} {words(target)}"
            self._add(text, partial(self._relation, subject, predicate, target))

    def _add(self, text: str, read: Callable[[], list[Statement]]) -> None:
        try:
            if statements := read():
                self.axioms.append(Axiom(text, tuple(statements)))
        except UnsupportedError as reason:
            raise _LeftOutError(f"{text} ({reason})", reason.construct) from None

    def _typing(self, subject: str, cls: Node) -> None:
        words = self._graph.words
        if cls in (OWL + "NamedIndividual", THING, RDFS + "Resource"):
            self.individuals.add(subject)
        elif cls in _GROUPS:
            self._group(subject, cls.removeprefix(OWL))
        elif cls == SWRL + "Imp":
            raise _LeftOutError(f"{self._rule_words(subject)} (SWRL rules are outside OWL 2 EL)", "Imp")
        elif cls in _NOT_INDIVIDUALS or cls.startswith(SWRL):
            pass
        elif is_iri(cls) and not str(cls).startswith(RESERVED):
            self.facts.append(Type(subject, cls))
        elif cls.startswith(OWL) and cls.endswith("Property"):
            trait = cls.removeprefix(OWL).removesuffix("Property")
            self._add(f"{words(subject)} is {trait}", partial(self._trait, subject, trait))
        else:
            self.individuals.add(subject)
            self._add(
                f"{words(subject)} Type {words(cls)}", lambda: [Inclusion(One(subject), self._read.cls(cls))]
            )

    def _assertion(self, subject: str, name: str, target: Node) -> None:
        if not isinstance(target, Literal) and not self._graph.has_type(name, OWL + "DatatypeProperty"):
            self.facts.append(Role(subject, name, target))
            return
        self.individuals.add(subject)
        text = f"{local_name(subject)} {local_name(name)} {self._graph.words(target)}"
        self._add(text, lambda: [Inclusion(One(subject), self._read.has_value(name, target))])

    def _trait(self, node: str, trait: str) -> list[Statement]:
        if node == TOP_ROLE and trait in ("Transitive", "Reflexive"):
            return []
        name = self._read.property(node)
        if trait == "Transitive":
            return [Chain((name, name), name)]
        if trait == "Reflexive":
            return [Inclusion(THING, HasSelf(name))]
        if trait == "Functional" and name in self.data_properties:
            return [Functional(name)]
        raise UnsupportedError(construct=trait)

    def _chain(self, sup: str, head: Node) -> list[Statement]:
        links = tuple(self._read.property(link, top_allowed=True) for link in self._read.items(head))
        return [] if sup == TOP_ROLE else [Chain(links, self._read.property(sup))]

    def _defined_in_place(self, name: str) -> list[Statement]:
        if self._read.is_data_range(name):
            self._read.data_range(name)
            return []
        definition = self._read.construct(name)
        return [Inclusion(name, definition), Inclusion(definition, name)]

    def _relation(self, subject: str, predicate: str, target: Node) -> list[Statement]:
        read = self._read
        if predicate == RDFS + "subClassOf":
            return [Inclusion(read.cls(subject), read.cls(target))]
        if predicate == OWL + "equivalentClass" and is_iri(subject) and read.is_data_range(subject):
            read.data_range(subject)  # A definition is expanded wherever it is used.
            return []
        if predicate == OWL + "equivalentClass":
            return [
                Inclusion(read.cls(subject), read.cls(target)),
                Inclusion(read.cls(target), read.cls(subject)),
            ]
        if predicate == OWL + "hasKey":
            return [Key(read.cls(subject), tuple(map(read.property, read.items(target))))]
        if predicate == OWL + "sameAs":
            return [Inclusion(One(subject), One(read.individual(target)))]
        if predicate == OWL + "differentFrom":
            return [Disjoint((One(subject), One(read.individual(target))))]
        return self._property_relation(subject, predicate, target)

    def _property_relation(self, subject: str, predicate: str, target: Node) -> list[Statement]:
        read = self._read
        if predicate == RDFS + "subPropertyOf":
            if target in (TOP_ROLE, TOP_DATA) or target in ANNOTATIONS:
                return []
            return [Chain((read.property(subject, top_allowed=True),), read.property(target))]
        if predicate == OWL + "equivalentProperty":
            pair = [read.property(name, top_allowed=True) for name in (subject, target)]
            return [Chain((sub,), sup) for sub, sup in (pair, pair[::-1]) if sup != TOP_ROLE]
        if predicate not in (RDFS + "domain", RDFS + "range"):
            raise UnsupportedError(construct=local_name(predicate))
        if target == RDFS + "Resource":
            return []
        if subject == TOP_ROLE:
            return [Inclusion(THING, read.cls(target))]
        name = read.property(subject)
        if predicate == RDFS + "domain":
            return [DomainOf(name, read.cls(target))]
        if name not in self.data_properties:
            return [Range(name, read.cls(target))]
        values = read.data_range(target)
        return [ValueRange(name, values) if values else DomainOf(name, NOTHING)]

    def _group(self, node: str, kind: str) -> None:
        graph, read = self._graph, self._read
        if kind == "NegativePropertyAssertion":
            parts = [graph.value(node, OWL + part) for part in ("sourceIndividual", "assertionProperty")]
            parts.append(
                graph.value(node, OWL + "targetIndividual") or graph.value(node, OWL + "targetValue")
            )
            self._add(f"not ({' '.join(map(graph.words, parts))})", partial(self._denial, *parts))
            return
        members = graph.value(node, OWL + "members") or graph.value(node, OWL + "distinctMembers")

        def statements() -> list[Statement]:
            if kind == "AllDisjointClasses":
                return [Disjoint(tuple(map(read.cls, read.items(members))))]
            if kind == "AllDifferent":
                return [Disjoint(tuple(One(read.individual(member)) for member in read.items(members)))]
            raise UnsupportedError(construct=kind)

        listed = graph.items(members) or []
        opening = "Nothing is more than one of" if kind == "AllDisjointClasses" else f"{kind}:"
        self._add(f"{opening} {', '.join(map(graph.operand, listed))}", statements)

    def _denial(self, subject: Node | None, name: Node | None, target: Node | None) -> list[Statement]:
        if target is None:
            raise UnsupportedError("it has no target")
        read = self._read
        denied = read.has_value(read.property(name, top_allowed=True), target)
        return [Inclusion(And((One(read.individual(subject)), denied)), NOTHING)]

    def _rule_words(self, rule: str) -> str:
        graph = self._graph

        def atom(node: Node) -> str:
            parts = {name: found[0] for name, found in graph.about(node).items() if name.startswith(SWRL)}
            arguments = [graph.words(parts.pop(name)) for name in sorted(parts) if "argument" in name]
            return f"{' '.join(map(graph.words, parts.values()))}({', '.join(arguments)})"

        sides = [graph.items(graph.value(rule, SWRL + side)) or [] for side in ("body", "head")]
        return " -> ".join(", ".join(map(atom, side)) for side in sides)
