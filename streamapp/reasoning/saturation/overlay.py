"""The facts that one saturation has derived so far.

A saturation is an overlay: it reads the closures below it and writes only its own tables, so dropping
it undoes it. Every fact carries a mask of the worlds in which it holds. A rule ANDs its premises'
masks, and a fact ORs those of its derivations. One snapshot is one world. A union check has a world for
each past snapshot, and so decides them all in one pass.

A witness is made only once something needs it, so every node exists in the worlds of its mask. That is
what lets owl:Nothing on any node be a clash, and lets a witness be equated with an individual.
"""

from collections import deque
from collections.abc import Collection, Iterable, Mapping
from functools import reduce
from operator import or_
from typing import Any, Literal, TypeAlias

from streamapp.facts import Fact
from streamapp.reasoning.normalise.rules import RuleIndex
from streamapp.reasoning.owl.datatypes import Values
from streamapp.reasoning.owl.vocabulary import NOTHING, THING
from streamapp.reasoning.saturation.tables import (
    ALWAYS,
    Closure,
    Edges,
    Nodes,
    Relation,
    Tables,
    absorb,
    beyond,
    premise,
)

Why: TypeAlias = Any
"""Axioms, assertions and premises, in nested tuples. A premise is (x, concept) or (x, role, y)."""
Whys: TypeAlias = Mapping[Any, Why] | Literal[False]
"""Why each fact of a batch holds. Written `traced and {...}`, so that it costs nothing untraced."""


class Overlay:
    """Takes in what the rules conclude, and queues whatever is new for them to go on from."""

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
