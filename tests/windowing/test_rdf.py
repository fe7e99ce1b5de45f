import pytest

from streamapp.facts import Role
from tests.windowing.feeding import WINDOW, Feeder, bus

NS = "https://streamapp.example/dublin#"
ROUTE = "http://transit.example/line/"
RDF_BUSES = {"prefixes": {"route": ROUTE}, "sources": {"bus": {"rdf": True}}}


def turtle(text):
    return {"time": bus(0)["time"], "turtle": f"@prefix : <{NS}> . @prefix line: <{ROUTE}> . {text}"}


def test_turtle_and_json_ld_give_readings_and_assertions():
    feeder = Feeder(RDF_BUSES)
    feeder.send("bus", turtle("line:46A :delay_s 100 ; :adjacentTo line:7 ."))
    jsonld = {"@context": {"@vocab": NS}, "@id": ROUTE + "46A", "delay_s": 300.5}
    feeder.send("bus", {"time": bus(1)["time"], "jsonld": jsonld})
    feeder.watermark(WINDOW)
    assert (feeder.dead, feeder.delays()) == ([], {0: 200.25})
    assert feeder.snapshots[0].assertions == [Role(ROUTE + "46A", NS + "adjacentTo", ROUTE + "7")]


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (turtle("line:46A :delay_s"), "malformed"),
        (turtle("line:46A :delay_s 99999 ."), "out_of_range"),
        (turtle("line:46A :delay_s 1, 2 ."), "invalid"),
        (turtle(":elsewhere :delay_s 1 ."), "invalid"),
        (turtle(f"line:{'x' * 300} :delay_s 1 ."), "limit"),
        ({"time": bus(0)["time"]}, "invalid"),
        ({"time": bus(0)["time"], "jsonld": {"@context": "http://127.0.0.1:9/context", "a": 1}}, "malformed"),
    ],
)
def test_bad_rdf_is_dead_lettered(message, cause):
    feeder = Feeder(RDF_BUSES)
    feeder.send("bus", message)
    assert [letter.cause for letter in feeder.dead] == [cause]
