"""Reading axioms from triples: what is kept, what is listed, and what it is called."""

import json
import random

import pytest

from streamapp.errors import StreamappError
from streamapp.reasoning import Ontology, parse_ontology
from streamapp.reasoning.answer import Answer
from streamapp.reasoning.owl.documents import read_triples
from tests.reasoning.random_owl import RandomOwl
from tests.reasoning.turtle import NS, both, document, is_a, link, numbers, restriction, some, value

SWRL = "http://www.w3.org/2003/11/swrl#"
UNION = "[ owl:unionOf ( :B :C ) ]"


def atom(cls):
    return f"[ a <{SWRL}ClassAtom> ; <{SWRL}classPredicate> {cls} ; <{SWRL}argument1> :x ]"


@pytest.mark.parametrize(
    ("axiom", "words"),
    [
        (f":A rdfs:subClassOf {UNION}", "A SubClassOf B or C"),
        (f":A owl:equivalentClass {both(':D', some(':p', UNION))}", "A EquivalentTo D and (p some (B or C))"),
        (":A owl:unionOf ( :B :C )", "A EquivalentTo B or C"),
        (":A owl:disjointUnionOf ( :B :C )", "A disjointUnionOf (B, C)"),
        (":a a [ owl:complementOf :B ]", "a Type not B"),
        (":A rdfs:subClassOf [ owl:oneOf ( :a :b ) ]", "A SubClassOf {a, b}"),
        (f":A rdfs:subClassOf {restriction(':p', 'allValuesFrom', ':B')}", "A SubClassOf p only B"),
        (f":A rdfs:subClassOf {restriction(':p', 'maxCardinality', 1)}", "A SubClassOf p max 1"),
        (f":A rdfs:subClassOf {some('[ owl:inverseOf :p ]', ':B')}", "A SubClassOf (inverse p) some B"),
        (":A rdfs:subClassOf [ owl:onProperty :p ]", "A SubClassOf p ?"),
        (":p owl:inverseOf :q", "p inverseOf q"),
        (":p a owl:SymmetricProperty", "p is Symmetric"),
        (":p a owl:ObjectProperty, owl:FunctionalProperty", "p is Functional"),
        (":p owl:propertyDisjointWith :q", "p propertyDisjointWith q"),
        ("[] a owl:AllDisjointProperties ; owl:members ( :p :q )", "AllDisjointProperties: p, q"),
        (f":u rdfs:range {numbers('string', minLength=2)}", "u Range string[minLength 2]"),
        (":u rdfs:range xsd:gYear", "u Range gYear"),
        (':a :u "many"^^xsd:integer', 'a u "many"^^integer'),
        (':p a owl:ObjectProperty . :a :p "text"', 'a p "text"'),
        (":A rdfs:subclassOf :B", "A subclassOf B"),
        (":A rdfs:subClassOf [ owl:intersectionOf :B ]", "A SubClassOf"),
        (f"[] a <{SWRL}Imp> ; <{SWRL}body> ( {atom(':A')} ) ; <{SWRL}head> ( {atom(':B')} )", "A(x) -> B(x)"),
    ],
)
def test_an_axiom_that_is_left_out_is_listed_in_words(axiom, words):
    ontology = parse_ontology(document(axiom))
    (listed,) = ontology.unsupported
    assert listed.startswith(words + " ")
    assert listed.endswith(")")
    assert ontology.axioms == ontology.facts == ()


def test_annotations_are_neither_axioms_nor_complaints():
    ontology = parse_ontology(
        document(
            ':O a owl:Ontology ; <http://purl.org/dc/terms/creator> :someone ; owl:versionInfo "1"',
            ":note a owl:AnnotationProperty ; rdfs:subPropertyOf rdfs:comment ; rdfs:range xsd:string",
            ':A a owl:Class ; :undeclared "text" ; rdfs:seeAlso :B . :a :note :b',
            "[] a owl:Axiom ; owl:annotatedSource :A ; owl:annotatedProperty rdfs:seeAlso ; :why :because",
        )
    )
    assert ontology.axioms == ontology.facts == ontology.individuals == ()
    assert ontology.unsupported == []


def test_the_signature_and_the_defined_classes():
    ontology = parse_ontology(
        document(
            f":A owl:equivalentClass {both(':B', some(':p', ':C'))}",
            f"{some(':u', numbers(minInclusive=1))} rdfs:subClassOf {both(':D', some(':q', ':E'))}",
            ":F rdfs:subClassOf :B . :a :r :b ; :v 2",
        )
    )
    assert ontology.classes == {NS + name for name in "ABCDEF"}
    assert ontology.defined_classes == {NS + "A", NS + "D"}
    assert ontology.object_properties == {NS + name for name in "pqr"}
    assert ontology.data_properties == {NS + "u", NS + "v"}


def test_facts_are_described_by_label_or_else_by_name():
    ontology = parse_ontology(document(':Wet rdfs:label "fliuch"@ga, "wet"@en', ':p rdfs:label "is near"'))
    assert ontology.describe(is_a("route/46%20A", "Wet")) == "46 A is wet"
    assert ontology.describe(link("a", "p", "b")) == "a is near b"
    assert ontology.describe(value("a", "depth", 2.5)) == "a depth 2.5"


def test_the_fingerprint_follows_the_logic_alone():
    axioms = [f":A rdfs:subClassOf {some(':u', numbers(minInclusive=1))}", ":a a :A", ":b :p :a"]

    def fingerprint(*statements):
        return parse_ontology(document(*statements)).fingerprint

    assert fingerprint(*axioms) == fingerprint(*reversed(axioms), ':A rdfs:label "a"')
    assert fingerprint(*axioms) != fingerprint(axioms[0].replace(" 1 ", " 2 "), *axioms[1:])
    assert fingerprint(*axioms) != fingerprint(*axioms, ":a :p :b")


def test_scrambled_owl_is_read_or_refused_but_never_crashes():
    rng, loaded = random.Random(0), 0
    for seed in range(40):
        triples = read_triples(
            document(*RandomOwl(seed).statements()).encode(), "turtle", "", "file:///", "b"
        )
        for _ in range(10):
            scrambled = [list(triple) for triple in triples]
            for triple in rng.sample(scrambled, 6):
                place = rng.randrange(3)
                triple[place] = rng.choice(triples)[place]
            try:
                ontology = Ontology(map(tuple, scrambled))
            except StreamappError:
                continue
            loaded += json.loads(Answer(ontology, explain=True).as_json())["unsupported"] != []
    assert loaded > 200
