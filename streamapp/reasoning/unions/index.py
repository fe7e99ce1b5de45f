"""Checks one snapshot against many earlier ones in a single pass."""

from collections.abc import Iterable

from streamapp.facts import Fact
from streamapp.reasoning.normalise.rules import RuleIndex
from streamapp.reasoning.saturation.engine import Saturation
from streamapp.reasoning.unions.history import History, bits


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
        return {self._keys[slot] for slot in bits(clashing)}
