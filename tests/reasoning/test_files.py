"""Syntaxes, imports, errors and limits. No test here may open a connection."""

import json
import socket

import pytest
import rdflib

from streamapp.errors import StreamappError
from streamapp.reasoning import Reasoner, load_ontology, parse_assertions, parse_ontology, to_graph
from streamapp.reasoning.owl import documents
from tests.paper_example import ONTOLOGY
from tests.reasoning.turtle import NS, PREFIXES, both, document, is_a, link, some, value

ELSEWHERE = "http://127.0.0.1:9/ontologies"
RDF_XML = """<?xml version="1.0"?>
{doctype}
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns:t="http://example.org/test#">
{body}
</rdf:RDF>
"""


@pytest.fixture(autouse=True)
def _no_network(monkeypatch):
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("loading opened a connection"))


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


def entailments(*paths):
    return Reasoner(load_ontology(paths)).static


@pytest.mark.parametrize("syntax", ["turtle", "nt", "xml", "json-ld"])
@pytest.mark.parametrize("start", ["", "\ufeff"])
def test_every_syntax_gives_the_same_ontology_under_the_name_owl(write, syntax, start):
    text = ONTOLOGY + ':b0 :seats 40 ; :name "Bus é"@ga .'
    converted = start + rdflib.Graph().parse(data=text).serialize(format=syntax).replace("\n", "\r\n")
    assert load_ontology([write("example.owl", converted)]).fingerprint == parse_ontology(text).fingerprint


def test_blank_nodes_of_two_files_stay_apart(write):
    first = write("a.ttl", document("_:x a :A", ":A owl:disjointWith :B"))
    assert Reasoner(load_ontology([first, write("b.ttl", document("_:x a :B"))])).consistent()


def test_imports_resolve_to_a_given_file_a_neighbour_or_a_catalog_entry(write):
    main = write("main.ttl", document(f":O owl:imports <{ELSEWHERE}/one>, <urn:two>, <urn:three>", ":a a :A"))
    write("one.owl", document(f"<{ELSEWHERE}/one> owl:imports <main.ttl>", ":A rdfs:subClassOf :B"))
    write("lib/second one.ttl", document(":B rdfs:subClassOf :C"))
    write(
        "catalog-v001.xml",
        '<catalog xmlns="urn:oasis:names:tc:entity:xmlns:xml:catalog">'
        '<group><uri name="urn:two" uri="lib/second%20one.ttl"/></group></catalog>',
    )
    given = write("lib/third.ttl", document("<urn:three> a owl:Ontology", ":C rdfs:subClassOf :D"))
    assert entailments(main, given) == {is_a("a", cls) for cls in "ABCD"}


def test_an_import_with_no_local_copy_is_an_error(write):
    text = document(f":O owl:imports <{ELSEWHERE}/missing>")
    with pytest.raises(StreamappError, match=f"main.ttl imports {ELSEWHERE}/missing, and nothing is fetched"):
        load_ontology([write("main.ttl", text)])
    with pytest.raises(StreamappError, match="imports"):
        parse_ontology(text)


@pytest.mark.parametrize(
    "context",
    [
        f"{ELSEWHERE}/terms",
        [{}, [f"{ELSEWHERE}/terms"]],
        {"@version": 1.1, "@import": f"{ELSEWHERE}/terms"},
        {"@version": 1.1, "A": {"@id": NS + "A", "@context": f"{ELSEWHERE}/terms"}},
    ],
)
def test_a_remote_context_is_read_from_a_local_copy_or_refused(write, context):
    path = write("data.jsonld", json.dumps({"@context": context, "@id": NS + "a", "@type": "A"}))
    with pytest.raises(StreamappError, match="refers to the context"):
        load_ontology([path])
    write("terms.jsonld", json.dumps({"@context": {"@vocab": NS}}))
    assert entailments(path) == {is_a("a", "A")}
    with pytest.raises(StreamappError, match="write the context inline"):
        parse_assertions(path.read_bytes(), "json-ld")


@pytest.mark.parametrize(
    ("content", "line"),
    [
        (PREFIXES + ":a a :A .\n\n:b a :B\n:c a :C .\n", 8),
        (PREFIXES + ":a a [\n  a :B ] ,\n\n   nope:A .\n", 8),
        (PREFIXES + ':a :u "open\n:b a :B .\n', 5),
        (PREFIXES + ":a a :A .\n:b :p", 6),
        (PREFIXES + ":a a :A .\n:b :p ( :c", 6),
        (PREFIXES + ':a a :A .\n"text" :p :b .\n', 6),
        (PREFIXES.encode() + b':a :u "caf\xe9" .\n', 5),
        ("<x:a> <x:p> <x:b> .\n<x:a> <x:p> .\n", 2),
        (RDF_XML.format(doctype="", body="<t:A>\n</t:B>"), 5),
        (RDF_XML.format(doctype="", body='\n<t:A rdf:about="x:a" rdf:ID="a"/>'), 5),
        ('{"@id": "x:a",\n "@type": }', 2),
    ],
)
def test_a_syntax_error_names_the_file_and_the_line(write, content, line):
    with pytest.raises(StreamappError, match=rf"broken\.owl, line {line}: \S"):
        load_ontology([write("broken.owl", content)])


