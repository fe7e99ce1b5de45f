"""Checks one snapshot against many earlier ones in a single pass."""

from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any, TypeAlias

from streamapp.facts import Fact
from streamapp.reasoning.rules import RuleIndex
from streamapp.reasoning.saturation import Saturation
from streamapp.reasoning.tables import Nodes, Row, Tables

Columns: TypeAlias = tuple[tuple[str, ...], tuple[Any, ...]]
"""One table of one closure: nodes in order, and the member that goes with each."""

Table: TypeAlias = tuple[str, str]
"""A role and a direction, or one of these two."""
_TYPES, _VALUES = ("", "types"), ("", "values")

_WORTH_MERGING = 3


def _bits(mask: int) -> Iterator[int]:
    digits = bin(mask)[:1:-1]
    position = digits.find("1")
    while position >= 0:
        yield position
        position = digits.find("1", position + 1)


class _MergedRows(dict[str, Row]):
    """The rows of one table that are worth keeping. Indexing merges any other row on the spot."""

    def __init__(
        self, table: Table, closures: dict[int, dict[Table, Columns]], holders: dict[str, int]
    ) -> None:
        self._table, self._closures, self._holders = table, closures, holders

    def __missing__(self, node: str) -> Row:
        row: Row = {}
        if node not in self._holders:
            return row
        effort = 0
        for slot in _bits(self._holders[node]):
            nodes, members = self._closures[slot].get(self._table, ((), ()))
            found = members[bisect_left(nodes, node) : bisect_right(nodes, node)]
            effort += 1 + len(found)
            for member in found:
                row[member] = row.get(member, 0) | 1 << slot
        if effort >= _WORTH_MERGING * (len(row) + 1):
            self[node] = row
        return row


class History:
    """The closures of past snapshots, read as one closure in which bit j means "with snapshot j".

    Each is kept as sorted columns, at two pointers a fact. A node's row of masks is merged from them
    when first asked for, and is kept up to date from then on only if its facts recur. So individuals
    that are seen once never cost a mask.
    """

    def __init__(self, rules: RuleIndex) -> None:
        self._rules = rules
        self._closures: dict[int, dict[Table, Columns]] = {}
        self._holders: dict[str, int] = {}
        """The mask of the closures that have a row for the node."""
        self._spellings: dict[str, str] = {}
        """One string for each node that recurs, in place of a copy per snapshot."""
        self._merged: dict[Table, _MergedRows] = {}
        self._concepts: set[str] = set()

    def select(self, concept: str, nodes: Collection[str]) -> Nodes:
        if concept not in self._concepts:
            return {}
        rows = self._merged[_TYPES]
        return {node: mask for node in nodes if (mask := rows[node].get(concept))}

    def neighbours(self, role: str, direction: str, nodes: Collection[str]) -> Mapping[str, Nodes]:
        rows = self._merged.get((role, direction))
        return {} if rows is None else {node: row for node in nodes if (row := rows[node])}

    def values_of(self, node: str) -> Row:
        return self._merged[_VALUES][node] if _VALUES in self._merged else {}

    def concepts(self) -> Iterable[str]:
        return self._concepts

    def roles(self) -> Iterable[str]:
        return [role for role, _ in self._merged if role]

    def _by_node(self, closure: Tables) -> dict[Table, Mapping[str, Iterable[Any]]]:
        """The part of a closure that rules can ask for."""
        types: dict[str, list[str]] = {}
        for concept, members in closure.members.items():
            if concept in self._rules.concepts:
                self._concepts.add(concept)
                for node in members:
                    types.setdefault(node, []).append(concept)
        tables: dict[Table, Mapping[str, Iterable[Any]]] = {_TYPES: types, _VALUES: closure.values}
        for role, relation in closure.relations.items():
            tables |= {
                (role, direction): relation.index(direction) for direction in self._rules.directions(role)
            }
        return {table: rows for table, rows in tables.items() if rows}

    def add(self, slot: int, facts: Tables) -> None:
        tables = self._by_node(facts)
        bit, holders = 1 << slot, self._holders
        spellings: dict[Any, Any] = {}
        for node in {node for rows in tables.values() for node in rows}:
            if node in holders:
                holders[node] |= bit
                spellings[node] = self._spellings.setdefault(node, node)
            else:
                holders[node] = bit
        closure = self._closures[slot] = {}
        for table, rows in tables.items():
            merged = self._merged.setdefault(table, _MergedRows(table, self._closures, holders))
            nodes: list[str] = []
            members: list[Any] = []
            for node in sorted(rows):
                row, name = merged.get(node), spellings.setdefault(node, node)
                for given in rows[node]:
                    nodes.append(name)
                    members.append(member := spellings.setdefault(given, given))
                    if row is not None:
                        row[member] = row.get(member, 0) | bit
            closure[table] = (tuple(nodes), tuple(members))

    def remove(self, slot: int) -> None:
        bit, closure = 1 << slot, self._closures.pop(slot)
        for table, (nodes, members) in closure.items():
            merged = self._merged[table]
            for node, member in zip(nodes, members, strict=True):
                if row := merged.get(node):
                    row[member] ^= bit
                    if not row[member]:
                        del row[member]
        for node in {node for nodes, _ in closure.values() for node in nodes}:
            self._holders[node] ^= bit
            if not self._holders[node]:
                del self._holders[node]
                self._spellings.pop(node, None)
                for merged in self._merged.values():
                    merged.pop(node, None)


class UnionIndex:
    """Snapshots under integer keys. Get one from `Reasoner.union_index`."""

    def __init__(self, rules: RuleIndex, static: Saturation) -> None:
        self._rules = rules
        self._static = static
        self._history = History(rules)
        self._slots: dict[int, int] = {}
        self._keys: dict[int, int] = {}
        self._used = 0
        self._consistent = 0

    def __len__(self) -> int:
        return len(self._slots)

    def add(self, key: int, assertions: Iterable[Fact]) -> None:
        """Replaces whatever the key held."""
        closure = Saturation(self._rules, self._static.own).tell(tuple(assertions))
        if key in self._slots:
            self.remove(key)
        slot = (~self._used & (self._used + 1)).bit_length() - 1  # The lowest free one keeps masks short.
        self._slots[key], self._keys[slot] = slot, key
        self._used |= 1 << slot
        if closure.clashes or self._static.clashes:
            return
        self._consistent |= 1 << slot
        self._history.add(slot, closure.own)

    def remove(self, key: int) -> None:
        slot = self._slots.pop(key)
        del self._keys[slot]
        if self._consistent >> slot & 1:
            self._history.remove(slot)
        self._used &= ~(1 << slot)
        self._consistent &= self._used

    def clashes(self, assertions: Iterable[Fact]) -> set[int]:
        """The keys of the snapshots whose union with these assertions is inconsistent."""
        clashing = self._used & ~self._consistent
        if self._consistent:
            unions = Saturation(self._rules, self._static.own, self._history, self._consistent)
            clashing |= unions.tell(tuple(assertions)).clashes
        return {self._keys[slot] for slot in _bits(clashing)}
