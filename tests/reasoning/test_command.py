"""`streamapp reason`."""

import json

import pytest
import rdflib
from typer.testing import CliRunner

from streamapp.cli.main import build_app
from streamapp.errors import StreamappError
from tests.reasoning.turtle import NS, document, numbers, some

SCHEMA = [':A rdfs:subClassOf :B . :B rdfs:label "busy"', ":p rdfs:subPropertyOf :q ; owl:inverseOf :r"]
FACTS = [":a a :A ; :p :b"]
CLASH = [*FACTS, ":A owl:disjointWith :B"]
LEFT_OUT = "p inverseOf r (outside OWL 2 EL)"


@pytest.fixture
def reason(tmp_path):
    def run(facts, *options):
        files = {tmp_path / "schema.ttl": SCHEMA, tmp_path / "facts.ttl": facts}
        for path, statements in files.items():
            path.write_text(document(*statements))
        result = CliRunner().invoke(
            build_app(), ["reason", *map(str, files), *options], catch_exceptions=False
        )
        assert result.exit_code == 0
        return result

    return run


def test_json(reason):
    assert json.loads(reason(FACTS, "--json").stdout) == {
        "consistent": True,
        "types": {NS + "a": [NS + "A", NS + "B"], NS + "b": []},
        "roles": [[NS + "a", NS + "p", NS + "b"], [NS + "a", NS + "q", NS + "b"]],
        "unsupported": [LEFT_OUT],
        "incomplete": [],
    }


def test_explain_about_a_label(reason):
    assert reason(FACTS, "--explain", "--about", "busy").stdout.splitlines() == [
        "Consistent. Entailments: 1",
        "a is busy",
        "    A SubClassOf B",
        "    a Type A",
        f"Left out: {LEFT_OUT}",
    ]


def test_explanations_as_json(reason):
    assert json.loads(reason(FACTS, "--json", "--explain", "--about", "q").stdout)["explanations"] == [
        {
            "fact": ["role", NS + "a", NS + "q", NS + "b"],
            "text": "a q b",
            "axioms": ["p SubPropertyOf q", "a p b"],
        }
    ]


def test_an_inconsistent_ontology_is_an_answer_and_has_an_explanation(reason):
    answer = json.loads(reason(CLASH, "--json", "--explain").stdout)
    axioms = ["A SubClassOf B", "Nothing is both A and B", "a Type A"]
    assert not answer["consistent"]
    assert answer["explanations"] == [{"fact": None, "text": "inconsistent", "axioms": axioms}]
    assert "because:\n    " + "\n    ".join(axioms) in reason(CLASH, "--explain").stdout


def test_a_range_without_a_value_is_noted(reason):
    facts = [f":a a {some(':u', 'xsd:integer')}", f"{some(':u', numbers(minInclusive=3))} rdfs:subClassOf :C"]
    assert "Note: a has a range for u but no value" in reason(facts).stdout


@pytest.mark.filterwarnings("ignore:ConjunctiveGraph is deprecated")
@pytest.mark.parametrize(
    ("name", "syntax"),
    [("turtle", "turtle"), ("n-triples", "nt"), ("rdf-xml", "xml"), ("json-ld", "json-ld")],
)
def test_rdf_output_holds_the_entailments_and_warns_beside_them(reason, name, syntax):
    result = reason(FACTS, "--format", name)
    expected = rdflib.Graph().parse(data=document(":a a :A, :B ; :p :b ; :q :b"))
    assert set(rdflib.Graph().parse(data=result.stdout, format=syntax)) == set(expected)
    assert LEFT_OUT in result.stderr


@pytest.mark.parametrize(
    ("facts", "options", "message"),
    [
        (FACTS, ["--about", "nobody"], "is called 'nobody'"),
        (FACTS, ["--json", "--format", "turtle"], "give one"),
        (FACTS, ["--explain", "--format", "turtle"], "not with RDF"),
        (FACTS, ["missing.ttl"], "cannot read missing.ttl"),
        (CLASH, ["--format", "turtle"], "inconsistent"),
    ],
)
def test_bad_usage(reason, facts, options, message):
    with pytest.raises(StreamappError, match=message):
        reason(facts, *options)
