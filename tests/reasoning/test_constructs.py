"""Each construct of OWL 2 EL, and the corners where completion rules tend to go wrong."""

import pytest

from streamapp.errors import StreamappError
from streamapp.facts import Role
from streamapp.reasoning import parse_ontology
from tests.reasoning.turtle import (
    NS,
    both,
    denial,
    document,
    has_self,
    has_value,
    is_a,
    link,
    one,
    reasoner_for,
    some,
    value,
)

OWL = "http://www.w3.org/2002/07/owl#"


def entailed(axioms, *assertions):
    reasoner = reasoner_for(*axioms)
    assert reasoner.ontology.unsupported == []
    result = reasoner.materialise(assertions)
    assert not result.contradictions
    return result.entailments - set(assertions)


def test_a_snapshot_reports_its_own_assertions_but_no_other_static_fact():
    reasoner = reasoner_for(":A rdfs:subClassOf :B", ":a a :A ; :p :b")
    assert reasoner.materialise([is_a("a", "A"), link("a", "p", "b")]).entailments == {
        is_a("a", "A"),
        link("a", "p", "b"),
    }
    assert reasoner.static_types(NS + "a") == {NS + "A", NS + "B"}
    assert reasoner.static_objects(NS + "a", NS + "p") == {NS + "b"}


def test_names_that_the_ontology_lacks_pass_through():
    assertions = [is_a("x", "New"), link("x", "new", "y"), value("x", "datum", 1.5)]
    assert reasoner_for().materialise(assertions).entailments == set(assertions[:2])


def test_the_range_of_one_role_does_not_leak_to_another_with_the_same_filler():
    axioms = [
        f":A rdfs:subClassOf {some(':p', ':F')}",
        f":B rdfs:subClassOf {some(':q', ':F')}",
        ":p rdfs:range :R",
        f"{some(':p', ':R')} rdfs:subClassOf :ViaP",
        f"{some(':q', ':R')} rdfs:subClassOf :ViaQ",
    ]
    assert entailed(axioms, is_a("a", "A"), is_a("b", "B")) == {is_a("a", "ViaP")}


def test_an_endless_path_is_not_a_loop():
    axioms = [
        f":A rdfs:subClassOf {some(':p', ':A')}",
        f"{some(':p', has_self(':p'))} rdfs:subClassOf :NearLoop",
    ]
    assert entailed(axioms, is_a("a", "A")) == set()
    assert entailed(axioms, link("a", "p", "b"), link("b", "p", "b")) == {
        is_a("a", "NearLoop"),
        is_a("b", "NearLoop"),
    }


def test_a_nominal_takes_on_a_class_only_once_something_is_in_that_class():
    axioms = [f":A rdfs:subClassOf {some(':p', both(':C', one(':n')))}"]
    assert entailed(axioms, is_a("x", "B")) == set()
    assert entailed(axioms, is_a("x", "A")) == {is_a("n", "C"), link("x", "p", "n")}


def test_two_snapshots_clash_by_meeting_in_a_nominal():
    reasoner = reasoner_for(f":Capital rdfs:subClassOf {one(':n')}", ":Wet owl:disjointWith :Dry")
    wet, dry = ([is_a(name, "Capital"), is_a(name, state)] for name, state in [("x", "Wet"), ("y", "Dry")])
    index = reasoner.union_index()
    index.add(1, wet)
    index.add(2, wet[1:])
    assert index.clashes(dry) == {1}


def test_equal_individuals_share_roles_that_no_axiom_mentions():
    assert entailed([":a owl:sameAs :b"], link("a", "new", "a")) == {
        link("a", "new", "b"),
        link("b", "new", "a"),
        link("b", "new", "b"),
    }


def test_a_key_needs_every_property_and_ignores_the_unnamed():
    axioms = [":Bus owl:hasKey ( :fleet :number )", ":a a :Bus, :Late ; :fleet :f ; :number 7"]
    bus = [is_a("b", "Bus"), link("b", "fleet", "f")]
    assert entailed(axioms, *bus, value("b", "number", 7.0)) == {is_a("b", "Late")}
    assert entailed(axioms, *bus, value("b", "number", 8)) == set()
    assert entailed(axioms, bus[0], value("b", "number", 7)) == set()
    assert (
        entailed([*axioms, "[] a :Bus, :Early ; :fleet :f ; :number 8"], *bus, value("b", "number", 8))
        == set()
    )


