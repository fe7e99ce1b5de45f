"""Applies the completion rules until nothing more follows.

A saturation is an overlay: it reads the closures below it and writes only its own tables, so dropping
it undoes it. Every fact carries a mask of the worlds in which it holds. A rule ANDs its premises'
masks, and a fact ORs those of its derivations. One snapshot is one world. A union check has a world for
each past snapshot, and so decides them all in one pass.

A witness is made only once something needs it, so every node exists in the worlds of its mask. That is
what lets owl:Nothing on any node be a clash, and lets a witness be equated with an individual.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, Protocol, TypeAlias

from streamapp.errors import StreamappError
from streamapp.facts import Fact, Role, Type
from streamapp.reasoning import identity
from streamapp.reasoning.datatypes import Values, single
from streamapp.reasoning.rules import Kind, RoleRules, Rule, RuleIndex, objects_table, subjects_table
from streamapp.reasoning.vocabulary import DIFFERENT_FROM, NOTHING, SAME_AS, THING

ALWAYS = -1
TYPES = "types"

Row: TypeAlias = dict[Any, int]
"""Masks, by concept, by the node at a role's other end, or by data property and set of values."""
Lookup: TypeAlias = Callable[[str], Row | None]
Why: TypeAlias = Any
"""Axioms, assertions and premises, in nested tuples. A premise is (x, concept) or (x, role, y)."""

_NO_RULES = RoleRules()


class Closure(Protocol):
    def lookup(self, table: str) -> Lookup | None:
        """What finds a node's row in this table, or None if there is no such table."""

    def table_names(self) -> Iterable[str]: ...


