"""What each kind of completion rule concludes from a batch of new facts. `rules.Kind` writes them out."""

from collections.abc import Collection
from functools import reduce
from itertools import repeat
from operator import or_

from streamapp.facts import Role
from streamapp.reasoning.normalise.rules import BACKWARD, FORWARD, Kind, RoleRules, Rule, Source
from streamapp.reasoning.owl.vocabulary import SAME_AS, THING
from streamapp.reasoning.saturation import identity
from streamapp.reasoning.saturation.overlay import Overlay, Whys
from streamapp.reasoning.saturation.tables import Edges, Nodes, gather, premise

_NO_RULES = RoleRules()


def from_members(state: Overlay, concept: str, batch: Nodes) -> None:
    traced = state.traced
    if state.rules.equality:
        _pull(state, batch, concept, SAME_AS, concept)
    if (rules := state.rules.concepts.get(concept)) is None:
        return
    for result, source in rules.implies:
        state.add_members(result, batch, traced and {x: (source, (x, concept)) for x in batch})
    for other, results in rules.both.items():
        if held := state.select(other, batch):
            found = {x: joint for x, mask in held.items() if (joint := mask & batch[x])}
            for result, source in results:
                whys = traced and {x: (source, (x, concept), (x, other)) for x in found}
                state.add_members(result, found, whys)
    for role, result in rules.fills:
        _pull(state, batch, concept, role, result)
    for rule in rules.others:
        _unfold(state, rule, batch)


def _pull(state: Overlay, batch: Nodes, concept: str, role: str, result: str) -> None:
    """role(x, y), concept(y) → result(x), for the y of the batch."""
    for rows in state.neighbours(role, BACKWARD, batch):
        # This and the loop in _push are the hottest, so they build no tuples for `gather`.
        found: Nodes = {}
        for y, mask in batch.items():
            if y in rows:
                for x, linked in rows[y].items():
                    if joint := mask & linked:
                        found[x] = old | joint if (old := found.get(x)) else joint
        whys = state.traced and {x: ((x, role, y), (y, concept)) for y in batch for x in rows.get(y, ())}
        state.add_members(result, found, whys)


def _push(
    state: Overlay, batch: Edges, objects: Collection[str], concept: str, role: str, result: str
) -> None:
    """role(x, y), concept(y) → result(x), for the edges of the batch."""
    if held := state.select(concept, objects):
        found: Nodes = {}
        for edge, mask in batch.items():
            if edge.object in held and (joint := mask & held[edge.object]):
                x = edge.subject
                found[x] = found[x] | joint if x in found else joint
        whys = state.traced and {
            e.subject: (premise(e), (e.object, concept)) for e in batch if e.object in held
        }
        state.add_members(result, found, whys)


def _unfold(state: Overlay, rule: Rule, batch: Nodes) -> None:
    concept, (role, *fillers), node = rule.premises[0], rule.conclusions, rule.node
    if rule.kind is Kind.KEY:
        identity.match_key(state, rule, batch)
    elif rule.kind is Kind.VALUE:
        state.pending_values += [(x, node, rule.values, mask, (x, concept)) for x, mask in batch.items()]
    else:
        subjects = repeat(node) if rule.kind is Kind.BACKLINK else batch
        objects = batch if rule.kind in (Kind.LOOP, Kind.BACKLINK) else repeat(node)
        edges = dict(zip(map(Role, subjects, repeat(role), objects), batch.values(), strict=True))
        whys = state.traced and {edge: (x, concept) for edge, x in zip(edges, batch, strict=True)}
        state.add_edges(role, edges, whys)
    if rule.kind is Kind.WITNESS:
        witness = {node: reduce(or_, batch.values())}
        for filler in (THING, *fillers):
            state.add_members(filler, witness, state.traced and {node: (min(batch), concept)})


