"""The closures of past snapshots, read as one closure in which bit j of a mask means "with snapshot j".

Each closure is kept as sorted columns, at two pointers a fact. A node's masks are merged from them when
first asked for, and are kept up to date from then on only if its facts recur. So individuals that are
seen once never cost a mask.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any, TypeAlias

from streamapp.reasoning.normalise.rules import RuleIndex
from streamapp.reasoning.saturation.tables import Nodes, Row, Tables

Columns: TypeAlias = tuple[tuple[str, ...], tuple[Any, ...]]
"""One table of one closure: nodes in order, and the member that goes with each."""

Table: TypeAlias = tuple[str, str]
"""A role and a direction, or one of these two."""
_TYPES, _VALUES = ("", "types"), ("", "values")

_WORTH_KEEPING = 3


def bits(mask: int) -> Iterator[int]:
    digits = bin(mask)[:1:-1]
    position = digits.find("1")
    while position >= 0:
        yield position
        position = digits.find("1", position + 1)


class _Archive:
    def __init__(self) -> None:
        self.closures: dict[int, dict[Table, Columns]] = {}
        self.holders: dict[str, int] = {}
        """The mask of the closures that have a row for the node."""

    def merge(self, table: Table, node: str) -> tuple[Row, bool]:
        """The node's masks, and whether they took enough effort to be worth keeping."""
        row: Row = {}
        effort = 0
        for slot in bits(self.holders[node]):
            nodes, members = self.closures[slot].get(table, ((), ()))
            found = members[bisect_left(nodes, node) : bisect_right(nodes, node)]
            effort += 1 + len(found)
            for member in found:
                row[member] = row.get(member, 0) | 1 << slot
        return row, effort >= _WORTH_KEEPING * (len(row) + 1)


class _Rows(dict[str, Row]):
    """The kept masks of one table, by node. Indexing merges those of any other node on the spot."""

    def __init__(self, table: Table, archive: _Archive) -> None:
        self._table, self._archive = table, archive

    def __missing__(self, node: str) -> Row:
        if node not in self._archive.holders:
            return {}
        row, keep = self._archive.merge(self._table, node)
        if keep:
            self[node] = row
        return row

    def flip(self, columns: Columns, bit: int) -> None:
        for node, member in zip(*columns, strict=True):
            if node in self:
                _flip(self[node], member, bit)


class _Members:
    """The kept masks of types. They are by concept, since a rule asks one concept about many nodes."""

    def __init__(self, archive: _Archive) -> None:
        self._archive = archive
        self.nodes: set[str] = set()
        self.by_concept: dict[str, Nodes] = {}

    def select(self, concept: str, nodes: Collection[str]) -> Nodes:
        members = self.by_concept.get(concept)
        if members is None:
            return {}
        found = {node: mask for node in nodes if (mask := members.get(node))}
        if len(found) < len(nodes) and not self.nodes.issuperset(nodes):
            for node in nodes:
                if node not in self.nodes and node in self._archive.holders:
                    row = self._merge(node)
                    if concept in row:
                        found[node] = row[concept]
        return found

    def flip(self, columns: Columns, bit: int) -> None:
        for node, concept in zip(*columns, strict=True):
            if node in self.nodes:
                _flip(self.by_concept[concept], node, bit)

    def _merge(self, node: str) -> Row:
        row, keep = self._archive.merge(_TYPES, node)
        if keep:
            self.nodes.add(node)
            for concept, mask in row.items():
                self.by_concept[concept][node] = mask
        return row


def _flip(masks: Row, key: object, bit: int) -> None:
    if mask := masks.get(key, 0) ^ bit:
        masks[key] = mask
    else:
        del masks[key]


class History:
    def __init__(self, rules: RuleIndex) -> None:
        self._rules = rules
        self._archive = _Archive()
        self._members = _Members(self._archive)
        self._rows: dict[Table, _Rows] = {}
        self._spellings: dict[str, str] = {}
        """One string for each node that recurs, in place of a copy per snapshot."""

    def select(self, concept: str, nodes: Collection[str]) -> Nodes:
        return self._members.select(concept, nodes)

    def neighbours(self, role: str, direction: str, nodes: Collection[str]) -> Mapping[str, Nodes]:
        rows = self._rows.get((role, direction))
        return {} if rows is None else {node: row for node in nodes if (row := rows[node])}

    def values_of(self, node: str) -> Row:
        return self._rows[_VALUES][node] if _VALUES in self._rows else {}

    def concepts(self) -> Iterable[str]:
        return self._members.by_concept

    def roles(self) -> Iterable[str]:
        return [role for role, _ in self._rows if role]

    def add(self, slot: int, facts: Tables) -> None:
        tables = self._by_node(facts)
        bit, holders = 1 << slot, self._archive.holders
        spellings: dict[Any, Any] = {}
        for node in {node for rows in tables.values() for node in rows}:
            if node in holders:
                holders[node] |= bit
                spellings[node] = self._spellings.setdefault(node, node)
            else:
                holders[node] = bit
        closure = self._archive.closures[slot] = {}
        for table, rows in tables.items():
            order = sorted(rows)
            nodes = [spellings.setdefault(node, node) for node in order for _ in rows[node]]
            members = [spellings.setdefault(member, member) for node in order for member in rows[node]]
            closure[table] = (tuple(nodes), tuple(members))
        self._flip(closure, bit)

    def remove(self, slot: int) -> None:
        bit, holders, closure = 1 << slot, self._archive.holders, self._archive.closures.pop(slot)
        self._flip(closure, bit)
        for node in {node for nodes, _ in closure.values() for node in nodes}:
            _flip(holders, node, bit)
            if node not in holders:
                self._spellings.pop(node, None)
                self._members.nodes.discard(node)
                for rows in self._rows.values():
                    rows.pop(node, None)

    def _flip(self, closure: dict[Table, Columns], bit: int) -> None:
        """Sets the bit in the kept masks of the closure's facts or, the second time, clears it."""
        for table, columns in closure.items():
            if table == _TYPES:
                self._members.flip(columns, bit)
            else:
                self._rows.setdefault(table, _Rows(table, self._archive)).flip(columns, bit)

    def _by_node(self, closure: Tables) -> dict[Table, Mapping[str, Iterable[Any]]]:
        """The part of a closure that rules can ask for."""
        types: dict[str, list[str]] = defaultdict(list)
        for concept, members in closure.members.items():
            if concept in self._rules.concepts:
                self._members.by_concept.setdefault(concept, {})
                for node in members:
                    types[node].append(concept)
        tables: dict[Table, Mapping[str, Iterable[Any]]] = {_TYPES: types, _VALUES: closure.values}
        for role, relation in closure.relations.items():
            tables |= {
                (role, direction): relation.index(direction) for direction in self._rules.directions(role)
            }
        return {table: rows for table, rows in tables.items() if rows}
