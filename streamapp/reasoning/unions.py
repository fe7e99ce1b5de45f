"""Checks one snapshot against many earlier ones in a single pass."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from typing import Any, TypeAlias

from streamapp.facts import Fact
from streamapp.reasoning.rules import RuleIndex
from streamapp.reasoning.saturation import TYPES, Lookup, Row, Saturation

Columns: TypeAlias = tuple[tuple[str, ...], tuple[Any, ...]]
"""One table of one closure: nodes in order, and the member that goes with each."""

_WORTH_MERGING = 3


def _bits(mask: int) -> Iterator[int]:
    digits = bin(mask)[:1:-1]
    position = digits.find("1")
    while position >= 0:
        yield position
        position = digits.find("1", position + 1)


class History:
    """The closures of past snapshots, read as one closure in which bit j means "with snapshot j".

    Each is kept as sorted columns, at two pointers a fact. A node's row of masks is merged from them
    when first asked for, and is kept up to date from then on only if its facts recur. So individuals
    that are seen once never cost a mask.
    """

    def __init__(self) -> None:
        self._closures: dict[int, dict[str, Columns]] = {}
        self._holders: dict[str, int] = {}
        """The mask of the closures that have a row for the node."""
        self._spellings: dict[str, str] = {}
        """One string for each node that recurs, in place of a copy per snapshot."""
        self._merged: dict[str, dict[str, Row]] = {}

    def table_names(self) -> Iterable[str]:
        return self._merged

    def lookup(self, table: str) -> Lookup | None:
        merged, holders = self._merged.get(table), self._holders
        if merged is None:
            return None

        def find(node: str) -> Row | None:
            row = merged.get(node)
            return self._merge(table, node) if row is None and node in holders else row

        return find

    def _merge(self, table: str, node: str) -> Row:
        row: Row = {}
        effort = 0
        for slot in _bits(self._holders[node]):
            nodes, members = self._closures[slot].get(table, ((), ()))
            found = members[bisect_left(nodes, node) : bisect_right(nodes, node)]
            effort += 1 + len(found)
            for member in found:
                row[member] = row.get(member, 0) | 1 << slot
        if effort >= _WORTH_MERGING * (len(row) + 1):
            self._merged[table][node] = row
        return row

    def add(self, slot: int, tables: dict[str, dict[str, Iterable[Any]]]) -> None:
        bit, holders, spelling = 1 << slot, self._holders, self._spellings.get
        for node in {node for rows in tables.values() for node in rows}:
            if node in holders:
                holders[node] |= bit
                self._spellings.setdefault(node, node)
            else:
                holders[node] = bit
        closure = self._closures[slot] = {}
        for table, rows in tables.items():
            merged = self._merged.setdefault(table, {})
            nodes: list[str] = []
            members: list[Any] = []
            for node in sorted(rows):
                row, name = merged.get(node), spelling(node, node)
                for member in rows[node]:
                    nodes.append(name)
                    members.append(spelling(member, member))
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
        self._history = History()
        self._slots: dict[int, int] = {}
        self._keys: dict[int, int] = {}
        self._used = 0
        self._consistent = 0

    def __len__(self) -> int:
        return len(self._slots)

    def add(self, key: int, assertions: Iterable[Fact]) -> None:
        """Replaces whatever the key held."""
        closure = Saturation(self._rules, [self._static]).tell(tuple(assertions))
        if key in self._slots:
            self.remove(key)
        slot = (~self._used & (self._used + 1)).bit_length() - 1  # The lowest free one keeps masks short.
        self._slots[key], self._keys[slot] = slot, key
        self._used |= 1 << slot
        if closure.clashes or self._static.clashes:
            return
        self._consistent |= 1 << slot
        wanted = self._rules.concepts
        tables: dict[str, dict[str, Any]] = {name: rows for name, rows in closure.tables.items() if rows}
        tables[TYPES] = {
            node: kept
            for node, concepts in closure.new_types()
            if (kept := [concept for concept in concepts if concept in wanted])
        }
        self._history.add(slot, tables)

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
            unions = Saturation(self._rules, [self._static, self._history], self._consistent)
            clashing |= unions.tell(tuple(assertions)).clashes
        return {self._keys[slot] for slot in _bits(clashing)}
