"""One entity's view of a snapshot: its own facts and its surroundings, with the entity as a variable.

Whole snapshots nearly always clash, so forecasts compare views. That also lets entities share samples.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

from streamapp.domains import Pack
from streamapp.domains.pack import CALENDAR, Calendar, Group
from streamapp.domains.references import Mistake, unknown
from streamapp.domains.sources import InputSource
from streamapp.errors import StreamappError
from streamapp.facts import Entailment, Fact, Role, Type, Value
from streamapp.reasoning import Materialisation, Reasoner
from streamapp.windowing import LiftedWindow

SELF = "urn:streamapp:view:self"
NEIGHBOUR = "urn:streamapp:view:neighbour"
SOMETHING = "urn:streamapp:view:something"
MOST_NEIGHBOURS = 8

_Pairs: TypeAlias = frozenset[tuple[Any, Any]]
_Own: TypeAlias = tuple[frozenset[str], _Pairs, _Pairs]
"""What a view says of one individual: its classes, its roles, and its values that can lead to a clash.

A value comes with its type, or a cache would take 1.0 for True.
"""


class View(NamedTuple):
    terms: list[str]
    """Its entailments in order, each as a subject, a property (empty for a class) and an object."""
    core: frozenset[Fact]
    """What in it can lead to a clash."""


def class_term(subject: str, cls: str) -> str:
    return f"{subject}\t\t{cls}"


def view_mistakes(pack: Pack, reasoner: Reasoner) -> Iterator[Mistake]:
    kinds = {source.key for source in pack.sources.values()} | {*pack.groups, CALENDAR}
    for kind in pack.learning.view.context or ():
        if kind not in kinds - {pack.target.kind}:
            yield unknown("learning.view.context", "kind", kind, kinds - {pack.target.kind})
    properties = reasoner.ontology.object_properties
    for name in pack.learning.view.neighbours:
        if pack.iri(name) not in properties:
            known = [iri.removeprefix(pack.namespace) for iri in properties]
            yield unknown("learning.view.neighbours", "object property", name, known)


class Viewer:
    def __init__(self, pack: Pack, reasoner: Reasoner) -> None:
        if mistakes := list(view_mistakes(pack, reasoner)):
            raise StreamappError("\n".join(f"{pack.path}: {mistake}" for mistake in mistakes))
        self._pack, self._reasoner = pack, reasoner
        view = pack.learning.view
        self._context = {*pack.groups, CALENDAR} if view.context is None else set(view.context)
        self._links = [pack.iri(name) for name in view.neighbours]
        self._individual = lru_cache(2 * pack.limits.entities)(pack.individual)
        self._part = lru_cache(8192)(self._make_part)

    def views(self, lifted: LiftedWindow, snapshot: Materialisation, entities: Sequence[str]) -> list[View]:
        """Entities with equal views mostly share one object."""
        context = {iri for iri, (kind, _) in lifted.individuals.items() if kind in self._context}
        facts = _Facts(snapshot, self._reasoner, context)
        around = _join(self._part(iri, *facts.of(iri)) for iri in context)
        views, made, kind = [], dict[_Own, View](), self._pack.target.kind
        for entity in entities:
            own = facts.of(iri := self._individual(kind, entity))
            if (view := made.get(own)) is None:
                part = self._part(SELF, *own)
                view = made[own] = View(sorted(around.terms + part.terms), around.core | part.core)
            for link in self._links:
                view = _join([view, *self._neighbours(facts, iri, link)])
            views.append(view)
        return views

    def can_hold(self, term: str) -> bool:
        """Not if the term names a class that the pack and its ontology no longer have."""
        _, relation, thing = term.split("\t")
        pack, ontology = self._pack, self._reasoner.ontology
        if pack.learning.embedding == "none":
            return False
        owners: list[InputSource | Group | Calendar | None] = [
            *pack.sources.values(),
            *pack.groups.values(),
            pack.calendar,
        ]
        classes = ontology.classes | {pack.iri(owner.cls) for owner in owners if owner}
        return thing in classes or (bool(relation) and not term.startswith(NEIGHBOUR))

    def static_classes(self, entity: str) -> frozenset[str]:
        return self._reasoner.static_types(self._individual(self._pack.target.kind, entity))

    def is_fixed(self, term: str, static_classes: frozenset[str]) -> bool:
        """Whether the ontology alone says this of an entity with those classes, or of its surroundings."""
        subject, relation, thing = term.split("\t")
        classes = static_classes if subject == SELF else self._reasoner.static_types(subject)
        return not relation and thing in classes

    def describe(self, term: str) -> str:
        subject, relation, thing = term.split("\t")
        label = self._reasoner.ontology.label
        names = {SELF: f"this {self._pack.target.kind}", NEIGHBOUR: "a neighbour", SOMETHING: "something"}
        who, what = (names.get(iri) or label(iri) for iri in (subject, thing))
        if subject == NEIGHBOUR:
            return f"{names[SELF]} {label(relation)} something that is {what}"
        return f"{who} {label(relation) if relation else 'is'} {what}"

    def _make_part(self, name: str, classes: frozenset[str], roles: _Pairs, values: _Pairs) -> View:
        """One individual's facts, with that individual called ``name``."""
        terms = [class_term(name, cls) for cls in classes]
        terms += [f"{name}\t{relation}\t{thing}" for relation, thing in roles]
        stated: list[Fact] = [Type(name, cls) for cls in classes]
        stated += [Role(name, relation, thing) for relation, thing in roles if thing != SOMETHING]
        core = self._reasoner.clash_core(stated).union(Value(name, *pair) for pair, _ in values)
        return View(sorted(terms), core)

    def _neighbours(self, facts: "_Facts", iri: str, link: str) -> Iterator[View]:
        """Any neighbour's class is a term. For clashes, the first of one view stands for that of another."""
        others = {role.object for role in facts.roles[iri] if role.property == link}
        others |= self._reasoner.static_objects(iri, link)
        for place, other in enumerate(sorted(others - {iri})[:MOST_NEIGHBOURS]):
            name, (classes, _, values) = f"{NEIGHBOUR}:{place}:{link}", facts.of(other)
            core = self._part(name, classes, frozenset(), values).core
            core |= self._reasoner.clash_core([Role(SELF, link, name)])
            yield View([f"{NEIGHBOUR}\t{link}\t{cls}" for cls in facts.classes[other]], core)


