"""The parts of a GTFS folder or zip that turn times into delays, and stops into routes."""

import logging
from collections import defaultdict
from datetime import date, datetime, time
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import polars as pl

from streamapp.errors import StreamappError
from streamapp.sources.gtfs.routes import read_routes
from streamapp.sources.gtfs.services import Services
from streamapp.sources.gtfs.tables import Folder, extra_table, open_gtfs, pieces, table

DAY_S = 86_400
CLOCK = r"^([0-9]{1,3}):([0-5][0-9])(?::([0-5][0-9]))?$"

log = logging.getLogger(__name__)


class Call(NamedTuple):
    """A trip's visit to a stop. Times are seconds into the service day, and may pass 24 hours."""

    sequence: int
    stop: str
    arrival: int
    departure: int
    interpolated: bool = False
    """The timetable gives this stop no time."""

    def moved(self, seconds: int) -> "Call":
        return Call(
            self.sequence, self.stop, self.arrival + seconds, self.departure + seconds, self.interpolated
        )


def day_start(day: date, zone: ZoneInfo) -> int:
    """GTFS counts from noon less twelve hours, which is not midnight when the clocks change."""
    return int(datetime.combine(day, time(12), zone).timestamp()) - DAY_S // 2


def agency_zone(folder: Folder) -> ZoneInfo:
    names = table(folder, "agency.txt", ["agency_timezone"]).to_series()
    try:
        return ZoneInfo(names[0])
    except (ZoneInfoNotFoundError, ValueError, OSError, IndexError):
        raise StreamappError(f"{folder / 'agency.txt'}: agency_timezone must be an IANA zone") from None


