"""The conditions of OWL 2 EL that hold between axioms rather than within one."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from streamapp.reasoning.owl.axioms import (
    Axiom,
    Chain,
    Expression,
    HasSelf,
    Inclusion,
    One,
    Range,
    Some,
    conclusions,
    conditions,
    subexpressions,
)
from streamapp.reasoning.owl.vocabulary import THING, TOP_ROLE, local_name


def partly_supported(axioms: Sequence[Axiom]) -> Iterator[str]:
    """Axioms that are applied in full to individuals, but not to what is only known to exist."""
    statements = [(axiom, statement) for axiom in axioms for statement in axiom.statements]
    chains = [(axiom, statement) for axiom, statement in statements if isinstance(statement, Chain)]
    parents = _graph((chain.links[0], chain.sup) for _, chain in chains if len(chain.links) == 1)
    endings = _graph((chain.links[-1], chain.sup) for _, chain in chains)
    ranges = _graph((s.property, s.cls) for _, s in statements if isinstance(s, Range))
    superclasses = _graph((s.sub, s.sup) for _, s in statements if isinstance(s, Inclusion))
    concluded = [part for _, s in statements for whole in conclusions(s) for part in subexpressions(whole)]
    existential = [
        part.property
        for part in concluded
        if isinstance(part, HasSelf) or (isinstance(part, Some) and not isinstance(part.filler, One))
    ]
    reach_witnesses = _reachable([*existential, TOP_ROLE] if existential else [], endings)
    composed = [(axiom, chain) for axiom, chain in chains if len(chain.links) > 1 or TOP_ROLE in chain.links]

    def ranges_of(role: str) -> set[Expression]:
        return {cls for above in _reachable([role], parents) for cls in ranges.get(above, ())}

    for axiom, chain in composed:
        last = chain.links[-1]
        if last in reach_witnesses:
            implied = _reachable([THING, *ranges_of(last)], superclasses)
            if not ranges_of(chain.sup) <= implied:
                yield (
                    f"{axiom.text} (the range of {local_name(chain.sup)} reaches named individuals only, "
                    f"unless {local_name(last)} has that range too)"
                )

    composite = _reachable([chain.sup for _, chain in composed], parents)
    for axiom, statement in statements:
        for part in (part for whole in conditions(statement) for part in subexpressions(whole)):
            if isinstance(part, HasSelf) and part.property in composite and existential:
                yield f"{axiom.text} (Self on a chained or transitive property finds named individuals only)"


def _graph(edges: Iterable[tuple[Expression, Expression]]) -> dict[Expression, list[Expression]]:
    graph = defaultdict(list)
    for start, end in edges:
        graph[start].append(end)
    return graph


def _reachable(starts: Iterable[Expression], graph: dict[Expression, list[Expression]]) -> set[Expression]:
    found = set(starts)
    pending = list(found)
    while pending:
        fresh = set(graph.get(pending.pop(), ())) - found
        found |= fresh
        pending.extend(fresh)
    return found
