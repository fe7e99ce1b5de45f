"""Explanations, and snapshots that contradict themselves."""

import os
import subprocess
import sys

import pytest

from streamapp.errors import StreamappError
from streamapp.reasoning import Explanation
from tests.reasoning.turtle import NS, both, is_a, link, numbers, reasoner_for, some, value

AIR = [
    f"{both(':Station', some(':pm', numbers(maxInclusive=35)))} rdfs:subClassOf :Good",
    f"{both(':Station', some(':pm', numbers(minExclusive=35)))} rdfs:subClassOf :Bad",
    f"{some(':near', ':Bad')} rdfs:subClassOf :AtRisk",
    ":Good owl:disjointWith :Bad",
    ":pm rdfs:domain :Sensor",
    ":a a :Station . :b a :Station . :c a :Station ; :near :a",
]


def test_two_sensors_that_disagree_are_set_aside_and_the_rest_goes_on():
    readings = [value("a", "pm", 10), value("a", "pm", 90), value("b", "pm", 80)]
    result = reasoner_for(*AIR).materialise(readings)
    assert result.contradictions == (
        Explanation(
            (
                "Nothing is both Good and Bad",
                "Station and (pm some decimal[<= 35]) SubClassOf Good",
                "Station and (pm some decimal[> 35]) SubClassOf Bad",
                "a Type Station",
            ),
            tuple(readings[:2]),
        ),
    )
    assert result.set_aside == set(readings[:2])
    assert result.assertions == (readings[2],)
    assert result.entailments == {is_a("b", "Bad"), is_a("b", "Sensor")}


def test_what_the_ontology_asserts_too_is_not_set_aside():
    snapshot = [is_a("a", "Station"), value("a", "pm", 10), value("a", "pm", 90)]
    assert reasoner_for(*AIR).materialise(snapshot).entailments == {is_a("a", "Station")}


def test_each_of_many_contradictions_is_reported():
    stations = [f"s{number}" for number in range(300)]
    readings = [value(name, "pm", level) for name in stations for level in (1, 99)]
    result = reasoner_for(*AIR).materialise([*(is_a(name, "Station") for name in stations), *readings])
    assert [clash.assertions[0].subject for clash in result.contradictions] == sorted(
        NS + s for s in stations
    )


def test_a_proof_is_shrunk_when_a_longer_one_needs_fewer_axioms():
    reasoner = reasoner_for(
        ":A rdfs:subClassOf :D",
        ":A rdfs:subClassOf :B . :B rdfs:subClassOf :C",
        f":C rdfs:subClassOf {both(':D', ':E')}",
        f"{both(':D', ':E')} rdfs:subClassOf :Goal",
    )
    explanation = reasoner.explain(is_a("x", "Goal"), [is_a("x", "A"), link("x", "p", "y")])
    assert explanation == Explanation(
        ("A SubClassOf B", "B SubClassOf C", "C SubClassOf D and E", "D and E SubClassOf Goal"),
        (is_a("x", "A"),),
    )


def test_an_ontology_that_contradicts_itself_says_why():
    reasoner = reasoner_for(*AIR, ":a a :Good, :Bad")
    assert not reasoner.consistent()
    with pytest.raises(StreamappError, match="Nothing is both Good and Bad\n  a Type Bad\n  a Type Good"):
        reasoner.materialise([])


PRINT_EXPLANATIONS = """
from streamapp.facts import sort_key
from tests.reasoning.random_owl import RandomOwl
from tests.reasoning.turtle import reasoner_for

for seed in range(40):
    owl = RandomOwl(seed)
    reasoner = reasoner_for(*owl.statements())
    print(reasoner.ontology.fingerprint, reasoner.explain(None))
    if reasoner.consistent():
        result = reasoner.materialise(set(owl.snapshot(20)))
        print(result.contradictions)
        for fact in sorted(result.entailments, key=sort_key)[::3]:
            print(reasoner.explain(fact, result.assertions))
"""


def test_nothing_depends_on_the_hash_seed(pytestconfig):
    first, second = (
        subprocess.check_output(
            [sys.executable, "-c", PRINT_EXPLANATIONS],
            env=os.environ | {"PYTHONHASHSEED": seed},
            cwd=pytestconfig.rootpath,
        )
        for seed in ("1", "2")
    )
    assert first.count(b"Explanation") > 200
    assert first == second
