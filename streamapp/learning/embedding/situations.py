"""How consistent the situation that one sample forecast is with that of another."""

from collections.abc import Sequence

import numpy as np

from streamapp.reasoning import Reasoner
from streamapp.state import State
from streamapp.state.arrays import Floats, Ints, Stored
from streamapp.usual.situations import Situation

DAY_OFF = "urn:streamapp:day-off"
CAPACITY = 256
UNKNOWN = 0


class SituationTable(Stored):
    """Numbers situations as they come. One for which there is no room is UNKNOWN, and consistent with all.

    The consistency of two is the share of classes that they have in common, or 0 if any two are disjoint.
    """

    def __init__(self, reasoner: Reasoner) -> None:
        self._reasoner = reasoner
        self._numbers: dict[Situation, int] = {}
        self.table = np.ones((CAPACITY, CAPACITY), np.float32)

    def number(self, situations: Sequence[Situation]) -> list[int]:
        return [self._numbers.get(situation) or self._add(situation) for situation in situations]

    def best(self, queries: Ints) -> Floats:
        """By number, the greatest consistency with any of these."""
        best: Floats = self.table[queries].max(0)
        return best

    def state(self) -> State:
        return {"situations": list(self._numbers)}

    def restore(self, state: State) -> None:
        self.number([tuple(situation) for situation in state["situations"]])

    def _add(self, situation: Situation) -> int:
        if len(self._numbers) == CAPACITY - 1:
            return UNKNOWN
        number = self._numbers[situation] = len(self._numbers) + 1
        for other, place in self._numbers.items():
            clash = any(self._reasoner.disjoint(a, b) for a in situation for b in other)
            common, either = len({*situation} & {*other}), len({*situation, *other})
            self.table[number, place] = self.table[place, number] = (
                0 if clash else (common + 1) / (either + 1)
            )
        return number
