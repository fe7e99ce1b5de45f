"""Tables with a column for each entity or each time, read as if they had a row for each value."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence

import polars as pl

from streamapp.domains.mappings import CELL, HEADER
from streamapp.sources.files.cells import as_texts
from streamapp.sources.files.headers import Header
from streamapp.sources.files.rows import Rows
from streamapp.sources.files.tables import ColumnError, Table
from streamapp.sources.files.timestamps import looks_like_date, time_of_day

_PIECE_CELLS = 200_000


def time_columns(names: Collection[str]) -> dict[str, str]:
    """The columns that are named by a date or a time of day, each with that time."""
    times = {name: time for name in names if (time := name if looks_like_date(name) else time_of_day(name))}
    # After 23:30, 00:00 is the day's end.
    if len(times) > 1 and times[last := list(times)[-1]] == "00:00" and not _descending(list(times.values())):
        times[last] = "24:00"
    return times


def _descending(times: list[str]) -> bool:
    return times == sorted(times, reverse=True)


def other_columns(header: Header, others: Collection[str], neighbours: Collection[str]) -> dict[str, str]:
    """Every named column but the `others`, and but the `neighbours` of each, like "+1" for its flag."""
    taken = {place for column in others for place in header.places(column)}
    entities = []
    for place, name in enumerate(header.names):
        if name and place not in taken:
            entities.append(name)
            taken.update(place + int(neighbour) for neighbour in neighbours)
    return dict(zip(entities, entities, strict=True))


def common_columns(columns: Collection[str]) -> list[str]:
    """Those that are the same for all the cells of a row."""
    return [column for column in columns if column != HEADER and not column.startswith(CELL)]


def neighbours_of_cell(columns: Collection[str]) -> list[str]:
    return [column.removeprefix(CELL) for column in columns if column.startswith(f"{CELL}+")]


def long_rows(
    table: Table, headers: Mapping[str, str], columns: Collection[str], optional: Collection[str] = ()
) -> Iterator[Rows]:
    """`headers` has the columns whose cells become rows, each with what it gives as HEADER."""
    suffixes = ["", *neighbours_of_cell(columns)]
    common = common_columns(columns)
    counts = Counter(table.header.names)
    if repeated := next((name for name in headers if counts[name] > 1), None):
        raise ColumnError(f"{table.blame} has {counts[repeated]} columns called {repeated!r}; rename one")
    for rows in table.rows([*common, *(name + suffix for name in headers for suffix in suffixes)], optional):
        yield from _unpivot(rows, common, headers, suffixes)


def _unpivot(
    rows: Rows, common: Sequence[str], headers: Mapping[str, str], suffixes: Sequence[str]
) -> Iterator[Rows]:
    """A row that could not be split into cells stays one row, so that it is refused once."""
    count, step, columns = len(rows.places), max(_PIECE_CELLS // len(rows.places), 1), list(headers)
    for first in range(0, len(columns), step):
        names = columns[first : first + step]
        places = pl.int_range(count * len(names), eager=True)
        kept = ~(places % count).is_in(list(rows.faults)) | ((places < count) & (first == 0))
        row = (places % count).filter(kept)
        cells = {column: rows.cells[column].gather(row) for column in common}
        cells[HEADER] = pl.Series([headers[name] for name in names]).gather((places // count).filter(kept))
        for suffix in suffixes:
            cells[CELL + suffix] = pl.concat([as_texts(rows.cells[n + suffix]) for n in names]).filter(kept)
        yield Rows(cells, rows.places.gather(row), {} if first else rows.faults, rows.usual_mark, rows.unit)
