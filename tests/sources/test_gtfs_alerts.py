"""Alerts as incidents and planned works."""

import json

import pytest

from streamapp import LocalPipeline
from streamapp.domains import load_pack
from streamapp.domains.domain import Domain
from streamapp.sources.gtfs.feed import Translator, read_feeds
from streamapp.sources.gtfs.timetable import Timetable
from streamapp.times import to_datetime
from tests.sources.reading import readings
from tests.sources.transit import at, feed, save, translated, write_gtfs


@pytest.fixture(scope="module")
def timetable(tmp_path_factory):
    return Timetable(write_gtfs(tmp_path_factory.mktemp("gtfs")))


def reached(timetable, *selectors):
    translator = Translator(load_pack("dublin"), "dublin", timetable)
    translator.take(
        "alerts", "alerts", feed(at("08:00"), one={"informed_entity": list(selectors)}), at("08:00")
    )
    return " ".join(row["route"] for row in readings(translator.incidents(at("08:00"))))


@pytest.mark.parametrize(
    ("selector", "routes"),
    [
        ({"agency_id": "elm"}, "r1 r2"),
        ({"route_type": 3}, "r1 r2"),
        ({"route_type": 705}, "r2"),
        ({"route_type": 0}, "r3"),
        ({"agency_id": "elm", "route_type": 0}, ""),
        ({"agency_id": "elsewhere"}, ""),
        ({"agency_id": "elsewhere", "route_type": 3}, ""),
        ({"agency_id": "another spelling", "route_id": "r1"}, "r1"),
        ({"agency_id": "oak", "route_id": "r1"}, ""),
        ({"stop_id": "quay"}, "r1 r3"),
        ({"stop_id": "z"}, "r3"),
        ({"stop_id": "quay", "route_type": 0}, "r3"),
        ({"stop_id": "a", "agency_id": "elm"}, "r1 r2"),
        ({"trip": {"trip_id": "night"}, "stop_id": "a"}, "r2"),
        ({}, ""),
    ],
    ids=str,
)
def test_an_alert_reaches_the_routes_that_fit_all_of_a_selector(timetable, selector, routes):
    assert reached(timetable, selector) == routes


def test_a_sole_agency_needs_no_id(tmp_path):
    plain = {"agency": "agency_timezone\nEurope/Dublin\n", "routes": "route_id\nr1\nr2\n"}
    assert reached(Timetable(write_gtfs(tmp_path, **plain)), {"agency_id": "1"}) == "r1 r2"


@pytest.mark.parametrize(
    "names",
    [("bus/{}.pb", "tram/{}.pb"), ("feed1-{}.pb", "feed2-{}.pb"), ("2025/7/{}.pb", "2025/8/{}.pbf")],
    ids=str,
)
def test_two_feeds_may_give_their_alerts_one_id(tmp_path, names):
    first, second = ({"1": {"informed_entity": [{"route_id": route}]}} for route in ("r1", "r2"))
    for minute, alerts in enumerate([first, first, {}]):
        save(tmp_path / names[0].format(minute), feed(at(f"08:0{minute}"), **alerts))
        save(tmp_path / names[1].format(minute), feed(at(f"08:0{minute}:05"), **second))
    assert [(row["incident"], row["route"], row["status"]) for row in translated(tmp_path)] == [
        ("1", "r1", "active"),
        ("1#2", "r2", "active"),
        ("1", "r1", "cleared"),
    ]


def test_one_feed_in_dated_folders_stays_one_even_if_it_repeats_a_poll(tmp_path):
    alert = {"informed_entity": [{"route_id": "r1"}]}
    for name in ("14/1.pb", "14/2.pb"):
        save(tmp_path / name, feed(at("23:58"), x=alert))
    save(tmp_path / "15/1.pb.gz", feed(at("00:01", "2025-07-15")))
    assert [(row["incident"], row["status"]) for row in translated(tmp_path)] == [
        ("x", "active"),
        ("x", "cleared"),
    ]


def test_alerts_that_share_an_id_within_a_feed_are_all_kept(tmp_path):
    poll = feed(at("08:00"), **{route: {"informed_entity": [{"route_id": route}]} for route in ("r1", "r2")})
    poll.entity[1].id = "r1"
    rows = translated(save(tmp_path / "poll.pb", poll))
    assert [(row["incident"], row["route"]) for row in rows] == [("r1", "r1"), ("r1#2", "r2")]


def test_an_incident_is_repeated_each_window_and_cleared_when_it_ends_or_goes(tmp_path, timetable):
    crash = {"effect": "SIGNIFICANT_DELAYS", "informed_entity": [{"route_id": "r1"}]}
    works = {
        "effect": "NO_SERVICE",
        "informed_entity": [{"stop_id": "z"}],
        "active_period": [{"start": at("08:01"), "end": at("08:20")}],
    }
    lift = {"effect": "ACCESSIBILITY_ISSUE", "informed_entity": [{"route_id": "r1"}]}
    polls = [
        feed(at(now), crash=crash, works=works, lift=lift) for now in ("08:00", "08:02", "08:04", "08:10")
    ]
    for number, poll in enumerate(reversed([*polls, feed(at("08:20"), works=works)])):
        (tmp_path / f"alerts-{number}.pb").write_bytes(poll.SerializeToString())
    pack = load_pack("dublin")

    messages = list(read_feeds(pack, Translator(pack, "dublin", timetable), tmp_path.iterdir()))

    assert [
        (r["time"][14:16], r["incident"], r["route"], r["severity"], r["status"])
        for r in readings(messages)
        if "incident" in r
    ] == [
        ("00", "crash", "r1", "high", "active"),
        ("02", "works", "r3", "low", "active"),
        ("10", "crash", "r1", "high", "active"),
        ("10", "works", "r3", "low", "active"),
        ("20", "crash", "r1", "high", "cleared"),
        ("20", "works", "r3", "low", "cleared"),
    ]
    assert json.loads(messages[-1].payload)["watermark"] == "2025-07-14T07:30:00Z"


def test_an_alert_that_begins_later_is_known_ahead_until_it_is_moved_or_goes(tmp_path, timetable):
    def works(start, end):
        told, impact = {"start": at("07:00")}, {"start": at(start), "end": at(end)}
        alert = {"effect": "NO_SERVICE", "informed_entity": [{"route_id": "r1"}]}
        return {"works": alert | {"active_period": [told], "impact_period": [impact]}}

    polls = {"08:00": works("08:30", "08:50"), "08:10": works("09:00", "09:30"), "08:20": {}}
    pack = load_pack("dublin")
    translator, pipeline, situations = (
        Translator(pack, "dublin", timetable),
        LocalPipeline(Domain.load("dublin")),
        [],
    )
    for clock, alerts in polls.items():
        translator.take("alerts", "alerts", feed(at(clock), **alerts), at(clock))
        messages = translator.incidents(at(clock))
        assert [message.source for message in messages] == ["planned"]
        assert pipeline.feed("planned", messages[0].payload) == []
        pipeline.feed("bus", {"time": to_datetime(at(clock)), "route": "r1", "delay_s": 0})
        records = pipeline.advance(to_datetime(at(clock) + 600))
        situations.append({r.horizon_s: r.situation[0] for r in records if getattr(r, "situation", None)})
    assert situations == [{1800: "affected by major works"}, {3600: "affected by major works"}, {}]
