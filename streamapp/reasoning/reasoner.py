"""The reasoner's public face."""

from collections.abc import Iterable
from collections.abc import Set as AbstractSet
from functools import cached_property, lru_cache

from msgspec import Struct

from streamapp.errors import StreamappError
from streamapp.facts import Entailment, Fact, Role, Type, Value
from streamapp.reasoning.explain.caveats import open_ranges
from streamapp.reasoning.explain.explanations import Explainer, Explanation, close
from streamapp.reasoning.normalise.normal_form import NormalForm
from streamapp.reasoning.normalise.rules import RuleIndex, leading_to_clash
from streamapp.reasoning.owl.ontology import Ontology
from streamapp.reasoning.owl.vocabulary import NOTHING, PAST_UNNAMED, SAME_AS, THING, TOP_ROLE, UNNAMED
from streamapp.reasoning.saturation.engine import Saturation
from streamapp.reasoning.saturation.tables import Tables
from streamapp.reasoning.unions.index import UnionIndex

_PROBE = UNNAMED + "probe"


class Materialisation(Struct, frozen=True):
    assertions: tuple[Fact, ...]
    """Those used: all that were given, less any set aside."""
    entailments: frozenset[Entailment]
    """The snapshot's own types and roles, and all that it entails beyond `Reasoner.static`."""
    contradictions: tuple[Explanation, ...] = ()
    set_aside: frozenset[Fact] = frozenset()
    """The assertions in those contradictions."""


class Changes(Struct, frozen=True):
    new: frozenset[Entailment]
    obsolete: frozenset[Entailment]
    invariant: frozenset[Entailment]


def changes(before: AbstractSet[Entailment], after: AbstractSet[Entailment]) -> Changes:
    """Which entailments came, went and stayed between two snapshots (the paper's Definition 2)."""
    return Changes(frozenset(after - before), frozenset(before - after), frozenset(before & after))


