"""Applies the completion rules, a batch of facts at a time, until nothing more follows.

A saturation is an overlay: it reads the closures below it and writes only its own tables, so dropping
it undoes it. Every fact carries a mask of the worlds in which it holds. A rule ANDs its premises'
masks, and a fact ORs those of its derivations. One snapshot is one world. A union check has a world for
each past snapshot, and so decides them all in one pass.

A witness is made only once something needs it, so every node exists in the worlds of its mask. That is
what lets owl:Nothing on any node be a clash, and lets a witness be equated with an individual.
"""

from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import reduce
from operator import or_
from typing import Any, Literal, TypeAlias

from streamapp.errors import StreamappError
from streamapp.facts import Fact, Role, Type, Value
from streamapp.reasoning import identity, inferences
from streamapp.reasoning.axioms import Axiom
from streamapp.reasoning.datatypes import Values, single
from streamapp.reasoning.rules import RuleIndex
from streamapp.reasoning.tables import (
    ALWAYS,
    Closure,
    Edges,
    Nodes,
    Relation,
    Tables,
    absorb,
    beyond,
    joined,
    premise,
)
from streamapp.reasoning.vocabulary import DIFFERENT_FROM, NOTHING, SAME_AS, THING

Why: TypeAlias = Any
"""Axioms, assertions and premises, in nested tuples. A premise is (x, concept) or (x, role, y)."""
Whys: TypeAlias = Mapping[Any, Why] | Literal[False]
"""Why each fact of a batch holds. Written `traced and {...}`, so that it costs nothing untraced."""


class Saturation:
    def __init__(
        self,
        rules: RuleIndex,
        static: Tables | None = None,
        history: Closure | None = None,
        worlds: int = ALWAYS,
        traced: bool = False,
    ) -> None:
        self.rules, self.worlds, self.traced = rules, worlds, traced
        self.own = Tables()
        self.static = static or Tables()
        self._history = history
        self.closures: list[Closure] = (
            [self.static, history, self.own] if history else [self.static, self.own]
        )
        self.clashes = 0
        """The mask of the inconsistent worlds."""
        self.trace: dict[tuple[Any, ...], Why] = {}
        """The first derivation of each fact, if traced."""
        self.clash_traces: list[Why] = []
        self.restated: list[Fact] = []
        """Assertions that the static closure has already, and so this one has not."""
        self.pending_values: deque[tuple[str, str, Values, int, Why]] = deque()
        self._pending_members: dict[str, list[Nodes]] = {}
        self._pending_edges: dict[str, list[Edges]] = {}

    def select(self, concept: str, nodes: Collection[str]) -> Nodes:
        found: Nodes = {}
        for closure in self.closures:
            if more := closure.select(concept, nodes):
                absorb(more, found)
                found = more
        return found

    def neighbours(self, role: str, direction: str, nodes: Collection[str]) -> list[Mapping[str, Nodes]]:
        return [rows for closure in self.closures if (rows := closure.neighbours(role, direction, nodes))]

    def introduce(self, individuals: Iterable[str]) -> None:
        if self.rules.universal:
            nodes = dict.fromkeys(individuals, self.worlds)
            self.add_members(THING, nodes, self.traced and dict.fromkeys(nodes))

    def tell(self, facts: Sequence[Fact]) -> "Saturation":
        """Adds assertions, which hold in every world, and all that follows."""
        worlds, data, wanted = self.worlds, self.rules.data, self.rules.wanted
        edges: dict[str, Edges] = defaultdict(dict)
        stated: dict[str, dict[str, Fact]] = defaultdict(dict)
        for fact in facts:
            if type(fact) is Role:
                edges[fact.property][fact] = worlds
            elif type(fact) is Type:
                stated[fact.cls][fact.subject] = fact
            elif type(fact) is Value and (rules := data.get(fact.property)):
                if rules.tracked:
                    self.pending_values.append((fact.subject, rules.name, single(fact.value), worlds, fact))
                else:
                    for concept in rules.concepts_of(fact.value):
                        stated[concept].setdefault(fact.subject, fact)
        if SAME_AS in edges or DIFFERENT_FROM in edges:
            raise StreamappError("owl:sameAs and owl:differentFrom belong in the ontology, not in a snapshot")
        for concept, by in stated.items():
            self.restated += [by[x] for x in self.static.select(concept, by)]
            if wanted is None or concept in wanted:
                whys = self.traced and {x: (fact, self._data_axioms(fact)) for x, fact in by.items()}
                self.add_members(concept, dict.fromkeys(by, worlds), whys)
        for role, batch in edges.items():
            if role in self.static.relations:
                self.restated += batch.keys() & self.static.relations[role].edges.keys()
            self.add_edges(role, batch, self.traced and {edge: edge for edge in batch})
        if self.rules.universal:
            self.introduce(individuals_of(facts))
        self._run()
        return self

    def _data_axioms(self, fact: Fact) -> tuple[Axiom, ...]:
        return self.rules.data[fact.property].axioms if isinstance(fact, Value) else ()

    def add_members(self, concept: str, batch: Nodes, whys: Whys) -> None:
        if concept == NOTHING:
            self.clashes = reduce(or_, batch.values(), self.clashes)
            self.clash_traces += whys.values() if whys else ()
        elif batch := self._unknown(concept, batch):
            absorb(self.own.members.setdefault(concept, {}), batch)
            if concept in self.rules.concepts or self.rules.equality:
                self._pending_members.setdefault(concept, []).append(batch)
            if whys:
                self.trace.update(((x, concept), whys[x]) for x in batch)

    def _unknown(self, concept: str, batch: Nodes) -> Nodes:
        if self._history:
            # What holds in only some worlds was derived with the history's help, and is seldom in it.
            everywhere = [node for node, mask in batch.items() if mask == self.worlds]
            batch = beyond(batch, self._history.select(concept, everywhere))
        for tables in (self.static, self.own):
            if concept in tables.members:
                batch = beyond(batch, tables.members[concept])
        return batch

    def add_edges(self, role: str, batch: Edges, whys: Whys) -> None:
        if self.rules.wanted is not None and role not in self.rules.wanted:
            return
        # The history is not asked: a search there costs more than deriving the edge's consequences again.
        for tables in (self.static, self.own):
            if role in tables.relations:
                batch = beyond(batch, tables.relations[role].edges)
        if batch:
            self.own.relations.setdefault(role, Relation()).add(batch)
            if role in self.rules.roles or self.rules.equality:
                self._pending_edges.setdefault(role, []).append(batch)
            if whys:
                self.trace.update((premise(edge), whys[edge]) for edge in batch)

    def _run(self) -> None:
        while self.traced or self.clashes != self.worlds:
            if self.pending_values:
                identity.add_value(self, *self.pending_values.popleft())
            elif self._pending_members or self._pending_edges:
                members, self._pending_members = self._pending_members, {}
                for concept, nodes in members.items():
                    inferences.from_members(self, concept, joined(nodes))
                edges, self._pending_edges = self._pending_edges, {}
                for role, batches in edges.items():
                    inferences.from_edges(self, role, joined(batches))
            else:
                break


def individuals_of(facts: Iterable[Fact]) -> dict[str, None]:
    """In order of first mention."""
    found: dict[str, None] = {}
    for fact in facts:
        found[fact.subject] = None
        if isinstance(fact, Role):
            found[fact.object] = None
    return found
