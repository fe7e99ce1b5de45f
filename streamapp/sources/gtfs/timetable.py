"""The parts of a GTFS folder or zip that turn times into delays, and stops into routes."""

import zipfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import date, datetime, time
from pathlib import Path
from typing import NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import polars as pl

from streamapp.errors import StreamappError
from streamapp.sources.files.tables import TableFile

Folder = Path | zipfile.Path

_CLOCK = r"^(\d{1,3}):([0-5]\d)(?::([0-5]\d))?$"


class Call(NamedTuple):
    """A trip's visit to a stop. Times are seconds into the service day, and may pass 24 hours."""

    sequence: int
    stop: str
    arrival: int | None
    departure: int | None


@contextmanager
def open_gtfs(path: Path) -> Iterator[Folder]:
    if path.is_dir():
        yield path
        return
    if not zipfile.is_zipfile(path):
        raise StreamappError(f"{path} is neither a folder nor a zip of GTFS files")
    with zipfile.ZipFile(path) as archive:
        # Many zips hold the folder, and not only its files.
        routes = min(
            (name for name in archive.namelist() if name.endswith("routes.txt")), key=len, default=""
        )
        yield zipfile.Path(archive, routes.rpartition("/")[0] + "/" if "/" in routes else "")


def pieces(
    folder: Folder, name: str, columns: Collection[str], optional: Collection[str] = ()
) -> Iterator[pl.DataFrame]:
    """A GTFS file as texts. There is always a first piece, if only an empty one."""
    path = folder / name
    if not path.is_file():
        raise StreamappError(f"{folder} has no {name}")
    yield pl.DataFrame(schema=dict.fromkeys(columns, pl.String))
    for rows in TableFile(path, setting="GTFS").rows(columns, optional):
        for index, fault in rows.faults.items():
            raise StreamappError(f"{path}, line {rows.places[index]}: {fault}")
        yield pl.DataFrame(rows.cells).select(pl.all().str.strip_chars().fill_null(""))


def agency_zone(folder: Folder) -> ZoneInfo:
    names = pl.concat(pieces(folder, "agency.txt", ["agency_timezone"])).to_series()
    try:
        return ZoneInfo(names[0])
    except (ZoneInfoNotFoundError, ValueError, OSError, IndexError):
        raise StreamappError(f"{folder / 'agency.txt'}: agency_timezone must be an IANA zone") from None


class Timetable:
    def __init__(self, path: Path) -> None:
        with open_gtfs(path) as folder:
            self.zone = agency_zone(folder)
            trips = pl.concat(pieces(folder, "trips.txt", ["trip_id", "route_id"]))
            columns = ["trip_id", "stop_sequence", "stop_id", "arrival_time", "departure_time"]
            calls = pl.concat(map(_compact, pieces(folder, "stop_times.txt", columns))).sort(
                "trip", "sequence"
            )
            self.repeating: set[str] = set()
            """Trips that are a pattern, which is run from many start times."""
            if (folder / "frequencies.txt").is_file():
                self.repeating.update(pl.concat(pieces(folder, "frequencies.txt", ["trip_id"])).to_series())
        self.routes: dict[str, str] = dict(trips.iter_rows())
        """By trip."""
        spans = calls.with_row_index().group_by("trip").agg(pl.col("index").min(), pl.len())
        self._spans = {trip: (first, count) for trip, first, count in spans.iter_rows()}
        self._calls = calls.drop("trip").rechunk()
        trips = trips.select(trip=pl.col("trip_id").cast(pl.Categorical), route="route_id")
        served = (
            calls.select("trip", "stop").join(trips, "trip").group_by("stop").agg(pl.col("route").unique())
        )
        self.serving: dict[str, list[str]] = dict(served.iter_rows())
        """The routes that call at each stop."""

    def calls(self, trip: str) -> list[Call]:
        return list(map(Call._make, self._calls.slice(*self._spans.get(trip, (0, 0))).iter_rows()))

    def day_start(self, day: date) -> float:
        """GTFS counts from noon less twelve hours, which is not midnight when the clocks change."""
        return datetime.combine(day, time(12), self.zone).timestamp() - 12 * 3600


def _compact(piece: pl.DataFrame) -> pl.DataFrame:
    def seconds(column: str) -> pl.Expr:
        parts = pl.col(column).str.extract_groups(_CLOCK).struct
        hours, minutes, rest = (parts[index].cast(pl.Int32) for index in range(3))
        return 3600 * hours + 60 * minutes + rest.fill_null(0)

    return piece.select(
        trip=pl.col("trip_id").cast(pl.Categorical),
        sequence=pl.col("stop_sequence").cast(pl.Int64, strict=False),
        stop=pl.col("stop_id").cast(pl.Categorical),
        arrival=seconds("arrival_time"),
        departure=seconds("departure_time"),
    )
