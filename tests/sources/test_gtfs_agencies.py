"""The layouts and habits of real agencies' feeds, with invented values."""

import logging

import pytest

from streamapp.sources.gtfs.timetable import Timetable
from tests.sources.transit import at, feed, save, translated, write_gtfs

STOP_TIMES = "trip_id,arrival_time,departure_time,stop_id,stop_sequence\n"


@pytest.fixture
def read(tmp_path, caplog):
    caplog.set_level(logging.INFO, "streamapp")

    def rows(poll, **files):
        absent = dict.fromkeys(["calendar", "calendar_dates", "frequencies", "stops"])
        timetable = Timetable(write_gtfs(tmp_path / "gtfs", **absent | files))
        return translated(save(tmp_path / "poll.pb", poll), timetable)

    return rows


def test_bart_lists_trains_an_hour_ahead_and_alerts_its_whole_agency(read, caplog):
    """Every stop has a time and a delay, no trip has a date, and the usual delay is a constant 30 s."""

    def train(name, late, *clocks):
        events = [{"delay": late, "time": at(clock) + late, "uncertainty": 30} for clock in clocks]
        stops = [
            {"stop_sequence": number, "stop_id": station, "arrival": event, "departure": event}
            for number, (station, event) in enumerate(zip(["NRTH", "STH"], events, strict=True), 1)
        ]
        return {"trip": {"trip_id": name, "route_id": "03"}, "stop_time_update": stops}

    advisory = {"informed_entity": [{"agency_id": "RAIL"}], "effect": "SIGNIFICANT_DELAYS"}
    trains = train("2010900WKDY", 420, "09:00", "09:20"), train("2011010WKDY", 30, "10:10", "10:30")
    rows = read(
        feed(at("09:10"), *trains, BSA_1001=advisory),
        agency="agency_id,agency_name,agency_timezone\nRAIL,Bay Rail,Europe/Dublin\n",
        routes="route_id,agency_id,route_long_name,route_type\n03,RAIL,North,1\n09,RAIL,Airport,1\n",
        trips="route_id,trip_id\n03,2010900WKDY\n03,2011010WKDY\n",
        stop_times=STOP_TIMES
        + "2010900WKDY,09:00:00,09:00:00,NRTH,1\n2010900WKDY,09:20:00,09:20:00,STH,2\n"
        + "2011010WKDY,10:10:00,10:10:00,NRTH,1\n2011010WKDY,10:30:00,10:30:00,STH,2\n",
    )
    found = [(row["route"], row.get("delay_s") or row["severity"]) for row in rows]
    assert found == [("03", 420), ("03", "high"), ("09", "high")]
    assert "skipped 1 trips that have not started" in caplog.text


@pytest.mark.parametrize(
    ("now", "delays"), [("16:50", []), ("17:05", [900]), ("17:25", [600]), ("17:45", [])]
)
def test_sncf_ter_has_every_sequence_at_zero_and_no_route(read, now, delays):
    """The first arrival is a delay and a time of 0, and ids hold colons and spaces."""
    name, stations = (
        "OCESN100001F1:2025-07-14T00:10:00Z",
        [f"StopPoint:OCETrain TER-8700{n}" for n in range(3)],
    )
    events = [
        {"delay": late, "time": at(clock)}
        for late, clock in [(1200, "17:00"), (900, "17:15"), (600, "17:40")]
    ]
    stops = [
        {"stop_sequence": 0, "stop_id": station, "arrival": event, "departure": event}
        for station, event in zip(stations, events, strict=True)
    ]
    stops[0]["arrival"] = {"delay": 0, "time": 0}
    run = {"trip_id": name, "start_time": "16:40:00", "start_date": "20250714", "route_id": ""}
    clocks = "16:40:00", "17:00:00", "17:30:00"
    rows = read(
        feed(at(now), {"trip": run, "stop_time_update": stops}),
        routes="route_id,route_short_name\nFR:Line::0A1B:,K9\n",
        trips=f"route_id,trip_id\nFR:Line::0A1B:,{name}\n",
        stop_times=STOP_TIMES
        + "".join(f"{name},{clock},{clock},{stations[n]},{n}\n" for n, clock in enumerate(clocks)),
    )
    assert [(row["route"], row["delay_s"]) for row in rows] == [("FR:Line::0A1B:", late) for late in delays]


def test_bizkaibus_gives_a_trip_a_delay_of_zero_beside_the_time_of_its_next_stop(read):
    """No trip has a route or a date."""
    name = "trp_A1000_101_OP1_36000"
    next_stop = {
        "stop_sequence": 2,
        "stop_id": "55",
        "arrival": {"time": at("10:12")},
        "departure": {"time": at("10:12:02")},
    }
    update = {"trip": {"trip_id": name}, "vehicle": {"id": "9"}, "stop_time_update": [next_stop], "delay": 0}
    (row,) = read(
        feed(at("10:06"), update | {"timestamp": at("10:06")}),
        routes="route_id,route_short_name\n1000,A1000\n",
        trips=f"route_id,trip_id\n1000,{name}\n",
        stop_times=f"{STOP_TIMES}{name},10:00:00,10:00:00,54,1\n{name},10:07:00,10:07:00,55,2\n",
    )
    assert (row["route"], row["delay_s"]) == ("1000", 300)
