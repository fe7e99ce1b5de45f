"""The rules that look at values themselves: keys, and functional data properties."""

from collections.abc import Collection
from typing import Any

from streamapp.facts import Role
from streamapp.reasoning.normalise.rules import BACKWARD, FORWARD, Rule
from streamapp.reasoning.owl.datatypes import Values
from streamapp.reasoning.owl.vocabulary import LITERAL_NODE, NOTHING, SAME_AS, UNNAMED
from streamapp.reasoning.saturation.overlay import Overlay
from streamapp.reasoning.saturation.tables import Edges, premise

VALUES = "values"


def _ends(state: Overlay, role: str, direction: str, node: str) -> list[tuple[str, int]]:
    return [end for rows in state.neighbours(role, direction, (node,)) for end in rows.get(node, {}).items()]


def match_key(state: Overlay, key: Rule, nodes: Collection[str]) -> None:
    """Two named instances of the key's class are the same if they share a named value of each property."""
    cls, *roles = key.premises
    for x, member in state.select(cls, nodes).items():
        if x.startswith(UNNAMED):
            continue
        first, *rest = [_sharing(state, x, role) for role in roles]
        for y, other_member in state.select(cls, first).items():
            mask = member & other_member
            why: tuple[Any, ...] = (key.source, (x, cls), (y, cls))
            for sharing in (first, *rest):
                shared, further = sharing.get(y, (0, None))
                mask, why = mask & shared, (*why, further)
            if mask:
                same = Role(x, SAME_AS, y)
                state.add_edges(SAME_AS, {same: mask}, state.traced and {same: why})


def _sharing(state: Overlay, x: str, role: str) -> dict[str, tuple[int, Any]]:
    """The other named individuals with one of x's values, in which worlds, and why."""
    found: dict[str, tuple[int, Any]] = {}
    for value, mine in _ends(state, role, FORWARD, x):
        if value.startswith(LITERAL_NODE) or not value.startswith(UNNAMED):
            for y, theirs in _ends(state, role, BACKWARD, value):
                if y != x and not y.startswith(UNNAMED):
                    found[y] = found.get(y, (0,))[0] | mine & theirs, ((x, role, value), (y, role, value))
    return found


def share_values(state: Overlay, equalities: Edges) -> None:
    state.pending_values += [
        (same.object, name, values, joint, (premise(same), (same.subject, VALUES, (name, values))))
        for same, mask in equalities.items()
        for closure in state.closures
        for (name, values), held in closure.values_of(same.subject).items()
        if (joint := mask & held)
    ]


def add_value(state: Overlay, x: str, name: str, given: Values, mask: int, why: Any) -> None:
    """x has a value somewhere in the given set, of a property that is functional or part of a key."""
    data = state.rules.data[name]
    values = data.clip(given)
    if values is None:
        state.add_members(NOTHING, {x: mask}, state.traced and {x: (why, data.axioms)})
        return
    member = (name, values)
    for closure in state.closures:
        mask &= ~closure.values_of(x).get(member, 0)
    if not mask:
        return
    fact = (x, VALUES, member)
    if state.traced:
        state.trace[fact] = (why, data.axioms)
    if data.functional:
        _narrow(state, x, name, values, mask)
    row = state.own.values.setdefault(x, {})
    row[member] = row.get(member, 0) | mask
    for concept in data.concepts_of_set(values):
        state.add_members(concept, {x: mask}, state.traced and {x: fact})
    for key in data.keys if values.only is not None else ():
        edge = Role(x, key, f"{LITERAL_NODE}{values.kind} {values.only}")
        state.add_edges(key, {edge: mask}, state.traced and {edge: fact})
    for twin, same in _ends(state, SAME_AS, FORWARD, x) if state.rules.equality else ():
        if joint := mask & same:
            state.pending_values.append((twin, name, values, joint, (fact, (x, SAME_AS, twin))))


def _narrow(state: Overlay, x: str, name: str, values: Values, mask: int) -> None:
    """Under one functional property two values are one value, which lies in both sets."""
    functional = state.rules.data[name].functional
    for closure in state.closures:
        for (other, known), held in closure.values_of(x).items():
            if not (joint := mask & held) or functional.isdisjoint(state.rules.data[other].functional):
                continue
            why = ((x, VALUES, (name, values)), (x, VALUES, (other, known)))
            if common := values.meet(known):
                state.pending_values += [(x, name, common, joint, why), (x, other, common, joint, why)]
                continue
            state.add_members(NOTHING, {x: joint}, state.traced and {x: why})
            if not (mask := mask & ~joint):
                return