def from_edges(state: Overlay, role: str, batch: Edges) -> None:
    rules, witnesses = state.rules.roles.get(role, _NO_RULES), state.rules.witnesses
    whys: Whys
    objects = {edge.object for edge in batch} if rules.fillers or rules.starts else set()
    for filler, result in rules.fillers.items():
        _push(state, batch, objects, filler, role, result)
    for concept, source in rules.domains:
        whys = state.traced and {edge.subject: (source, premise(edge)) for edge in batch}
        starts = ((edge.subject, mask) for edge, mask in batch.items())
        state.add_members(concept, gather(starts, state.worlds), whys)
    for concept, source in rules.ranges:
        ends = ((edge.object, mask) for edge, mask in batch.items() if edge.object not in witnesses)
        whys = state.traced and {edge.object: (source, premise(edge)) for edge in batch}
        state.add_members(concept, gather(ends, state.worlds), whys)
    for concept in rules.selves:
        loops = {e.subject: mask for e, mask in batch.items() if e.subject == e.object not in witnesses}
        state.add_members(concept, loops, state.traced and {x: (x, role, x) for x in loops})
    for parent, source in rules.parents:
        edges = {Role(edge.subject, parent, edge.object): mask for edge, mask in batch.items()}
        whys = state.traced and {new: (source, premise(old)) for new, old in zip(edges, batch, strict=True)}
        state.add_edges(parent, edges, whys)
    for second, result, source in rules.starts:
        _append(state, batch, objects, second, result, source)
    for first, result, source in rules.ends:
        _prepend(state, first, batch, result, source)
    for key in rules.keys:
        identity.match_key(state, key, dict.fromkeys(edge.subject for edge in batch))
    if state.rules.equality:
        _share_edges(state, role, batch)


def _append(
    state: Overlay, batch: Edges, objects: Collection[str], second: str, result: str, source: Source
) -> None:
    """r(x, y), second(y, z) → result(x, z), for the edges of the batch."""
    for rows in state.neighbours(second, FORWARD, objects):
        found = (
            (Role(edge.subject, result, z), joint)
            for edge, mask in batch.items()
            if (row := rows.get(edge.object))
            for z, linked in row.items()
            if (joint := mask & linked)
        )
        whys = state.traced and {
            Role(edge.subject, result, z): (source, premise(edge), (edge.object, second, z))
            for edge in batch
            for z in rows.get(edge.object, ())
        }
        state.add_edges(result, gather(found, state.worlds), whys)


def _prepend(state: Overlay, first: str, batch: Edges, result: str, source: Source) -> None:
    """first(x, y), s(y, z) → result(x, z), for the edges of the batch."""
    for rows in state.neighbours(first, BACKWARD, {edge.subject for edge in batch}):
        found = (
            (Role(x, result, edge.object), joint)
            for edge, mask in batch.items()
            if (row := rows.get(edge.subject))
            for x, linked in row.items()
            if (joint := mask & linked)
        )
        whys = state.traced and {
            Role(x, result, edge.object): (source, (x, first, edge.subject), premise(edge))
            for edge in batch
            for x in rows.get(edge.subject, ())
        }
        state.add_edges(result, gather(found, state.worlds), whys)


def _share_edges(state: Overlay, role: str, batch: Edges) -> None:
    """Equal nodes may be equal in some worlds only, so each gets the other's facts instead of merging."""
    objects = {edge.object for edge in batch}
    _append(state, batch, objects, SAME_AS, role, None)
    _prepend(state, SAME_AS, batch, role, None)
    if role != SAME_AS:
        return
    mirrored = {Role(edge.object, role, edge.subject): mask for edge, mask in batch.items()}
    state.add_edges(role, mirrored, state.traced and {e: (e.object, role, e.subject) for e in mirrored})
    for concept in dict.fromkeys(name for closure in state.closures for name in closure.concepts()):
        _push(state, batch, objects, concept, SAME_AS, concept)
    for other in dict.fromkeys(name for closure in state.closures for name in closure.roles()):
        _append(state, batch, objects, other, other, None)
        _prepend(state, other, batch, other, None)
    identity.share_values(state, batch)
