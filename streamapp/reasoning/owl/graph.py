"""Triples by subject, and any OWL expression among them in words (Manchester syntax)."""

import json
from collections.abc import Iterable

from rdflib import Literal

from streamapp.errors import StreamappError
from streamapp.reasoning.owl.datatypes import DATATYPES, FACETS, NUMBER, TRUTH
from streamapp.reasoning.owl.documents import MAX_NESTING, Node, Triple
from streamapp.reasoning.owl.vocabulary import OWL, RDF, TYPE, UNNAMED, local_name

MAX_EXPRESSION_PARTS = 100_000

RESTRICTIONS = {
    OWL + "someValuesFrom": "some",
    OWL + "allValuesFrom": "only",
    OWL + "hasValue": "value",
    OWL + "hasSelf": "Self",
    OWL + "cardinality": "exactly",
    OWL + "minCardinality": "min",
    OWL + "maxCardinality": "max",
    OWL + "qualifiedCardinality": "exactly",
    OWL + "minQualifiedCardinality": "min",
    OWL + "maxQualifiedCardinality": "max",
}
JUNCTIONS = {OWL + "intersectionOf": " and ", OWL + "unionOf": " or ", OWL + "oneOf": ", "}
PREFIXES = {OWL + "complementOf": "not", OWL + "datatypeComplementOf": "not", OWL + "inverseOf": "inverse"}
CONSTRUCTORS = frozenset([*RESTRICTIONS, *JUNCTIONS, *PREFIXES, OWL + "withRestrictions"])


def is_blank(node: Node) -> bool:
    return not isinstance(node, Literal) and node.startswith(UNNAMED)


def is_iri(node: Node | None) -> bool:
    return node is not None and not isinstance(node, Literal) and not node.startswith(UNNAMED)


class TripleGraph:
    def __init__(self, triples: Iterable[Triple]) -> None:
        self.triples = list(dict.fromkeys(triples))
        self._about: dict[str, dict[str, list[Node]]] = {}
        for subject, predicate, target in self.triples:
            self._about.setdefault(subject, {}).setdefault(predicate, []).append(target)
        self._parts = 0

    def about(self, node: Node) -> dict[str, list[Node]]:
        return self._about.get(node, {})

    def value(self, node: Node, predicate: str) -> Node | None:
        found = self.about(node).get(predicate)
        return found[0] if found else None

    def has_type(self, node: Node, *classes: str) -> bool:
        return any(cls in classes for cls in self.about(node).get(TYPE, ()))

    def items(self, head: Node | None) -> list[Node] | None:
        """The members of an RDF list, or None if it is not one."""
        found: list[Node] = []
        seen = set()
        while head != RDF + "nil":
            if head is None or head in seen or len(first := self.about(head).get(RDF + "first", [])) != 1:
                return None
            seen.add(head)
            found += first
            head = self.value(head, RDF + "rest")
        return found

    def names(self, *nodes: Node) -> frozenset[str]:
        """The IRIs among these nodes, and within the expressions and lists among them."""
        found, pending = set(nodes), list(nodes)
        while pending:
            if is_blank(node := pending.pop()):
                parts = {part for targets in self.about(node).values() for part in targets} - found
                found |= parts
                pending += parts
        return frozenset(filter(is_iri, found))

    def words(self, node: Node | None) -> str:
        """Also enforces the limits on an expression, which blank nodes let be cyclic or exponential."""
        self._parts = 0
        return self._words(node, 0)

    def operand(self, node: Node | None) -> str:
        """In brackets, unless it is a name."""
        self._parts = 0
        return self._words(node, 1)

    def _words(self, node: Node | None, depth: int) -> str:
        self._parts += 1
        if depth > MAX_NESTING:
            raise StreamappError(
                f"an expression contains itself, or is nested over {MAX_NESTING} levels deep"
            )
        if self._parts > MAX_EXPRESSION_PARTS:
            raise StreamappError(f"an expression has more than {MAX_EXPRESSION_PARTS:,} parts")
        if node is None:
            return "?"
        if isinstance(node, Literal):
            return _literal_words(node)
        if (items := self.items(node)) is not None:
            return "(" + ", ".join(self._words(item, depth + 1) for item in items) + ")"
        return self._construct(node, depth) if is_blank(node) else local_name(node)

    def construct_words(self, node: str) -> str:
        """For a named class that is defined in place, as OWL 1 did."""
        self._parts = 0
        return self._construct(node, 0)

    def _construct(self, node: str, depth: int) -> str:
        def inner(part: Node | None) -> str:
            return self._words(part, depth + 1)

        about = self.about(node)
        predicate = next((predicate for predicate in about if predicate in CONSTRUCTORS), None)
        if predicate is None:
            return f"{inner(about[OWL + 'onProperty'][0])} ?" if OWL + "onProperty" in about else node
        target = about[predicate][0]
        if predicate in RESTRICTIONS:
            parts = [inner(self.value(node, OWL + "onProperty")), RESTRICTIONS[predicate]]
            parts += [] if predicate == OWL + "hasSelf" else [inner(target)]
            parts += map(inner, about.get(OWL + "onClass", []) + about.get(OWL + "onDataRange", []))
            text = " ".join(parts)
        elif predicate in PREFIXES:
            text = f"{PREFIXES[predicate]} {inner(target)}"
        elif predicate in JUNCTIONS:
            text = JUNCTIONS[predicate].join(map(inner, self.items(target) or ()))
            if predicate == OWL + "oneOf":
                return "{" + text + "}"
        else:
            facets = [
                f"{FACETS.get(facet, local_name(facet))} {inner(bounds[0])}"
                for item in self.items(target) or ()
                for facet, bounds in self.about(item).items()
            ]
            return f"{inner(self.value(node, OWL + 'onDatatype'))}[{', '.join(facets)}]"
        return f"({text})" if depth else text


def _literal_words(literal: Literal) -> str:
    space = DATATYPES.get(str(literal.datatype))
    if space and space.kind in (NUMBER, TRUTH) and not literal.ill_typed:
        return str(literal)
    text = json.dumps(str(literal), ensure_ascii=False)
    if literal.language:
        return f"{text}@{literal.language}"
    return f"{text}^^{local_name(str(literal.datatype))}" if literal.datatype else text
