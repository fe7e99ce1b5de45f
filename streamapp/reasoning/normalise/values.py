"""What follows from a data value: the ranges that it falls in, and its property's domain."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Container

from streamapp.reasoning.owl.axioms import Axiom
from streamapp.reasoning.owl.datatypes import NUMBER, Number, Values, single
from streamapp.reasoning.owl.vocabulary import NOTHING


class DataSchema:
    """What the axioms say of each data property by itself, before inheritance."""

    def __init__(self) -> None:
        self.parents: dict[str, list[str]] = defaultdict(list)
        self.tests: dict[str, list[tuple[Values, str]]] = defaultdict(list)
        """A value in the set makes its subject an instance of the concept."""
        self.ranges: dict[str, list[Values]] = defaultdict(list)
        self.functional: set[str] = set()
        self.keys: set[str] = set()
        self.axioms: dict[str, list[Axiom]] = defaultdict(list)

    def lineage(self, name: str) -> list[str]:
        """The property and all those above it."""
        found = [name]
        for member in found:
            found.extend(parent for parent in self.parents.get(member, ()) if parent not in found)
        return found

    def properties(self, wanted: Container[str] | None = None) -> dict[str, "DataProperty"]:
        """Every property with a consequence, among the wanted concepts if some are given."""
        names = {*self.parents, *self.tests, *self.ranges, *self.functional, *self.keys}
        found = {name: DataProperty(name, self, wanted) for name in sorted(names)}
        return {name: rules for name, rules in found.items() if rules.tests or rules.tracked or rules.ranges}


class DataProperty:
    """One data property, with all that it inherits.

    The bounds in its ranges cut the number line into cells. All numbers of a cell have the same
    consequences, so these are worked out once per cell, however many readings fall in it.
    """

    def __init__(self, name: str, schema: DataSchema, wanted: Container[str] | None) -> None:
        lineage = schema.lineage(name)
        self.name = name
        self.axioms = tuple(axiom for member in lineage for axiom in schema.axioms.get(member, ()))
        self.ranges = [values for member in lineage for values in schema.ranges.get(member, ())]
        self.functional = schema.functional.intersection(lineage)
        self.keys = [member for member in lineage if member in schema.keys]
        self.tracked = bool(self.functional or self.keys)
        """Whether the value itself matters, and not just its cell."""
        self.tests = [
            (values, concept)
            for member in lineage
            for values, concept in schema.tests.get(member, ())
            if wanted is None or concept in wanted
        ]
        self._tests_by_member: dict[str | None, list[tuple[Values, str]]] = defaultdict(list)
        for test in self.tests:
            self._tests_by_member[test[0].only].append(test)
        sets = [*self.ranges, *(values for values, _ in self.tests)]
        bounds = {bound for values in sets if values.kind == NUMBER for bound in (values.low, values.high)}
        self._bounds = sorted(bounds | {-math.inf, math.inf})
        self._cells: dict[int, tuple[str, ...]] = {}
        self._canonical: dict[int, Number | None] = {}

    def clip(self, values: Values | None) -> Values | None:
        for allowed in self.ranges:
            values = values and values.meet(allowed)
        return values

    def concepts_of_set(self, values: Values | None) -> tuple[str, ...]:
        """What holds of a subject with a value somewhere in this set."""
        values = self.clip(values)
        if values is None:
            return (NOTHING,)
        tests = self._tests_by_member.get(None, [])
        if values.only is not None:
            tests = tests + self._tests_by_member.get(values.only, [])
        return tuple(concept for tested, concept in tests if tested.includes(values))

    def concepts_of(self, value: bool | Number | str) -> tuple[str, ...]:
        if isinstance(value, (str, bool)) or value != value:
            return self.concepts_of_set(single(value))
        index = bisect_left(self._bounds, value)
        cell = 4 * index + 2 * (self._bounds[index] == value) + (value % 1 == 0)
        concepts = self._cells.get(cell)
        if concepts is None:
            concepts = self._cells[cell] = self.concepts_of_set(single(value))
        return concepts

    def canonical(self, value: bool | Number | str) -> bool | Number | str:
        """A value with the same consequences, out of a few."""
        if self.tracked or isinstance(value, (str, bool)) or not -(2**52) < value < 2**52:
            return value
        index = bisect_left(self._bounds, value)
        cell = 4 * index + 2 * (self._bounds[index] == value) + (value % 1 == 0)
        if cell not in self._canonical:
            members = _members(*self._bounds[index - 1 : index + 1])
            if self._bounds[index] == value:
                members += _members(*self._bounds[index : index + 2])
            concepts = self.concepts_of(value)
            self._canonical[cell] = next((one for one in members if self.concepts_of(one) == concepts), None)
        return value if (found := self._canonical[cell]) is None else found

    def undecided(self, values: Values) -> bool:
        """Whether knowing only that a value is in this set could hide a conclusion that holds by cases."""
        clipped = self.clip(values)
        if clipped is None or clipped.only is not None:
            return False
        return (bool(self.keys) and not clipped.convex) or any(
            not (tested.convex and clipped.convex) and tested.meet(clipped) and not tested.includes(clipped)
            for tested, _ in self.tests
        )


def _members(low: Number, high: Number) -> list[Number]:
    """Candidates to stand for the numbers between two bounds: a whole one, and fractions."""
    if low < -(2**52):
        low = math.floor(high) - 2 if high < 2**52 else -1
    whole = math.floor(low) + 1
    return [whole, whole + 0.5, (low + min(high, whole)) / 2]