class Reasoner:
    """Works out what follows from a set of assertions under an OWL 2 EL ontology, and says why.

    The ontology is saturated once. Each call then derives only what its own assertions add, and leaves
    nothing behind, so no call changes the answer of a later one.

    Parameters
    ----------
    ontology
        From `load_ontology` or `parse_ontology`.

    Examples
    --------
    >>> from streamapp.reasoning import parse_ontology
    >>> reasoner = Reasoner(parse_ontology('''
    ...     @prefix owl: <http://www.w3.org/2002/07/owl#> .
    ...     @prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
    ...     <x:Lake> rdfs:subClassOf <x:Water> . <x:Water> owl:disjointWith <x:Land> .'''))
    >>> Type("x:a", "x:Water") in reasoner.materialise([Type("x:a", "x:Lake")]).entailments
    True
    >>> reasoner.consistent([Type("x:a", "x:Lake")], [Type("x:a", "x:Land")])
    False

    References
    ----------
    Baader, Brandt and Lutz. Pushing the EL Envelope.
    """

    def __init__(self, ontology: Ontology) -> None:
        self.ontology = ontology
        self._form = form = NormalForm(ontology.axioms)
        self._rules = RuleIndex(form.rules, form.schema)
        self._clash_symbols = leading_to_clash(form.rules)
        self._clash_rules = RuleIndex(form.rules, form.schema, self._clash_symbols)
        self._static = close(form, self._rules, ontology.facts, ontology.individuals)
        for role, relation in self._static.own.relations.items():
            for direction in self._rules.directions(role):
                relation.index(direction)  # Now, rather than in the middle of some early snapshot.
        self._explainer = Explainer(ontology, form, self._rules)
        self._superclasses = lru_cache(4096)(self._probe)

    def __reduce__(self) -> tuple[type["Reasoner"], tuple[Ontology]]:
        """All else follows from the ontology, so a copy or a pickle holds only that."""
        return type(self), (self.ontology,)

    def __repr__(self) -> str:
        return f"Reasoner({self.ontology!r})"

    @cached_property
    def static(self) -> frozenset[Entailment]:
        """What the ontology entails alone."""
        self._require_consistent()
        return _entailments(self._static.own)

    @cached_property
    def _static_rows(self) -> dict[tuple[str, str | None], frozenset[str]]:
        rows: dict[tuple[str, str | None], set[str]] = {}
        for fact in self.static:
            if isinstance(fact, Type):
                rows.setdefault((fact.subject, None), set()).add(fact.cls)
            else:
                rows.setdefault((fact.subject, fact.property), set()).add(fact.object)
        return {key: frozenset(row) for key, row in rows.items()}

    def static_types(self, iri: str) -> frozenset[str]:
        return self._static_rows.get((iri, None), frozenset())

    def static_objects(self, iri: str, property: str) -> frozenset[str]:
        return self._static_rows.get((iri, property), frozenset())

    def materialise(self, assertions: Iterable[Fact]) -> Materialisation:
        """All that a snapshot entails. Assertions that contradict each other are set aside, and reported."""
        self._require_consistent()
        facts = tuple(assertions)
        state = Saturation(self._rules, self._static.own).tell(facts)
        if not state.clashes:
            return Materialisation(facts, _entailments(state.own, self.static.intersection(state.restated)))
        contradictions = tuple(self._explainer.contradictions(facts))
        set_aside = frozenset(fact for clash in contradictions for fact in clash.assertions)
        rest = self.materialise(fact for fact in facts if fact not in set_aside)
        return Materialisation(rest.assertions, rest.entailments, contradictions, set_aside)

    def consistent(self, *snapshots: Iterable[Fact]) -> bool:
        """Whether the ontology and all these snapshots can hold together."""
        facts = [fact for snapshot in snapshots for fact in snapshot]
        return not (
            self._static.clashes or Saturation(self._clash_rules, self._static.own).tell(facts).clashes
        )

    def explain(self, fact: Entailment | None, assertions: Iterable[Fact] = ()) -> Explanation | None:
        """Why the fact holds or, for None, why the assertions clash. None if that is not so."""
        return self._explainer.explain(fact, assertions)

    def caveats(self, assertions: Iterable[Fact] = ()) -> list[str]:
        """Why entailments could be missing: something is known to have a value in a range, but not which."""
        return open_ranges(self._form, self._static, tuple(assertions))

    def subsumes(self, general: str, specific: str) -> bool:
        found = self._superclasses(specific)
        return general == THING or general in found or NOTHING in found

    def satisfiable(self, cls: str) -> bool:
        return NOTHING not in self._superclasses(cls)

    def disjoint(self, cls_a: str, cls_b: str) -> bool:
        return NOTHING in self._superclasses(cls_a, cls_b)

    def clash_core(self, assertions: Iterable[Fact]) -> frozenset[Fact]:
        """As little as clashes with exactly what these assertions clash with, in few distinct forms."""
        symbols, data = self._clash_symbols, self._clash_rules.data
        core: list[Fact] = []
        for fact in assertions:
            if not isinstance(fact, Value):
                if (fact.cls if isinstance(fact, Type) else fact.property) in symbols:
                    core.append(fact)
            elif (rules := data.get(fact.property)) and (rules.tracked or rules.concepts_of(fact.value)):
                core.append(Value(fact.subject, fact.property, rules.canonical(fact.value)))
        return frozenset(core)

    def essence(self, assertions: Iterable[Fact]) -> frozenset[Fact]:
        """Assertions that entail just what these do, in few distinct forms. It serves as a cache's key."""
        data = self._rules.data
        return frozenset(
            Value(fact.subject, fact.property, data[fact.property].canonical(fact.value))
            if isinstance(fact, Value)
            else fact
            for fact in assertions
            if not isinstance(fact, Value) or fact.property in data
        )

    def union_index(self) -> UnionIndex:
        return UnionIndex(self._clash_rules, self._static)

    def _probe(self, *classes: str) -> frozenset[str]:
        """The concepts of something of which only these classes are known."""
        state = Saturation(self._rules, self._static.own).tell([Type(_PROBE, cls) for cls in classes])
        if state.clashes or self._static.clashes:
            return frozenset([NOTHING])
        return frozenset(concept for concept, members in state.own.members.items() if _PROBE in members)

    def _require_consistent(self) -> None:
        if self._static.clashes and (clash := self.explain(None)):
            raise StreamappError("the ontology contradicts itself:\n  " + "\n  ".join(clash.axioms))


def _entailments(tables: Tables, further: Iterable[Entailment] = ()) -> frozenset[Entailment]:
    """The facts that have only names in them. Comparing with a range is quicker than `startswith`."""
    low, high = UNNAMED, PAST_UNNAMED
    types = (
        Type(node, concept)
        for concept, members in tables.members.items()
        if concept != THING and not concept.startswith(UNNAMED)
        for node in members
        if not high > node >= low
    )
    roles: list[Iterable[Role]] = []
    for role, relation in tables.relations.items():
        if role not in (SAME_AS, TOP_ROLE) and not role.startswith(UNNAMED):
            edges = relation.edges
            unnamed = [edge for edge in edges if high > edge.subject >= low or high > edge.object >= low]
            roles.append(edges.keys() - unnamed if unnamed else edges)
    # Dictionaries go last: a set grows twofold to take one in, and fourfold for single items.
    return frozenset(further).union(types, *roles)