class Timetable:
    def __init__(self, path: Path) -> None:
        with open_gtfs(path) as folder:
            self.zone = agency_zone(folder)
            self.routes = read_routes(folder, needed=False)
            self._trips = table(folder, "trips.txt", ["trip_id", "route_id"], ["service_id", "direction_id"])
            calls = _read_calls(folder)
            self.repeating = set(extra_table(folder, "frequencies.txt", ["trip_id"]).to_series())
            """Trips that are a pattern, which is run from many start times."""
            stops = extra_table(folder, "stops.txt", ["stop_id"], ["parent_station"])
            self._services = Services(folder)
        self.route_of_trip: dict[str, str] = dict(self._trips.select("trip_id", "route_id").iter_rows())
        self.route_ids = self.routes.keys() | self.route_of_trip.values()
        self.agency_ids = {route.agency_id for route in self.routes.values()} - {""}
        spans = calls.with_row_index().group_by("trip").agg(pl.col("index").min(), pl.len())
        self._spans = {trip: (first, count) for trip, first, count in spans.iter_rows()}
        self._calls = calls.drop("trip").rechunk()
        trips = self._trips.select(trip=pl.col("trip_id").cast(pl.Categorical), route="route_id")
        visits = calls.select("trip", "stop").filter(pl.col("stop") != "").join(trips, "trip")
        self.serving: dict[str, list[str]] = dict(
            visits.group_by("stop").agg(pl.col("route").unique()).iter_rows()
        )
        """The routes that call at each stop."""
        self._stations: dict[str, str] = dict(stops.filter(pl.col("parent_station") != "").iter_rows())
        self._platforms: dict[str, list[str]] = defaultdict(list)
        for stop, station in self._stations.items():
            self._platforms[station].append(stop)

    def station(self, stop: str) -> str:
        """The stop's parent station, or the stop itself."""
        return self._stations.get(stop, stop)

    def routes_at(self, stop: str) -> set[str]:
        """Those that call at this stop or, for a station, at any of its platforms."""
        return {
            route for one in (stop, *self._platforms.get(stop, ())) for route in self.serving.get(one, ())
        }

    def trip_starting(self, route: str, direction: int | None, start: int, day: date) -> str | None:
        """The specification's way to name a trip without its id. None unless exactly one trip fits."""
        fitting = [
            trip
            for trip, service, heading in self._departures.get((route, start), ())
            if self._services.may_run(service, day) and (direction is None or heading in ("", str(direction)))
        ]
        return fitting[0] if len(fitting) == 1 else None

    @cached_property
    def _departures(self) -> dict[tuple[str, int], list[tuple[str, str, str]]]:
        found, times = defaultdict(list), self._calls["departure"]
        for trip, route, service, direction in self._trips.iter_rows():
            if trip in self._spans and trip not in self.repeating:
                found[route, times[self._spans[trip][0]]].append((trip, service, direction))
        return found

    def calls(self, trip: str) -> list[Call]:
        """From the first stop that has a time to the last. Those between get an interpolated one."""
        rows = self._calls.slice(*self._spans.get(trip, (0, 0))).rows()
        timed: dict[int, Call] = {}
        latest = 0
        for at, (sequence, stop, arrival, departure, _) in enumerate(rows):
            if arrival is not None:
                # Some timetables start again at 00:00 in the middle of a trip.
                arrival += DAY_S * (arrival < latest - DAY_S // 2)
                latest = departure + DAY_S * (departure < arrival - DAY_S // 2)
                timed[at] = Call(sequence, stop, arrival, latest)
        calls = list(timed.values())[:1]
        for before, after in pairwise(timed):
            if after > before + 1:
                calls += _between(timed[before], timed[after], rows[before : after + 1])
            calls.append(timed[after])
        return calls


def _between(first: Call, last: Call, rows: list[tuple[int, str, None, None, float | None]]) -> list[Call]:
    """The untimed calls among these rows, which run from `first` to `last`."""
    marks = [row[-1] for row in rows if row[-1] is not None]
    if len(marks) < len(rows) or marks != sorted(marks) or marks[0] == marks[-1]:
        marks = list(range(len(rows)))
    pace = (last.arrival - first.departure) / (marks[-1] - marks[0])
    times = (first.departure + round(pace * (mark - marks[0])) for mark in marks)
    return [Call(row[0], row[1], due, due, True) for row, due in zip(rows, times, strict=True)][1:-1]


def _read_calls(folder: Folder) -> pl.DataFrame:
    optional = ["stop_id", "arrival_time", "departure_time", "shape_dist_traveled"]
    calls = pl.concat(map(_compact, pieces(folder, "stop_times.txt", ["trip_id", "stop_sequence"], optional)))
    name, sound = folder / "stop_times.txt", calls.drop_nulls("sequence")
    if len(calls) and sound["arrival"].is_null().all():
        raise StreamappError(f"{name}: no row has a whole stop_sequence and an arrival_time like 08:10:00")
    if unnumbered := len(calls) - len(sound):
        log.warning(f"{name}: passed over {unnumbered:,} rows whose stop_sequence is no whole number")
    if unreadable := sound["unreadable"].sum():
        log.warning(
            f"{name}: {unreadable:,} rows have a time that is not like 08:10:00, and count as untimed"
        )
    return sound.drop("unreadable").sort("trip", "sequence")


def _compact(piece: pl.DataFrame) -> pl.DataFrame:
    def seconds(column: str) -> pl.Expr:
        parts = pl.col(column).str.extract_groups(CLOCK).struct
        hours, minutes, rest = (parts[index].cast(pl.Int32) for index in range(3))
        return 3600 * hours + 60 * minutes + rest.fill_null(0)

    distance = pl.col("shape_dist_traveled").cast(pl.Float32, strict=False)
    return piece.with_columns(arrival=seconds("arrival_time"), departure=seconds("departure_time")).select(
        trip=pl.col("trip_id").cast(pl.Categorical),
        sequence=pl.col("stop_sequence").str.strip_suffix(".0").cast(pl.Int64, strict=False),
        stop=pl.col("stop_id").cast(pl.Categorical),
        arrival=pl.coalesce("arrival", "departure"),
        departure=pl.coalesce("departure", "arrival"),
        distance=pl.when(distance.is_finite()).then(distance),
        unreadable=pl.coalesce("arrival", "departure").is_null()
        & (pl.col("arrival_time") + pl.col("departure_time") != ""),
    )