def test_the_top_property_reaches_everything():
    axioms = [f"{some('owl:topObjectProperty', ':Storm')} rdfs:subClassOf :Warned", ":a a owl:Thing"]
    assert entailed(axioms, is_a("s", "Calm")) == set()
    assert entailed(axioms, is_a("s", "Storm")) == {is_a("a", "Warned"), is_a("s", "Warned")}


def test_a_reflexive_role_holds_of_an_individual_known_only_by_a_value():
    assert entailed([":p a owl:ReflexiveProperty"], value("x", "u", 1)) == {link("x", "p", "x")}


def test_anonymous_individuals_take_part_and_are_not_reported():
    axioms = [":a :p [ :p :b ]", ":p a owl:TransitiveProperty"]
    assert reasoner_for(*axioms).static == {link("a", "p", "b")}
    assert entailed(axioms, Role(NS + "b", NS + "p", "_:m"), Role("_:m", NS + "p", NS + "c")) == {
        link("a", "p", "c"),
        link("b", "p", "c"),
    }


def test_one_name_as_class_property_and_individual_means_three_things():
    axioms = [":X a owl:Class, owl:ObjectProperty, :Species ; rdfs:subClassOf :Y ; rdfs:domain :D"]
    assert reasoner_for(*axioms).static == {is_a("X", "Species")}
    assert entailed(axioms, is_a("a", "X"), link("b", "X", "c")) == {is_a("a", "Y"), is_a("b", "D")}


@pytest.mark.parametrize(
    ("axiom", "clashing", "harmless"),
    [
        (denial(":a", ":p", ":b"), link("a", "p", "b"), link("b", "p", "a")),
        (denial(":a", ":u", 5), value("a", "u", 5.0), value("a", "u", 6)),
        (f":a owl:differentFrom :b . :B rdfs:subClassOf {one(':b')}", is_a("a", "B"), is_a("c", "B")),
        (":p rdfs:subPropertyOf owl:bottomObjectProperty", link("a", "p", "b"), link("a", "q", "b")),
        (":u rdfs:subPropertyOf owl:bottomDataProperty", value("a", "u", "text"), value("a", "v", 1)),
        (f":A rdfs:subClassOf {some(':p', 'owl:Nothing')}", is_a("a", "A"), is_a("a", "B")),
        (f":A owl:disjointWith {has_value(':p', ':b')} . :a a :A", link("a", "p", "b"), link("a", "p", "c")),
    ],
)
def test_clashes(axiom, clashing, harmless):
    reasoner = reasoner_for(axiom)
    assert not reasoner.consistent([clashing])
    assert reasoner.consistent([harmless])


def test_every_pair_of_a_long_list_of_disjoint_classes_clashes():
    names = [f"C{number}" for number in range(40)]
    reasoner = reasoner_for(f"[] a owl:AllDisjointClasses ; owl:members ( :{' :'.join(names)} )")
    for first in names:
        assert [second for second in names if not reasoner.disjoint(NS + first, NS + second)] == [first]


def test_a_range_behind_a_chain_is_applied_to_individuals_and_listed_if_it_could_miss():
    axioms = [":t owl:propertyChainAxiom ( :p :q ) ; rdfs:range :R"]
    assert is_a("c", "R") in entailed(axioms, link("a", "p", "b"), link("b", "q", "c"))
    axioms.append(f":B rdfs:subClassOf {some(':q', ':F')}")
    (listed,) = parse_ontology(document(*axioms)).unsupported
    assert listed.startswith("p o q SubPropertyOf t (the range of t reaches named individuals only")
    assert parse_ontology(document(*axioms, ":q rdfs:range :R")).unsupported == []


def test_a_snapshot_cannot_state_equality():
    with pytest.raises(StreamappError, match="belong in the ontology"):
        reasoner_for().materialise([Role(NS + "a", OWL + "sameAs", NS + "b")])
