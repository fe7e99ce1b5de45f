import pytest
from rdflib import Graph

from streamapp.errors import StreamappError
from streamapp.reasoning import load_ontology, parse_ontology
from streamapp.reasoning.owl.omissions import summarise
from tests.reasoning.turtle import NS, document

KIT = "https://kit.example/core/"


@pytest.fixture
def load(tmp_path):
    """The classes that come with an import of this IRI, from a folder of these files."""

    def classes(iri, files, name="main.ttl"):
        for file, text in {name: document(f":O a owl:Ontology ; owl:imports <{iri}>"), **files}.items():
            (tmp_path / file).write_text(text)
        return {cls.removeprefix(NS) for cls in load_ontology([tmp_path / name]).classes}

    return classes


def kit(cls="Device", header=""):
    return document(f"<{KIT}> a owl:Ontology {header}", f":{cls} a owl:Class")


@pytest.mark.parametrize(
    ("name", "syntax"),
    [("v3.TTL", "turtle"), ("kit.rdf", "xml"), ("x.jsonld", "json-ld"), ("download", "nt")],
)
def test_an_import_is_the_neighbour_that_declares_its_iri(load, name, syntax):
    bystanders = {
        "other.ttl": document("<urn:other> a owl:Ontology", ":Other a owl:Class"),
        "broken.ttl": "owl:Ontology (",
        "readings.json": "[1, 2",
    }
    assert load(KIT, {name: Graph().parse(data=kit()).serialize(format=syntax), **bystanders}) == {"Device"}


@pytest.mark.parametrize("iri", [KIT.rstrip("/"), KIT.replace("https", "http"), f"{KIT}v3.1/", "urn:release"])
def test_other_spellings_and_versions_of_the_iri(load, iri):
    assert load(iri, {"kit.ttl": kit(header='; owl:versionInfo "3.1" ; owl:versionIRI <urn:release>')}) == {
        "Device"
    }


def test_a_declared_iri_outranks_a_files_name(load):
    assert load(KIT, {"core.ttl": document(":Mine a owl:Class"), "kit.ttl": kit()}) == {"Device"}


def test_a_file_is_not_its_own_import_for_having_its_name(load):
    with pytest.raises(StreamappError, match="Put a file that declares"):
        load(KIT, {}, name="core.ttl")
    assert load(KIT, {"kit.ttl": kit()}, name="core.ttl") == {"Device"}


def test_imports_of_imports_may_form_a_circle(load):
    part = document("<urn:part> a owl:Ontology", f"<urn:part> owl:imports <{KIT}>", ":Part a owl:Class")
    assert load(KIT, {"a.ttl": kit(header="; owl:imports <urn:part>"), "b.ttl": part}) == {"Device", "Part"}


def test_two_syntaxes_are_one_ontology_but_two_versions_are_a_question(load):
    old, new = (kit(cls, f"; owl:versionIRI <{KIT}v{n}/>") for n, cls in enumerate(["Old", "New"], 1))
    assert load(KIT, {"a.ttl": old, "a.rdf": Graph().parse(data=old).serialize(format="xml")}) == {"Old"}
    with pytest.raises(StreamappError, match=r"b\.ttl declare .* but differ"):
        load(KIT, {"b.ttl": new})
    assert load(f"{KIT}v2/", {}) == {"New"}
    with pytest.raises(StreamappError, match=r"b\.ttl is not marked as that version"):
        load(f"{KIT}v3/", {})


def test_a_broken_neighbour_is_named_when_the_import_fails(load):
    with pytest.raises(StreamappError, match=r"kit\.ttl, line \d+"):
        load(KIT, {"kit.ttl": kit() + "\n:a :b"})


def test_what_is_left_out_is_summed_up_by_kind():
    ontology = parse_ontology(
        document(
            ":hosts owl:inverseOf :hostedBy",
            ":A rdfs:subClassOf [ owl:onProperty [ owl:inverseOf :p ] ; owl:someValuesFrom :B ]",
            ":A rdfs:subClassOf [ owl:onProperty :p ; owl:minCardinality 1 ]",
            ":p rdfs:domain [ owl:unionOf ( :C :D ) ]",
        )
    )
    assert summarise(ontology.omissions) == "inverse properties (2), cardinalities (1), unions (1)"
    assert {NS + "p", NS + "C", NS + "D"} <= ontology.omissions[-1].names
