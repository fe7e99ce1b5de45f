"""What a detector of shifts takes and gives."""

from collections import Counter
from typing import NamedTuple, Protocol

from streamapp.records.shifts import Scope, ShiftKind
from streamapp.state import State
from streamapp.state.arrays import Floats, Ints


class Day(NamedTuple):
    """One local day of a stream. Hours are far from independent, so shifts are judged day by day.

    Where a window is longer than a day, it is one window. Arrays are by entity.
    """

    number: int
    holiday: bool
    entities: list[str]
    windows: Ints
    lowest: Floats
    highest: Floats
    usual: Floats
    """This and the next three are means over the windows that had a usual value, and NaN if few had."""
    observed: Floats
    departure: Floats
    """On the scale of the usual values, as the spread is."""
    spread: Floats
    groups: dict[str, list[int]]
    """By what people call it, the places of each group's members."""
    texts: dict[str, Counter[str]]
    """By measure, how often each value came."""


class Finding(NamedTuple):
    kind: ShiftKind
    scope: Scope
    entities: list[str]
    since: int
    """The number of its first day."""
    before: float
    after: float
    about: tuple[str, ...] = ()
    """The group; or the measure and its value."""
    moves: Floats | None = None
    """How far each entity's usual values are now off."""


class ShiftDetector(Protocol):
    def update(self, day: Day) -> list[Finding]: ...

    def state(self) -> State: ...

    def restore(self, state: State) -> None: ...
