"""Data values, datatypes and numeric ranges."""

import math
import operator
import random

import numpy as np
import pytest

from tests.reasoning.turtle import NS, both, has_value, is_a, numbers, reasoner_for, some, value

COMPARISONS = {
    "minInclusive": operator.ge,
    "minExclusive": operator.gt,
    "maxInclusive": operator.le,
    "maxExclusive": operator.lt,
}
LEVELS = [
    f":Low owl:equivalentClass {some(':u', numbers(maxInclusive=10))}",
    f":High owl:equivalentClass {some(':u', numbers(minExclusive=10))}",
]


def classes_of(reasoner, datum):
    return {fact.cls.removeprefix(NS) for fact in reasoner.materialise([value("x", "u", datum)]).entailments}


def test_a_number_falls_in_exactly_the_ranges_that_arithmetic_says():
    rng, points = random.Random(0), [-2, -0.5, 0, 0.1, 0.3, 1, 35, 35.5, 1e20]
    ranges = {
        f"C{n}": (
            rng.choice(["double", "integer"]),
            {f: rng.choice(points) for f in rng.sample([*COMPARISONS], 2)},
        )
        for n in range(40)
    }
    reasoner = reasoner_for(
        *(
            f"{some(':u', numbers(kind, **bounds))} rdfs:subClassOf :{name}"
            for name, (kind, bounds) in ranges.items()
        ),
        "[] a owl:AllDisjointClasses ; owl:members ( :Other " + " :".join(["", *list(ranges)[:9]]) + " )",
    )
    nearby = [math.nextafter(point, side) for point in points for side in (-math.inf, math.inf)]
    for number in [*points, *nearby, *range(-4, 40), *(rng.uniform(-3, 40) for _ in range(50)), math.inf]:
        expected = {
            name
            for name, (kind, bounds) in ranges.items()
            if (kind == "double" or number % 1 == 0)
            and all(COMPARISONS[f](number, b) for f, b in bounds.items())
        }
        told = [value("x", "u", number)]
        for facts in (told, reasoner.clash_core(told)):
            assert reasoner.consistent(facts) == (len(expected & set(list(ranges)[:9])) < 2), number
        if reasoner.consistent(told):
            assert classes_of(reasoner, number) == expected, number


def test_a_clash_core_has_one_number_for_each_level_and_drops_the_rest():
    reasoner = reasoner_for(
        *LEVELS, ":Low owl:disjointWith :High", f"{some(':v', 'xsd:decimal')} rdfs:subClassOf :V"
    )
    cores = {
        reasoner.clash_core([value("x", "u", n / 4), value("x", "v", n), is_a("x", "V")])
        for n in range(-99, 99)
    }
    assert sorted(map(len, cores)) == [1, 1]


@pytest.mark.parametrize("written", ["11", "11.0", "1.1e1", '"11"^^xsd:float', '"011"^^xsd:unsignedByte'])
def test_a_number_is_the_same_however_it_is_written(written):
    reasoner = reasoner_for(*LEVELS, f":x :u {written}", f"{has_value(':u', 11)} rdfs:subClassOf :Eleven")
    assert reasoner.static == {is_a("x", "High"), is_a("x", "Eleven")}


@pytest.mark.parametrize(
    ("datum", "expected"),
    [(1, {"Low"}), (np.float64(11), {"High"}), ("1", {"Text"}), (True, {"True"}), (math.nan, set())],
)
def test_kinds_of_value_stay_apart(datum, expected):
    axioms = [
        f"{some(':u', 'xsd:string')} rdfs:subClassOf :Text",
        f"{has_value(':u', 'true')} rdfs:subClassOf :True",
    ]
    assert classes_of(reasoner_for(*LEVELS, *axioms), datum) == expected


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        ('"a"', '"a"^^xsd:string', True),
        ('"a"@en', '"a"@EN', True),
        ('"a"@en', '"a"', False),
        ('"0A"^^xsd:hexBinary', '"0a"^^xsd:hexBinary', True),
        ('"1/2"^^owl:rational', "0.5", True),
        ('"2020-01-01T00:00:00Z"^^xsd:dateTime', '"2020-01-01T00:00:00.0+00:00"^^xsd:dateTimeStamp', True),
        ('"1"^^xsd:boolean', "true", True),
        ("1", "true", False),
        ('"0"^^xsd:double', '"-0"^^xsd:double', False),
    ],
)
def test_a_functional_property_allows_one_value_in_many_spellings(first, second, same):
    reasoner = reasoner_for(":u a owl:DatatypeProperty, owl:FunctionalProperty", f":x :u {first}, {second}")
    assert reasoner.ontology.unsupported == []
    assert reasoner.consistent() == same


def test_a_functional_property_intersects_ranges():
    axioms = [
        f":x a {some(':u', numbers('integer', minExclusive=3))}, {some(':u', numbers(maxExclusive=5))}",
        f"{has_value(':u', 4)} rdfs:subClassOf :Four",
    ]
    assert reasoner_for(*axioms).static == set()
    assert reasoner_for(*axioms, ":u a owl:FunctionalProperty").static == {is_a("x", "Four")}


def test_a_value_outside_an_inherited_range_is_a_clash():
    reasoner = reasoner_for(
        ":Percent a rdfs:Datatype ; owl:equivalentClass " + numbers(minInclusive=0, maxInclusive=100),
        ":u rdfs:subPropertyOf :v . :v rdfs:range :Percent",
    )
    assert [reasoner.consistent([value("x", "u", n)]) for n in (0, 100, 100.5, "5")] == [
        True,
        True,
        False,
        False,
    ]


def test_a_range_without_a_value_is_sound_and_says_it_may_be_incomplete():
    reasoner = reasoner_for(
        *LEVELS,
        ":Low rdfs:subClassOf :Known . :High rdfs:subClassOf :Known",
        f":Wide rdfs:subClassOf {both(':Sensor', some(':u', numbers(minInclusive=0, maxInclusive=20)))}",
        f":Narrow rdfs:subClassOf {some(':u', numbers(minInclusive=0, maxInclusive=5))}",
    )
    wide = [is_a("x", "Wide")]
    assert reasoner.materialise(wide).entailments == {*wide, is_a("x", "Sensor")}
    assert reasoner.caveats(wide) == ["x has a range for u but no value, so the answer may be incomplete"]
    assert reasoner.caveats([*wide, value("x", "u", 12)]) == []
    assert reasoner.caveats([*wide, value("x", "u", 25)]) != []
    assert reasoner.subsumes(NS + "Low", NS + "Narrow")
    assert reasoner.caveats([is_a("x", "Narrow")]) == []
