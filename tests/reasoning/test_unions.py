"""What the union index and the reasoner keep, as individuals come and go."""

import gc
import sys

from tests.reasoning.turtle import both, is_a, link, numbers, reasoner_for, some, value

AXIOMS = [
    f"{both(':Moving', some(':on', ':Closed'))} rdfs:subClassOf owl:Nothing",
    f"{some(':speed', numbers(minExclusive=0))} rdfs:subClassOf :Moving",
]


def test_a_closure_meets_buses_that_were_each_seen_once():
    index = reasoner_for(*AXIOMS).union_index()
    for key in range(200):
        index.add(key, [value(f"bus{key}", "speed", key % 3), link(f"bus{key}", "on", f"road{key % 2}")])
    assert index.clashes([is_a("road0", "Closed")]) == {key for key in range(0, 200, 2) if key % 3}
    assert index.clashes([is_a("road0", "Closed"), value("bus0", "speed", 5)]) > index.clashes(
        [is_a("road0", "Closed")]
    )


def test_a_snapshot_that_is_inconsistent_alone_clashes_with_every_other():
    index = reasoner_for(*AXIOMS).union_index()
    broken = [is_a("bus", "Moving"), link("bus", "on", "road"), is_a("road", "Closed")]
    index.add(1, broken)
    index.add(2, [])
    assert index.clashes([]) == {1}
    assert index.clashes(broken) == {1, 2}
    index.add(1, broken[1:])
    assert index.clashes([]) == set()


def reachable_bytes(root):
    seen, pending = {}, [root]
    while pending:
        item = pending.pop()
        if id(item) not in seen and not callable(item):
            seen[id(item)] = item
            pending += gc.get_referents(item)
    return sum(map(sys.getsizeof, seen.values()))


def test_nothing_is_kept_of_individuals_and_values_that_have_gone():
    reasoner = reasoner_for(*AXIOMS)
    index, sizes = reasoner.union_index(), []
    for step in range(1200):
        bus, road = f"bus{step // 8}", f"road{step // 20}"
        snapshot = [value(bus, "speed", step / 7), link(bus, "on", road), is_a(f"lane{step}", f"Kind{step}")]
        reasoner.materialise(snapshot)
        index.clashes([*snapshot, is_a(road, "Closed")])
        index.add(step % 30, snapshot)
        if step in (399, 1199):
            sizes.append(reachable_bytes((reasoner, index)))
    assert sizes[1] < 1.05 * sizes[0]
