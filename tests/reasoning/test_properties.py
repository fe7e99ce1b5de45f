"""Every short cut gives what the long way gives, on random ontologies and streams."""

from collections import Counter

import pytest

from streamapp.facts import Value, sort_key
from streamapp.reasoning import Reasoner, parse_ontology
from tests.reasoning.random_owl import DECLARATIONS, INDIVIDUALS, RandomOwl
from tests.reasoning.turtle import NS, document, is_a, reasoner_for, statement


def worlds(seeds):
    for seed in seeds:
        owl = RandomOwl(seed)
        reasoner = reasoner_for(*owl.statements())
        if reasoner.consistent():
            yield seed, owl, reasoner


def from_scratch(owl, *snapshots):
    """A new reasoner that reads the assertions as part of its ontology."""
    return reasoner_for(*owl.statements(), *(statement(fact) for facts in snapshots for fact in facts))


def test_incremental_results_equal_from_scratch_results():
    seen = Counter()
    for seed, owl, reasoner in worlds(range(200)):
        for _ in range(4):
            snapshot = owl.snapshot(6, strangers="xy")
            found = reasoner.materialise(snapshot)
            scratch = from_scratch(owl, snapshot)
            assert reasoner.consistent(snapshot) == scratch.consistent() == (not found.contradictions), seed
            if found.contradictions:
                scratch = from_scratch(owl, found.assertions)
            assert found.entailments == scratch.static - (reasoner.static - set(found.assertions)), seed
            seen["contradictory" if found.contradictions else "consistent"] += 1
    assert min(seen["contradictory"], seen["consistent"]) > 100


def test_one_pass_equals_pair_by_pair_while_snapshots_come_and_go():
    needing_both = 0
    for seed, owl, reasoner in worlds(range(1000, 1200)):
        index, held = reasoner.union_index(), {}
        for step in range(24):
            snapshot = owl.snapshot(3, strangers=["x", f"y{step // 2}"])
            expected = {key for key, past in held.items() if not reasoner.consistent(past, snapshot)}
            assert index.clashes(snapshot) == expected, seed
            if reasoner.consistent(snapshot):
                needing_both += sum(reasoner.consistent(held[key]) for key in expected)
            key = owl.random.randrange(-5, 12)
            index.add(key, snapshot)
            held[key] = snapshot
            if owl.random.random() < 0.3:
                index.remove(key := owl.random.choice(list(held)))
                del held[key]
        assert len(index) == len(held)
    assert needing_both > 300


def test_a_clash_core_clashes_with_what_its_snapshot_clashes_with():
    seen = Counter()
    for seed, owl, reasoner in worlds(range(2000, 2250)):
        for _ in range(15):
            first, second = (owl.snapshot(4, strangers="x") for _ in range(2))
            cores = reasoner.clash_core(first), reasoner.clash_core(second)
            expected = reasoner.consistent(first, second)
            assert reasoner.consistent(*cores) == reasoner.consistent(cores[0], second) == expected, seed
            seen[expected] += 1
            seen["replaced"] += any(isinstance(fact, Value) and fact not in first for fact in cores[0])
    assert min(seen[True], seen[False], seen["replaced"]) > 100


def holds(goal, statements):
    reasoner = reasoner_for(*DECLARATIONS, *statements)
    return not reasoner.consistent() or goal in reasoner.static


@pytest.mark.parametrize("clash", [False, True])
def test_explanations_suffice_and_have_nothing_to_spare(clash):
    checked = 0
    for seed, owl, reasoner in worlds(range(3000, 3120)):
        snapshot = owl.snapshot(14 if clash else 8)
        if "blanks" in owl.features or reasoner.consistent(snapshot) == clash:
            continue
        source = {}
        for axiom in owl.axioms:
            alone = parse_ontology(document(*DECLARATIONS, axiom))
            texts = [Reasoner(alone).explain(fact).axioms[0] for fact in alone.facts]
            source |= dict.fromkeys([*texts, *(read.text for read in alone.axioms)], axiom)
        inferred = sorted(reasoner.materialise(snapshot).entailments - set(snapshot), key=sort_key)
        for goal in [None] if clash else owl.random.sample(inferred, min(3, len(inferred))):
            explanation = reasoner.explain(goal, snapshot)
            parts = [*(source[text] for text in explanation.axioms), *map(statement, explanation.assertions)]
            assert holds(goal, parts), seed
            assert not any(holds(goal, parts[:n] + parts[n + 1 :]) for n in range(len(parts))), seed
            assert reasoner.explain(goal, reversed(snapshot)) == explanation
            checked += 1
    assert checked > 25


def test_only_what_is_entailed_has_an_explanation():
    for seed, owl, reasoner in worlds(range(4000, 4060)):
        found = reasoner.materialise(owl.snapshot(5))
        for goal in (is_a(name, cls) for name in INDIVIDUALS for cls in "ABC"):
            entailed = goal in found.entailments or goal in reasoner.static
            assert (reasoner.explain(goal, found.assertions) is not None) == entailed, seed
        assert reasoner.explain(None, found.assertions) is None


def test_class_queries_agree_with_a_new_individual():
    for seed, owl, reasoner in worlds(range(5000, 5060)):
        scratch = from_scratch(owl, [is_a("x", "A")])
        assert reasoner.satisfiable(NS + "A") == scratch.consistent(), seed
        assert reasoner.subsumes(NS + "B", NS + "A") == (scratch.explain(is_a("x", "B")) is not None), seed
        assert reasoner.disjoint(NS + "A", NS + "C") != scratch.consistent([is_a("x", "C")]), seed