class Saturation:
    def __init__(
        self, rules: RuleIndex, below: Sequence[Closure] = (), worlds: int = ALWAYS, traced: bool = False
    ) -> None:
        """The first closure below holds in every world."""
        self.rules = rules
        self.worlds = worlds
        self.tables: dict[str, dict[str, Row]] = defaultdict(dict)
        self.clashes = 0
        """The mask of the inconsistent worlds."""
        self.trace: dict[tuple[Any, ...], Why] | None = {} if traced else None
        """The first derivation of each fact."""
        self.clash_traces: list[Why] = []
        self.pending_types: list[tuple[str, str, int, Why]] = []
        self.pending_edges: dict[str, list[tuple[str, str, int, Why]]] = defaultdict(list)
        self.pending_values: list[tuple[str, str, Values, int, Why]] = []
        self._below = below
        self._lookups: dict[str, list[Lookup]] = {}
        self._types = self.tables[TYPES]
        self._types_below = self.lookups(TYPES)[:-1]

    def lookup(self, table: str) -> Lookup | None:
        return self.tables[table].get if table in self.tables else None

    def table_names(self) -> list[str]:
        return [*self.tables, *(name for closure in self._below for name in closure.table_names())]

    def lookups(self, table: str) -> list[Lookup]:
        """One for each closure that has the table, this one's last."""
        found = self._lookups.get(table)
        if found is None:
            found = [lookup for closure in self._below if (lookup := closure.lookup(table))]
            found.append(self.tables[table].get)
            self._lookups[table] = found
        return found

    def members(self, table: str, node: str) -> list[tuple[Any, int]]:
        return [item for lookup in self.lookups(table) if (row := lookup(node)) for item in row.items()]

    def types_of(self, node: str) -> Row:
        """The node's whole row, which starts as a copy of what the closures below know."""
        row = self._types.get(node)
        if row is None:
            row = self._types[node] = {}
            for lookup in self._types_below:
                if known := lookup(node):
                    row = self._types[node] = {**known, **row}
        return row

    def new_types(self) -> Iterator[tuple[str, Iterable[str]]]:
        """Each node with the concepts that the one closure below lacks, which end its row."""
        for node, row in self._types.items():
            known = self._types_below and self._types_below[0](node)
            if not known:
                yield node, row
            elif len(known) < len(row):
                yield node, islice(row, len(known), None)

    def introduce(self, individuals: Iterable[str]) -> None:
        if self.rules.universal:
            self.pending_types += [(individual, THING, self.worlds, None) for individual in individuals]

    def tell(self, facts: Sequence[Fact]) -> "Saturation":
        """Adds assertions, which hold in every world, and all that follows."""
        worlds, edges, push, data = (
            self.worlds,
            self.pending_edges,
            self.pending_types.append,
            self.rules.data,
        )
        for fact in facts:
            if type(fact) is Role:
                edges[fact.property].append((fact.subject, fact.object, worlds, fact))
            elif isinstance(fact, Type):
                push((fact.subject, fact.cls, worlds, fact))
            elif not isinstance(fact, Role) and (rules := data.get(fact.property)):
                if rules.tracked:
                    self.pending_values.append((fact.subject, rules.name, single(fact.value), worlds, fact))
                else:
                    for concept in rules.concepts_of(fact.value):
                        push((fact.subject, concept, worlds, (fact, rules.axioms)))
        if SAME_AS in edges or DIFFERENT_FROM in edges:
            raise StreamappError("owl:sameAs and owl:differentFrom belong in the ontology, not in a snapshot")
        if self.rules.universal:
            self.introduce(individuals_of(facts))
        self._run()
        return self

    def _run(self) -> None:
        edges, wanted = self.pending_edges, self.rules.wanted
        while self.trace is not None or self.clashes != self.worlds:
            if self.pending_types:
                self._add_types()
            elif self.pending_values:
                identity.add_value(self, *self.pending_values.pop())
            elif edges:
                role = next(iter(edges))
                batch = edges.pop(role)
                if batch and (wanted is None or role in wanted):
                    self._add_edges(role, batch)
            else:
                break

    def _add_types(self) -> None:  # noqa: C901 - the hot loop, where a call per rule would double the time
        pending, types, trace = self.pending_types, self._types, self.trace
        push, concept_rules, equality = pending.append, self.rules.concepts, self.rules.equality
        while pending:
            x, concept, mask, why = pending.pop()
            row = types.get(x)
            if row is None:
                row = self.types_of(x)
            old = row.get(concept)
            if old is None:
                if concept == NOTHING:
                    self.clashes |= mask
                    self.clash_traces.append(why)
                    continue
                row[concept] = mask
            elif (merged := old | mask) != old:
                row[concept] = merged
            else:
                continue
            fact = (x, concept)
            if trace is not None:
                trace[fact] = why
            if equality:
                identity.share_type(self, x, concept, mask)
            rules = concept_rules.get(concept)
            if rules is None:
                continue
            for result, source in rules.implies:
                push((x, result, mask, (source, fact)))
            if both := rules.both:
                for other in both if len(both) < len(row) else row:
                    if other in row and other in both and (joint := mask & row[other]):
                        for result, source in both[other]:
                            push((x, result, joint, (source, fact, (x, other))))
            for role, table, result in rules.fills:
                for lookup in self.lookups(table):
                    if subjects := lookup(x):
                        for subject, linked in subjects.items():
                            if joint := mask & linked:
                                push((subject, result, joint, (fact, (subject, role, x))))
            for rule in rules.others:
                self._unfold(rule, x, mask, fact)

    def _unfold(self, rule: Rule, x: str, mask: int, why: Why) -> None:
        if rule.kind is Kind.KEY:
            identity.match_key(self, rule, x)
        elif rule.kind is Kind.VALUE:
            self.pending_values.append((x, rule.node, rule.values, mask, why))
        elif rule.kind is Kind.BACKLINK:
            self.pending_edges[rule.conclusions[0]].append((rule.node, x, mask, why))
        else:
            role, *concepts = rule.conclusions
            self.pending_edges[role].append((x, x if rule.kind is Kind.LOOP else rule.node, mask, why))
            if rule.kind is Kind.WITNESS:
                self.pending_types += [(rule.node, concept, mask, why) for concept in (THING, *concepts)]

    def _add_edges(self, role: str, batch: list[tuple[str, str, int, Why]]) -> None:
        rules = self.rules.roles.get(role, _NO_RULES)
        added = self._store_edges(role, batch, rules.by_subject or self.rules.equality)
        push, witnesses = self.pending_types.append, self.rules.witnesses
        if rules.fillers:
            self._match_fillers(role, rules.fillers, added)
        for concept, source in rules.domains:
            for x, y, mask, _ in added:
                push((x, concept, mask, (source, (x, role, y))))
        for concept, source in rules.ranges:
            for x, y, mask, _ in added:
                if y not in witnesses:
                    push((y, concept, mask, (source, (x, role, y))))
        for concept in rules.selves:
            for x, y, mask, _ in added:
                if x == y and x not in witnesses:
                    push((x, concept, mask, (x, role, y)))
        for parent, source in rules.parents:
            self.pending_edges[parent] += [(x, y, mask, (source, (x, role, y))) for x, y, mask, _ in added]
        if rules.starts or rules.ends:
            self._extend_chains(role, rules, added)
        if self.rules.equality:
            for x, y, mask, _ in added:
                identity.share_edge(self, x, role, y, mask, rules.keys)

    def _store_edges(
        self, role: str, batch: list[tuple[str, str, int, Why]], by_subject: bool
    ) -> list[tuple[str, str, int, Why]]:
        """Returns those that are news."""
        table = self.tables[subjects_table(role)]
        if self._below and (certain := self._below[0].lookup(subjects_table(role))):
            batch = [edge for edge in batch if edge[0] not in (certain(edge[1]) or ())]
        added = []
        for edge in batch:
            x, y, mask, _ = edge
            row = table.get(y)
            if row is None:
                table[y] = {x: mask}
            elif (merged := mask | (old := row.get(x, 0))) != old:
                row[x] = merged
            else:
                continue
            added.append(edge)
        if by_subject:
            inverse = self.tables[objects_table(role)]
            for x, y, _, _ in added:
                inverse.setdefault(x, {})[y] = table[y][x]
        if self.trace is not None:
            self.trace.update(((x, role, y), why) for x, y, _, why in added)
        return added

    def _match_fillers(
        self, role: str, fillers: dict[str, str], added: list[tuple[str, str, int, Why]]
    ) -> None:
        push, types = self.pending_types.append, self._types
        for x, y, mask, _ in added:
            row = types.get(y)
            if row is None:
                row = self.types_of(y)
            for filler in fillers if len(fillers) < len(row) else row:
                if filler in row and filler in fillers and (joint := mask & row[filler]):
                    push((x, fillers[filler], joint, ((x, role, y), (y, filler))))

    def _extend_chains(self, role: str, rules: RoleRules, added: list[tuple[str, str, int, Why]]) -> None:
        for second, result, source in rules.starts:
            for lookup in self.lookups(objects_table(second)):
                self.pending_edges[result] += [
                    (x, z, joint, (source, (x, role, y), (y, second, z)))
                    for x, y, mask, _ in added
                    if (row := lookup(y))
                    for z, linked in row.items()
                    if (joint := mask & linked)
                ]
        for first, result, source in rules.ends:
            for lookup in self.lookups(subjects_table(first)):
                self.pending_edges[result] += [
                    (w, y, joint, (source, (w, first, x), (x, role, y)))
                    for x, y, mask, _ in added
                    if (row := lookup(x))
                    for w, linked in row.items()
                    if (joint := mask & linked)
                ]


def individuals_of(facts: Iterable[Fact]) -> dict[str, None]:
    """In order of first mention."""
    found: dict[str, None] = {}
    for fact in facts:
        found[fact.subject] = None
        if isinstance(fact, Role):
            found[fact.object] = None
    return found
