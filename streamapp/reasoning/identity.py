"""The rules about being the same: sameAs, keys, and functional data properties.

Equal nodes are not merged, since they may be equal in some worlds only. Each gets the other's facts.
"""

from typing import TYPE_CHECKING, Any

from streamapp.reasoning.datatypes import Values
from streamapp.reasoning.rules import Rule, objects_table, subjects_table
from streamapp.reasoning.vocabulary import LITERAL_NODE, NOTHING, SAME_AS, UNNAMED

if TYPE_CHECKING:
    from streamapp.reasoning.saturation import Saturation

VALUES = "values"
_TWINS = objects_table(SAME_AS)


def _twins(state: "Saturation", x: str, mask: int) -> list[tuple[str, int]]:
    return [(twin, joint) for twin, same in state.members(_TWINS, x) if twin != x and (joint := mask & same)]


def share_type(state: "Saturation", x: str, concept: str, mask: int) -> None:
    """A(x), sameAs(x, y) → A(y)"""
    for twin, joint in _twins(state, x, mask):
        state.pending_types.append((twin, concept, joint, ((x, concept), (x, SAME_AS, twin))))


def share_edge(state: "Saturation", x: str, role: str, y: str, mask: int, keys: list[Rule]) -> None:
    """r(x, y) holds of whatever is the same as x or y. With r = sameAs, that is transitivity."""
    edge = (x, role, y)
    for twin, joint in _twins(state, x, mask):
        state.pending_edges[role].append((twin, y, joint, (edge, (x, SAME_AS, twin))))
    for twin, joint in _twins(state, y, mask):
        state.pending_edges[role].append((x, twin, joint, (edge, (y, SAME_AS, twin))))
    for key in keys:
        match_key(state, key, x)
    if role == SAME_AS and x != y:
        state.pending_edges[SAME_AS].append((y, x, mask, edge))
        _share_all(state, x, y, mask)


def _share_all(state: "Saturation", x: str, twin: str, mask: int) -> None:
    same = (x, SAME_AS, twin)
    for concept, held in state.types_of(x).items():
        if joint := mask & held:
            state.pending_types.append((twin, concept, joint, (same, (x, concept))))
    for table in dict.fromkeys(state.table_names()):
        role = table[1:]
        for member, held in state.members(table, x):
            if not (joint := mask & held):
                continue
            if table == VALUES:
                name, values = member
                state.pending_values.append((twin, name, values, joint, (same, (x, VALUES, member))))
            elif table == objects_table(role):
                state.pending_edges[role].append((twin, member, joint, (same, (x, role, member))))
            elif table == subjects_table(role):
                state.pending_edges[role].append((member, twin, joint, (same, (member, role, x))))


def match_key(state: "Saturation", key: Rule, x: str) -> None:
    """Two named instances of the key's class are the same if they share a named value of each property."""
    cls, *roles = key.premises
    if x.startswith(UNNAMED) or not (member := state.types_of(x).get(cls)):
        return
    first, *rest = [_sharing(state, x, role) for role in roles]
    for y, (mask, why) in first.items():
        mask &= member & state.types_of(y).get(cls, 0)
        for sharing in rest:
            shared, further = sharing.get(y, (0, None))
            mask, why = mask & shared, (why, further)
        if mask:
            state.pending_edges[SAME_AS].append((x, y, mask, (key.source, (x, cls), (y, cls), why)))


def _sharing(state: "Saturation", x: str, role: str) -> dict[str, tuple[int, Any]]:
    """The other named individuals with one of x's values, in which worlds, and why."""
    found: dict[str, tuple[int, Any]] = {}
    for value, mine in state.members(objects_table(role), x):
        if value.startswith(LITERAL_NODE) or not value.startswith(UNNAMED):
            for y, theirs in state.members(subjects_table(role), value):
                if y != x and not y.startswith(UNNAMED):
                    found[y] = found.get(y, (0,))[0] | mine & theirs, ((x, role, value), (y, role, value))
    return found


def add_value(state: "Saturation", x: str, name: str, given: Values, mask: int, why: Any) -> None:
    """x has a value somewhere in the given set, of a property that is functional or part of a key."""
    data = state.rules.data[name]
    why = (why, data.axioms)
    values = data.clip(given)
    if values is None:
        state.pending_types.append((x, NOTHING, mask, why))
        return
    member = (name, values)
    for lookup in state.lookups(VALUES):
        mask &= ~(lookup(x) or {}).get(member, 0)
    if not mask:
        return
    fact = (x, VALUES, member)
    if data.functional:
        _narrow(state, x, name, values, mask)
    row = state.tables[VALUES].setdefault(x, {})
    row[member] = row.get(member, 0) | mask
    if state.trace is not None:
        state.trace[fact] = why
    state.pending_types += [(x, concept, mask, fact) for concept in data.concepts_of_set(values)]
    if values.only is not None:
        for key in data.keys:
            state.pending_edges[key].append((x, f"{LITERAL_NODE}{values.kind} {values.only}", mask, fact))
    if state.rules.equality:
        for twin, joint in _twins(state, x, mask):
            state.pending_values.append((twin, name, values, joint, (fact, (x, SAME_AS, twin))))


def _narrow(state: "Saturation", x: str, name: str, values: Values, mask: int) -> None:
    """Under one functional property two values are one value, which lies in both sets."""
    functional = state.rules.data[name].functional
    for lookup in state.lookups(VALUES):
        for (other, known), held in (lookup(x) or {}).items():
            if not (joint := mask & held) or functional.isdisjoint(state.rules.data[other].functional):
                continue
            why = ((x, VALUES, (name, values)), (x, VALUES, (other, known)))
            if common := values.meet(known):
                state.pending_values += [(x, name, common, joint, why), (x, other, common, joint, why)]
                continue
            state.pending_types.append((x, NOTHING, joint, why))
            if not (mask := mask & ~joint):
                return
