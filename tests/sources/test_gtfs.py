import json
import shutil
from datetime import datetime

import pytest
from google.protobuf.json_format import ParseDict
from google.transit.gtfs_realtime_pb2 import FeedMessage, TripUpdate

from streamapp import LocalPipeline
from streamapp.authoring.network import network_pack
from streamapp.domains import load_pack
from streamapp.domains.domain import Domain
from streamapp.errors import StreamappError
from streamapp.sources.gtfs.feed import Translator, parse_feed, read_feeds
from streamapp.sources.gtfs.timetable import Timetable
from streamapp.sources.gtfs.trips import SkippedError, trip_reading
from streamapp.times import to_datetime
from tests.sources.reading import readings

GTFS = {
    "agency.txt": "agency_timezone\nEurope/Dublin\n",
    "routes.txt": '\ufeffroute_id,route_short_name,route_long_name\nr1,"4""6A",\nr2,,Night line\nr3,7,\n',
    "trips.txt": "route_id,trip_id\nr1,day\nr2,night\nr3,shuttle\n",
    "frequencies.txt": "trip_id\nshuttle\n",
    "stop_times.txt": """trip_id,arrival_time,departure_time,stop_id,stop_sequence
day,8:20:00,8:20:00,c,30
day,8:00:00,8:00:00,a,1
day,8:10:00,8:10:00,b,2
day,8:30:00,8:30:00,d,40
night,23:50:00,23:50:00,a,1
night,,,b,2
night,25:10:00,25:10:00,c,3
shuttle,00:00:00,00:00:00,a,1
shuttle,00:05:00,00:05:00,z,2
""",
}


def at(clock, day="2025-07-14"):
    return int(datetime.fromisoformat(f"{day} {clock}+01:00").timestamp())


@pytest.fixture(scope="module")
def gtfs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gtfs")
    for name, text in GTFS.items():
        (folder / name).write_text(text, encoding="utf-8")
    return folder


@pytest.fixture(scope="module")
def timetable(gtfs):
    return Timetable(gtfs)


def delay(timetable, now, *stops, own=None, **trip):
    trip = {"trip_id": "day", "route_id": "r1", "start_date": "20250714"} | trip
    update = ParseDict({"trip": trip, "stop_time_update": list(stops), "delay": own}, TripUpdate())
    try:
        return trip_reading(update, now, timetable)["delay_s"]
    except SkippedError as reason:
        return str(reason)


def stop(sequence, relation="SCHEDULED", **arrival):
    return {"stop_sequence": sequence, "schedule_relationship": relation, "arrival": arrival or None}


def test_a_trips_own_delay_comes_first_even_if_it_is_zero():
    assert delay(None, at("08:05"), stop(2, delay=99), own=0) == 0


def test_the_next_stop_counts_and_a_delay_holds_until_the_next_update(timetable):
    stops = stop(1, delay=60), stop(30, delay=300)
    assert [
        delay(timetable, at(now), *stops) for now in ("07:55", "08:10:30", "08:12", "08:34", "08:36")
    ] == [
        *(60, 60, 300, 300),
        "finished trips",
    ]


def test_without_a_timetable_only_times_show_which_stops_are_past():
    assert delay(None, at("08:05"), stop(1, delay=60), stop(2, delay=120)) == 60
    assert delay(None, at("08:05"), stop(1, delay=60, time=at("08:01")), stop(2, delay=120)) == 120


def test_a_time_is_worked_out_from_the_timetable_and_is_never_read_as_zero(timetable):
    assert delay(timetable, at("08:05"), stop(2, time=at("08:13"))) == 180
    assert delay(timetable, at("08:05"), {"stop_id": "b", "departure": {"time": at("08:09")}}) == -60
    assert delay(timetable, at("08:05"), stop(2, time=at("08:13"), delay=0)) == 180
    assert delay(None, at("08:05"), stop(2, time=at("08:13"))) == "trips with a time but no timetable"
    added = delay(timetable, at("08:05"), stop(2, time=at("08:13")), schedule_relationship="ADDED")
    assert added == "trips with a time but no timetable"


@pytest.mark.parametrize("start_date", ["20250714", ""])
def test_times_past_24_hours_belong_to_the_day_before(timetable, start_date):
    now, due = at("01:00", "2025-07-15"), at("01:12", "2025-07-15")
    assert delay(timetable, now, stop(3, time=due), trip_id="night", start_date=start_date) == 120


def test_the_service_day_on_which_clocks_change(timetable):
    now = at("08:05", "2025-03-30")
    assert delay(timetable, now, stop(2, time=now + 360), start_date="20250330") == 60


def test_a_frequency_based_trip_runs_from_its_own_start(timetable):
    assert (
        delay(timetable, at("09:02"), stop(2, time=at("09:06")), trip_id="shuttle", start_time="09:00:00")
        == 60
    )


def test_cancelled_trips_skipped_stops_and_no_data(timetable):
    now = at("08:05")
    assert (
        delay(timetable, now, stop(2, delay=5), own=5, schedule_relationship="CANCELED") == "cancelled trips"
    )
    for table in (None, timetable):
        assert delay(table, now, stop(2, "SKIPPED", delay=999), stop(30, delay=30)) == 30
        assert delay(table, now, stop(2, "NO_DATA"), stop(30, delay=30)) == "trips without a prediction"
        assert delay(table, now, stop(2)) == "trips without a prediction"
    assert delay(timetable, now, stop(1, delay=40), stop(2, "SKIPPED")) == 40


def test_the_route_comes_from_the_timetable_if_the_feed_lacks_it(timetable):
    update = ParseDict({"trip": {"trip_id": "night"}, "delay": 1}, TripUpdate())
    assert trip_reading(update, at("23:55"), timetable)["route"] == "r2"
    assert delay(None, at("08:00"), own=1, route_id="") == "trips without a route"


def feed(time, **alerts):
    entities = [{"id": name, "alert": alert} for name, alert in alerts.items()]
    header = {"gtfs_realtime_version": "2.0", "timestamp": time}
    return ParseDict({"header": header, "entity": entities}, FeedMessage())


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


@pytest.mark.parametrize("body", [b"", b"<html>", b'{"header": {}}', bytes(range(256))], ids=len)
def test_what_is_no_feed_is_refused(body):
    with pytest.raises(StreamappError, match="not GTFS-Realtime"):
        parse_feed(body, "feed")


def test_a_zip_gives_a_pack_with_names_and_neighbours(gtfs, tmp_path):
    archive = shutil.make_archive(tmp_path / "gtfs", "zip", gtfs.parent, gtfs.name)
    for name, text in network_pack(tmp_path / archive)[0].items():
        (tmp_path / name).write_text(text, encoding="utf-8")
    domain = Domain.load(tmp_path)
    r1, r2, r3 = (domain.pack.individual("route", name) for name in ("r1", "r2", "r3"))
    adjacent = domain.pack.iri("adjacentTo")
    assert [domain.ontology.label(route) for route in (r1, r2)] == ['4"6A', "Night line"]
    assert [domain.reasoner.static_objects(route, adjacent) for route in (r1, r2, r3)] == [{r2}, {r1}, set()]
