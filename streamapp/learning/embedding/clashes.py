"""Which views clash with which, as decided by the reasoner."""

from collections.abc import Sequence

import msgspec
import numpy as np

from streamapp.facts import Fact, sort_key
from streamapp.reasoning import Reasoner
from streamapp.state import State
from streamapp.state.arrays import Bools, Ints, Stored

CAPACITY = 1024
UNKNOWN = 0


class ClashTable(Stored):
    """Numbers the distinct clash cores of views, and asks the reasoner once about each.

    A core for which there is no room gets the number UNKNOWN, which is taken to clash with every view.
    """

    stored = ("windows", "last_seen")

    def __init__(self, reasoner: Reasoner, capacity: int = CAPACITY) -> None:
        self._reasoner = reasoner
        self._index = reasoner.union_index()
        self._numbers: dict[frozenset[Fact], int] = {}
        self.table = np.ones((capacity, capacity), bool)
        self.windows = 0
        self.last_seen = np.zeros(capacity, np.int64)

    def number(self, cores: Sequence[frozenset[Fact]]) -> Ints:
        self.windows += 1
        numbers = np.array([self._numbers.get(core) or self._add(core) for core in cores], np.int16)
        self.last_seen[numbers] = self.windows
        return numbers

    def between(self, queries: Ints, samples: Ints) -> Bools:
        """By query, then sample. Leading axes of the samples stay in front."""
        return self.table[queries].take(samples, axis=1).swapaxes(0, -2)

    def against(self, core: frozenset[Fact]) -> Bools:
        """By number, for a core that is not to be remembered."""
        return self.table[self._numbers[core]] if core in self._numbers else self._ask(core)

    def make_room(self) -> list[int]:
        """Forgets the cores unseen for longest if the table is nearly full. Returns their numbers."""
        capacity = len(self.table)
        if len(self._numbers) < capacity * 7 // 8:
            return []
        by_age = sorted(self._numbers.items(), key=lambda item: (self.last_seen[item[1]], item[1]))
        forgotten = by_age[: capacity // 4]
        for core, number in forgotten:
            del self._numbers[core]
            self._index.remove(number)
            self.last_seen[number] = 0
        return [number for _, number in forgotten]

    def ask_again(self) -> None:
        """For when the ontology may have changed since the table was saved."""
        for core, number in self._numbers.items():
            self.table[number] = self.table[:, number] = self._ask(core)

    def state(self) -> State:
        cores = [(n, msgspec.to_builtins(sorted(core, key=sort_key))) for core, n in self._numbers.items()]
        return super().state() | {"cores": cores, "table": np.packbits(self.table)}

    def restore(self, state: State) -> None:
        super().restore(state)
        self.table = np.unpackbits(state["table"]).astype(bool).reshape(self.table.shape)
        self._index, self._numbers = self._reasoner.union_index(), {}
        for number, facts in msgspec.convert(state["cores"], list[tuple[int, list[Fact]]]):
            self._numbers[frozenset(facts)] = number
            self._index.add(number, facts)

    def _add(self, core: frozenset[Fact]) -> int:
        if len(self._numbers) == len(self.table) - 1:
            return UNKNOWN
        number = self._numbers[core] = 1 + int((self.last_seen[1:] == 0).argmax())
        self.last_seen[number] = self.windows
        self._index.add(number, core)
        self.table[number] = self.table[:, number] = self._ask(core)
        return number

    def _ask(self, core: frozenset[Fact]) -> Bools:
        row = np.zeros(len(self.table), bool)
        row[[UNKNOWN, *self._index.clashes(core)]] = True
        return row