def test_the_entities_that_protege_writes_are_expanded(write):
    doctype = '<!DOCTYPE rdf:RDF [ <!ENTITY site "http://example.org/"> <!ENTITY t "&site;test#"> ]>'
    path = write("a.owl", RDF_XML.format(doctype=doctype, body='<t:A rdf:about="&t;a"/>'))
    assert entailments(path) == {is_a("a", "A")}


def nested(levels):
    expression = ":A"
    for _ in range(levels):
        expression = some(":p", expression)
    return document(f":a a {expression}", f"{expression} rdfs:subClassOf :Deep")


def test_nesting_up_to_the_limit_is_reasoned_with(write):
    assert entailments(write("a.ttl", nested(documents.MAX_NESTING - 1))) == {is_a("a", "Deep")}


def with_entities(declarations, body=""):
    return RDF_XML.format(doctype=f"<!DOCTYPE rdf:RDF [ {declarations} ]>", body=body)


DOUBLING = [f"_:n{n} owl:intersectionOf ( _:n{n + 1} _:n{n + 1} )" for n in range(40)]
REFUSALS = {
    "deep Turtle": (nested(100), "nested deeper than the limit of 64"),
    "deep JSON": ('{"x:p":' * 5000 + "{}" + "}" * 5000, "nested deeper than the limit of 64"),
    "deep XML": (RDF_XML.format(doctype="", body="<t:A><t:p>" * 50), "nested deeper than the limit of 64"),
    "cycle": (
        document(f":A rdfs:subClassOf _:x . _:x owl:intersectionOf ( {both('_:x')} )"),
        "contains itself",
    ),
    "doubling": (document(":A rdfs:subClassOf _:n0", *DOUBLING), "more than 100,000 parts"),
    "nested entities": (
        with_entities(
            '<!ENTITY e0 "ha">' + "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 9}">' for n in range(9))
        ),
        "past the limit of 1024 characters",
    ),
    "repeated entity": (
        with_entities(f'<!ENTITY e "{"a" * 1000}">', "&e;" * 70_000),
        "past the limit of 64 MiB",
    ),
    "external entity": (with_entities('<!ENTITY e SYSTEM "other.txt">'), "never read"),
    "OWL/XML": ('<Ontology xmlns="http://www.w3.org/2002/07/owl#"/>', "OWL/XML; save it as"),
    "functional syntax": ("Prefix(:=<x:>)\nOntology()", "functional, Manchester or OBO"),
}


@pytest.mark.parametrize("case", REFUSALS)
def test_what_is_past_a_limit_or_in_another_syntax_is_refused(write, case):
    content, message = REFUSALS[case]
    with pytest.raises(StreamappError, match=message):
        load_ontology([write("a.owl", content)])


def test_a_file_past_the_size_limit_is_refused(tmp_path):
    with (tmp_path / "big.ttl").open("wb") as file:
        file.truncate(documents.MAX_BYTES + 1)
    with pytest.raises(StreamappError, match="larger than the limit of 64 MiB"):
        load_ontology([tmp_path / "big.ttl"])


@pytest.mark.parametrize("syntax", ["turtle", "json-ld"])
def test_assertions_survive_a_round_trip_through_rdf(syntax):
    facts = [
        is_a("a", "A"),
        link("a", "p", "b"),
        *(value("a", "u", v) for v in (3, 0.25, 'say "é"\n', False)),
    ]
    assert set(parse_assertions(to_graph(facts).serialize(format=syntax).encode(), syntax)) == set(facts)


def test_a_surrogate_pair_is_one_character():
    assert parse_assertions(document(r':a :u "\uD83D\uDE8C"').encode(), "turtle") == [value("a", "u", "🚌")]


def test_plain_json_is_not_taken_for_empty_json_ld():
    with pytest.raises(StreamappError, match="no statements"):
        parse_assertions(b'{"route": "46A", "delay_s": 240}', "json-ld")


def test_blank_nodes_of_a_message_have_names_of_their_own_that_do_not_change():
    first, again, other = (parse_assertions(document(f"[] :u {n}").encode(), "turtle") for n in (1, 1, 2))
    assert first == again
    assert first[0].subject != other[0].subject


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        (":A rdfs:subClassOf :B", "not a plain assertion"),
        (":a owl:sameAs :b", "not a plain assertion"),
        (f":a a {some(':p', ':B')}", "not a plain assertion"),
        ("<a> a :A", "relative IRI"),
        (':a :u "many"^^xsd:integer', "not a valid integer"),
        (':a :u "1e999999999"^^xsd:decimal', "not a finite number"),
        (':a :u "\\uD800"', "not valid Unicode"),
        (":a :u", "line 5"),
    ],
)
def test_a_message_that_is_not_plain_assertions_is_refused(statement, message):
    with pytest.raises(StreamappError, match=message):
        parse_assertions(document(statement).encode(), "turtle")
