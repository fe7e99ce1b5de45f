"""The paper's worked examples of reasoning."""

from streamapp.reasoning import Reasoner, changes, parse_ontology
from tests.paper_example import ABOX, TBOX, P, Q, R, is_a, link, paper_reasoner, union


def test_table_1_changes_from_window_0_1_to_window_2_3():
    reasoner, stream = paper_reasoner(), union(Q, R)
    found = changes(
        reasoner.materialise(stream[0] + stream[1]).entailments,
        reasoner.materialise(stream[2] + stream[3]).entailments,
    )
    assert link("r2", "with", "b0") in found.invariant
    assert is_a("r2", "ClearedRoad") in found.obsolete
    assert found.new == {is_a("r2", "DisruptedRoad"), is_a("r2", "TravelLong")}


def test_events_reach_r0_through_the_static_adjacency():
    reasoner = paper_reasoner()
    about_r0 = [
        {fact for fact in reasoner.materialise(snapshot).entailments if fact.subject.endswith("#r0")}
        for snapshot in union(P, Q, R)
    ]
    assert about_r0[:3] == [set(), {is_a("r0", "ClearedRoad")}, {is_a("r0", "DisruptedRoad")}]


def test_example_7_has_seven_facts_at_times_1_and_2():
    reasoner, stream = paper_reasoner(), union(Q, R)
    found = changes(*(reasoner.materialise(stream[time]).entailments for time in (1, 2)))
    assert found.invariant == {is_a("r2", "Road"), is_a("r2", "BusRoad"), link("r2", "with", "b0")}
    assert found.obsolete == {is_a("r2", "TravelOK"), is_a("r2", "ClearedRoad")}
    assert found.new == {is_a("r2", "TravelLong"), is_a("r2", "DisruptedRoad")}


def test_example_8_snapshots_0_and_2_are_consistent_and_1_and_2_are_not():
    reasoner, stream = paper_reasoner(), union(Q, R)
    assert reasoner.consistent(stream[0], stream[2])
    assert not reasoner.consistent(stream[1], stream[2])
    index = reasoner.union_index()
    for time, snapshot in enumerate(stream):
        index.add(time, snapshot)
    assert index.clashes(stream[2]) == {1}


def test_figure_1_alone_lets_a_road_have_two_travel_times():
    stream = union(Q, R)
    assert Reasoner(parse_ontology(TBOX + ABOX)).consistent(stream[1], stream[2])


def test_example_3_explains_the_disrupted_road():
    explanation = paper_reasoner().explain(is_a("r2", "DisruptedRoad"), union(Q, R)[2])
    assert explanation.axioms == (
        "BusRoad and TravelLong SubClassOf DisruptedRoad",
        "Road and (with some Bus) SubClassOf BusRoad",
        "b0 Type Bus",
    )
    assert explanation.assertions == (is_a("r2", "Road"), is_a("r2", "TravelLong"), link("r2", "with", "b0"))
