"""Reads class expressions and data ranges from triples."""

import math

from rdflib import Literal

from streamapp.reasoning.owl import datatypes
from streamapp.reasoning.owl.axioms import And, Expression, HasSelf, One, Some, SomeValue
from streamapp.reasoning.owl.datatypes import DATATYPES, FACETS, NUMBER, Values
from streamapp.reasoning.owl.documents import MAX_NESTING, Node
from streamapp.reasoning.owl.graph import CONSTRUCTORS, TripleGraph, is_blank, is_iri
from streamapp.reasoning.owl.vocabulary import (
    NOTHING,
    OWL,
    RDF,
    RDFS,
    RESERVED,
    THING,
    TOP_DATA,
    TOP_ROLE,
    XSD,
    local_name,
)


class UnsupportedError(Exception):
    """The axiom being read is left out. The message says why."""

    def __init__(self, reason: str = "outside OWL 2 EL", construct: str = "") -> None:
        super().__init__(reason)
        self.construct = construct


class ExpressionReader:
    def __init__(self, graph: TripleGraph) -> None:
        self._graph = graph
        self._defined: dict[str, Values | None] = {}

    def property(self, node: Node | None, top_allowed: bool = False) -> str:
        if not is_iri(node):
            inverse = node is not None and OWL + "inverseOf" in self._graph.about(node)
            raise UnsupportedError(construct="inverseOf" if inverse else "")
        if node == TOP_DATA or (node == TOP_ROLE and not top_allowed):
            raise UnsupportedError(f"{local_name(str(node))} is not supported in this place")
        if str(node).startswith(RESERVED) and not str(node).endswith(("ObjectProperty", "DataProperty")):
            raise UnsupportedError(f"{local_name(str(node))} is reserved vocabulary")
        return str(node)

    def individual(self, node: Node | None) -> str:
        if node is None or isinstance(node, Literal):
            raise UnsupportedError("an individual is needed here")
        return node

    def items(self, head: Node | None, at_least: int = 1) -> list[Node]:
        found = self._graph.items(head)
        if found is None or len(found) < at_least:
            raise UnsupportedError("its list is malformed or too short")
        return found

    def cls(self, node: Node) -> Expression:
        if is_blank(node):
            return self.construct(node)
        if isinstance(node, Literal) or self.is_data_range(node):
            raise UnsupportedError("a class is needed here")
        if node.startswith(RESERVED) and node not in (THING, NOTHING):
            raise UnsupportedError(f"{local_name(node)} is reserved vocabulary")
        return node

    def construct(self, node: str) -> Expression:
        predicate, target = self._constructor(node)
        if predicate == "intersectionOf":
            return And(tuple(map(self.cls, self.items(target))))
        if predicate == "oneOf" and len(members := self.items(target)) == 1:
            return One(self.individual(members[0]))
        if predicate not in ("someValuesFrom", "hasValue", "hasSelf"):
            raise UnsupportedError(construct=predicate)
        name = self.property(self._graph.value(node, OWL + "onProperty"), top_allowed=True)
        if predicate == "hasSelf":
            if str(target) not in ("true", "1"):
                raise UnsupportedError("owl:hasSelf must be true")
            return THING if name == TOP_ROLE else HasSelf(name)
        if predicate == "hasValue":
            return self.has_value(name, target)
        if self.is_data_range(target) or self._graph.has_type(name, OWL + "DatatypeProperty"):
            values = self.data_range(target)
            return SomeValue(name, values) if values else NOTHING
        return Some(name, self.cls(target))

    def has_value(self, name: str, target: Node) -> Expression:
        is_literal = isinstance(target, Literal)
        right, wrong = ("Datatype", "Object") if is_literal else ("Object", "Datatype")
        declared = self._graph.has_type
        if declared(name, f"{OWL}{wrong}Property") and not declared(name, f"{OWL}{right}Property"):
            raise UnsupportedError(f"{local_name(name)} is declared an owl:{wrong}Property")
        return SomeValue(name, self.literal(target)) if is_literal else Some(name, One(target))

    def literal(self, node: Node) -> Values:
        if not isinstance(node, Literal):
            raise UnsupportedError("a literal is needed here")
        try:
            return datatypes.literal(str(node), node.datatype and str(node.datatype), node.language)
        except (ValueError, OverflowError):
            raise UnsupportedError(f"{str(node)!r} is not a valid {local_name(str(node.datatype))}") from None

    def is_data_range(self, node: Node, depth: int = 0) -> bool:
        graph = self._graph
        if not is_blank(node):
            builtin = node in DATATYPES or node.startswith(XSD) or node == RDF + "langString"
            return builtin or graph.has_type(node, RDFS + "Datatype")
        if graph.has_type(node, RDFS + "Datatype", OWL + "DataRange") or OWL + "onDatatype" in graph.about(
            node
        ):
            return True
        members = graph.items(graph.value(node, OWL + "oneOf") or graph.value(node, OWL + "intersectionOf"))
        if not members or depth > MAX_NESTING:
            return False
        return isinstance(members[0], Literal) or self.is_data_range(members[0], depth + 1)

    def data_range(self, node: Node | None, depth: int = 0) -> Values | None:
        """None is the empty range."""
        if node is None or depth > MAX_NESTING:
            raise UnsupportedError("its datatype is missing, or is defined by itself")
        if node in DATATYPES:
            return DATATYPES[node]
        if node not in self._defined:
            self._defined[node] = self._derived_range(node, depth + 1)
        return self._defined[node]

    def _derived_range(self, node: Node, depth: int) -> Values | None:
        if is_iri(node) and CONSTRUCTORS.isdisjoint(self._graph.about(node)):
            definitions = self._graph.about(node).get(OWL + "equivalentClass", [])
            if len(definitions) != 1:
                raise UnsupportedError(f"the datatype {local_name(node)} is not supported")
            return self.data_range(definitions[0], depth)
        predicate, target = self._constructor(node)
        members = self.items(target) if predicate in ("oneOf", "intersectionOf", "withRestrictions") else []
        if predicate == "oneOf" and len(members) == 1:
            return self.literal(members[0])
        if predicate == "intersectionOf":
            values: Values | None = Values()
            for part in [self.data_range(member, depth) for member in members]:
                values = values and part and values.meet(part)
            return values
        if predicate != "withRestrictions":
            raise UnsupportedError(construct=predicate)
        values = self.data_range(self._graph.value(node, OWL + "onDatatype"), depth)
        for member in members:
            for facet, bounds in self._graph.about(member).items():
                for bound in map(self.literal, bounds):
                    if facet not in FACETS or bound.kind != NUMBER or (values and values.kind != NUMBER):
                        raise UnsupportedError("only numbers can be restricted, and only by bounds")
                    if bound.only is None or (facet.endswith("Exclusive") and abs(bound.low) == math.inf):
                        raise UnsupportedError("a bound must be a finite number")
                    values = values and datatypes.restrict(values, facet, bound.low)
        return values

    def _constructor(self, node: Node) -> tuple[str, Node]:
        about = self._graph.about(node)
        found = [(name, target) for name in about if name in CONSTRUCTORS for target in about[name]]
        if len(found) != 1 or len(about.get(OWL + "onProperty", ())) > 1:
            raise UnsupportedError("an expression in it is incomplete or ambiguous")
        return found[0][0].removeprefix(OWL), found[0][1]
