"""Cuts the lines of a CSV file, or the rows of a sheet, into pieces with the columns that are asked for."""

import csv
import itertools
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

import polars as pl

from streamapp.errors import StreamappError
from streamapp.sources.files.headers import Header
from streamapp.sources.files.rows import Rows


@dataclass
class Delimited:
    """The lines below a header."""

    path: str
    lines: Iterator[str]
    passed: int
    """How many lines of the file have been read."""
    separator: str
    header: Header
    size: int

    def read(self, columns: list[str], optional: Collection[str]) -> Iterator[Rows]:
        found = self.header.locate(columns, optional)
        mark = None if self.separator == ";" else "."
        while piece := list(itertools.islice(self.lines, self.size)):
            if (rows := self._plain(piece, found)) is None:
                numbered = self._parsed(itertools.chain(piece, self.lines))
                yield from pieces(numbered, self.header, self.size, mark, None, columns, optional)
                return
            self.passed, rows.usual_mark = self.passed + len(piece), mark
            if len(rows.places):
                yield rows

    def _plain(self, piece: list[str], found: dict[str, int]) -> Rows | None:
        """Faster, for lines that all have the header's width, and no separator within quotes."""
        separator, mark = self.separator, re.escape(self.separator)
        if separator == " ":
            return None
        lines, cell = pl.Series(piece).str.strip_chars_end("\r\n"), f'(?:"[^"{mark}]*"|[^"{mark}]*)'
        if not lines.str.contains(f"^{cell}(?:{mark}{cell})*$").all():
            return None
        lines = lines.str.replace_all('"', "", literal=True)
        filled = lines.str.contains(rf"[^\s{mark}]")
        cells = lines.filter(filled).str.split(separator)
        if (cells.list.len() != len(self.header.names)).any():
            return None
        places = filled.arg_true().cast(pl.Int64) + self.passed + 1
        return Rows({column: cells.list.get(place) for column, place in found.items()}, places)

    def _parsed(self, lines: Iterator[str]) -> Iterator[tuple[int, list[str]]]:
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=True)
        try:
            yield from ((self.passed + reader.line_num, row) for row in reader if any(map(str.strip, row)))
        except csv.Error as error:
            raise StreamappError(
                f"{self.path}, line {self.passed + reader.line_num}: {error}; look for a stray quote"
            ) from None


def pieces(
    numbered: Iterator[tuple[int, list[Any]]],
    header: Header,
    size: int,
    mark: str | None,
    to_texts: Callable[[list[Any]], list[str]] | None,
    columns: list[str],
    optional: Collection[str],
) -> Iterator[Rows]:
    found = header.locate(columns, optional)
    width = 1 + max([0, *(place for place, name in enumerate(header.names) if name)])
    room, pick = max(width, *(place + 1 for place in found.values()), 0), itemgetter(*found.values(), 0, 0)
    while True:
        lines: list[int] = []
        cells: list[Any] = []
        faults = {}
        for line, row in itertools.islice(numbered, size):
            if len(row) < width or (len(row) > len(header.names) and "".join(map(str, row[width:])).strip()):
                shown = ",".join(map(str, row))[:200]
                faults[len(lines)] = f"the row has {len(row)} cells, not {width}: {shown!r}"
            lines.append(line)
            cells += pick(row if len(row) >= room else row + [""] * room)[:-2]
        if not lines:
            return
        flat = pl.Series(to_texts(cells) if to_texts else cells, dtype=pl.String)
        picked = {column: flat.gather_every(len(found), offset) for offset, column in enumerate(found)}
        yield Rows(picked, pl.Series(lines, dtype=pl.Int64), faults, mark)