class _Facts:
    """A snapshot's facts by subject."""

    def __init__(self, snapshot: Materialisation, reasoner: Reasoner, context: set[str]) -> None:
        self._reasoner, self._context = reasoner, context
        self.classes: defaultdict[str, list[str]] = defaultdict(list)
        self.roles: defaultdict[str, list[Role]] = defaultdict(list)
        self._values: defaultdict[str, list[tuple[Any, Any]]] = defaultdict(list)
        entailment: Entailment
        for entailment in snapshot.entailments:
            if isinstance(entailment, Type):
                self.classes[entailment.subject].append(entailment.cls)
            else:
                self.roles[entailment.subject].append(entailment)
        for fact in reasoner.clash_core([fact for fact in snapshot.assertions if type(fact) is Value]):
            if isinstance(fact, Value):
                self._values[fact.subject].append(((fact.property, fact.value), type(fact.value)))

    def of(self, iri: str) -> _Own:
        context = self._context
        roles = [(r.property, r.object if r.object in context else SOMETHING) for r in self.roles[iri]]
        classes = self._reasoner.static_types(iri).union(self.classes[iri])
        return classes, frozenset(roles), frozenset(self._values[iri])


def _join(parts: Iterable[View]) -> View:
    terms: set[str] = set()
    core: frozenset[Fact] = frozenset()
    for part in parts:
        terms.update(part.terms)
        core |= part.core
    return View(sorted(terms), core)
