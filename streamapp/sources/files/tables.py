"""Reads CSV, JSON Lines and Parquet a piece at a time, compressed or not."""

import bz2
import csv
import gzip
import io
import itertools
import json
import lzma
import shutil
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Collection, Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path, PurePath
from typing import IO, Any

import msgspec
import polars as pl

from streamapp.domains.references import unknown
from streamapp.errors import StreamappError
from streamapp.sources.files.rows import Rows, loose, matching, paths, record_rows

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

TEXT_ROWS = 50_000
PARQUET_ROWS = 250_000
MAX_LINE = 1_048_576
MAX_TITLE_LINES = 100

_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open, ".zst": zstd.open}
COMPRESSIONS = (*_OPENERS, ".zip")
_DAMAGED = (EOFError, OSError, zlib.error, lzma.LZMAError, zstd.ZstdError, zipfile.BadZipFile, RuntimeError)
_SEPARATORS = ",;\t|"


class ColumnError(StreamappError):
    """The file lacks a column that is asked for."""


@dataclass(frozen=True)
class TableFile:
    path: Path | zipfile.Path
    encoding: str = "utf-8"
    header: Sequence[str] = ()
    decimal: str | None = None
    setting: str = "cannot read"
    """What to blame for a column that is not there."""

    @property
    def kind(self) -> str:
        suffixes = [suffix.lower() for suffix in PurePath(self.path.name).suffixes]
        last = next((suffix for suffix in reversed(suffixes) if suffix not in COMPRESSIONS), "")
        if last in (".xls", ".xlsx", ".ods", ".pb"):
            advice = "use `streamapp feed gtfs-rt`" if last == ".pb" else "save it as CSV"
            raise StreamappError(f"{self.path} is not CSV, JSON Lines or Parquet; {advice}")
        if last in (".parquet", ".pq"):
            return "parquet"
        return "json" if last in (".jsonl", ".ndjson", ".json") else "csv"

    def names(self, known: Sequence[str] = ()) -> list[str]:
        """A file's columns. Any that are `known` help to find its header."""
        if self.kind == "parquet":
            with self._parquet() as scan:
                return list(_leaves(scan.collect_schema()))
        with self._lines() as lines:
            top = list(itertools.islice(lines, MAX_TITLE_LINES))
        if self.kind == "json":
            return list(dict.fromkeys(path for line in top for path in paths(_json(line))))
        if known and top:
            return [name.strip() for name in self._find_header(top, list(known))[2] if name.strip()]
        splits = ([_split(line, separator) for line in top] for separator in _SEPARATORS)
        widths = ((sum(len(row) - 1 for row in rows if any(row)), rows) for rows in splits)
        rows = [[cell.strip() for cell in row if cell.strip()] for row in max(widths, key=itemgetter(0))[1]]
        return max(rows, key=lambda row: len(row) if len(set(row)) > 1 else 0, default=[])

    def rows(self, columns: Collection[str], optional: Collection[str] = ()) -> Generator[Rows, None, None]:
        read = {"parquet": self._parquet_rows, "json": self._json_rows, "csv": self._csv_rows}[self.kind]
        for rows in read(list(columns), optional):
            nothing = pl.repeat(None, len(rows.places), dtype=pl.String, eager=True)
            rows.cells = {column: rows.cells.get(column, nothing) for column in columns}
            yield rows

    def _csv_rows(self, columns: list[str], optional: Collection[str]) -> Iterator[Rows]:
        with self._lines() as lines:
            top = list(itertools.islice(lines, MAX_TITLE_LINES))
            if not "".join(top).strip():
                raise ColumnError(f"{self.path} is empty")
            skipped, separator, header = self._find_header(top, columns)
            found = self._locate(columns, optional, header)
            width = max(index for index, name in enumerate(header, 1) if name.strip())
            body = itertools.chain(top[skipped:], lines)
            reader = csv.reader(body, delimiter=separator, skipinitialspace=True, strict=True)
            numbered = ((skipped + reader.line_num, row) for row in reader if any(map(str.strip, row)))
            try:
                while len((rows := _split_rows(itertools.islice(numbered, TEXT_ROWS), found, width)).places):
                    rows.usual_mark = None if separator == ";" else "."
                    yield rows
            except csv.Error as error:
                raise StreamappError(
                    f"{self.path}, line {skipped + reader.line_num}: {error}; look for a stray quote"
                ) from None

    def _find_header(self, top: list[str], columns: list[str]) -> tuple[int, str, Sequence[str]]:
        """The lines up to the first row, the separator and the names. A title may stand above the header."""
        if self.header:
            separator = max(_SEPARATORS, key="".join(top).count)
            if all(len(_split(line, separator)) < len(self.header) for line in top):
                raise ColumnError(
                    f"{self.path} has fewer than the {len(self.header)} columns of {self.setting}"
                )
            return 0, separator, self.header
        wanted = set(map(loose, columns))
        candidates = [
            (at, mark, _split(line, mark)) for at, line in enumerate(top, 1) for mark in _SEPARATORS
        ]
        return max(candidates, key=lambda found: (len(wanted & set(map(loose, found[2]))), -found[0]))

    def _json_rows(self, columns: list[str], optional: Collection[str]) -> Iterator[Rows]:
        found: set[str] = set()
        with self._lines() as lines:
            numbered = ((number, line) for number, line in enumerate(lines, 1) if line.strip())
            while piece := list(itertools.islice(numbered, TEXT_ROWS)):
                if not found and piece[0][1].lstrip().startswith("["):
                    raise StreamappError(f"{self.path} is one JSON array; write one record to a line instead")
                records = [_json(line) for _, line in piece]
                rows, present = record_rows(records, [number for number, _ in piece], columns, self.decimal)
                if len(rows.faults) == len(piece) and not found:
                    raise ColumnError(f"{self.path}, line {piece[0][0]}: {rows.faults[0]}")
                found |= present
                # A field that only later records have must be declared optional.
                if absent := [column for column in columns if column not in (*found, *optional)]:
                    self._locate(absent, (), list(dict.fromkeys(p for r in records[:100] for p in paths(r))))
                yield rows
        if not found:
            raise ColumnError(f"{self.path} is empty")

    def _parquet_rows(self, columns: list[str], optional: Collection[str]) -> Iterator[Rows]:
        with self._parquet() as scan:
            leaves = _leaves(scan.collect_schema())
            found = self._locate(columns, optional, list(leaves))
            scan = scan.select([list(leaves.values())[at].alias(column) for column, at in found.items()])
            for first in range(0, scan.select(pl.len()).collect().item(), PARQUET_ROWS):
                piece = scan.slice(first, PARQUET_ROWS).collect()
                yield Rows(piece.to_dict(), pl.int_range(first + 1, first + 1 + len(piece), eager=True))

    def _locate(self, columns: list[str], optional: Collection[str], header: Sequence[str]) -> dict[str, int]:
        found = {}
        for column in columns:
            places = matching(column, header)
            if len(places) > 1:
                raise ColumnError(
                    f"{self.path} has {len(places)} columns called {column!r}; rename the others"
                )
            if places:
                found[column] = places[0]
            elif column not in optional:
                known = [name.strip()[:60] for name in header if name.strip()]
                advice = unknown("", "column", column, known).message
                raise ColumnError(f"{self.setting}: {self.path}: {advice}")
        return found

    @contextmanager
    def _bytes(self) -> Iterator[IO[bytes]]:
        suffix = PurePath(self.path.name).suffix.lower()
        with ExitStack() as stack:
            stream: IO[bytes] = stack.enter_context(self.path.open("rb"))
            try:
                if suffix == ".zip":
                    archive = stack.enter_context(zipfile.ZipFile(stream))
                    names = [name for name in archive.namelist() if not name.startswith("__MACOSX/")]
                    if len(names := [name for name in names if not name.endswith("/")]) != 1:
                        raise StreamappError(f"{self.path} holds {len(names)} files; unpack it into a folder")
                    stream = stack.enter_context(archive.open(names[0]))
                elif suffix in _OPENERS:
                    stream = stack.enter_context(_OPENERS[suffix](stream))
                yield stream
            except _DAMAGED as error:
                raise StreamappError(f"{self.path} is damaged or cut short: {error}") from None

    @contextmanager
    def _lines(self) -> Iterator[Iterator[str]]:
        def bounded(text: IO[str]) -> Iterator[str]:
            while line := text.readline(MAX_LINE):
                if len(line) == MAX_LINE:
                    raise StreamappError(f"{self.path} has a line of over {MAX_LINE:,} characters")
                yield line

        encoding = "utf-8-sig" if loose(self.encoding) == "utf8" else self.encoding
        try:
            with self._bytes() as stream, io.TextIOWrapper(stream, encoding, newline="") as text:
                yield bounded(text)
        except UnicodeError:
            raise StreamappError(
                f"{self.path} is not text in {self.encoding}; save it as UTF-8, or state its encoding"
            ) from None

    @contextmanager
    def _parquet(self) -> Iterator[pl.LazyFrame]:
        with ExitStack() as stack:
            name = str(self.path)
            if name.lower().endswith(COMPRESSIONS):
                name = str(Path(stack.enter_context(tempfile.TemporaryDirectory()), "unpacked"))
                with self._bytes() as stream, Path(name).open("wb") as copy:
                    shutil.copyfileobj(stream, copy)
            try:
                yield pl.scan_parquet(name, glob=False)
            except pl.exceptions.PolarsError as error:
                raise StreamappError(f"{self.path} is not readable as Parquet: {error}") from None


def _split(line: str, separator: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        return []


def _split_rows(piece: Iterator[tuple[int, list[str]]], found: dict[str, int], width: int) -> Rows:
    lines: list[int] = []
    cells: list[str] = []
    faults = {}
    pick = itemgetter(*found.values(), 0)
    for line, row in piece:
        if len(row) != width and (len(row) < width or any(map(str.strip, row[width:]))):
            faults[len(lines)] = f"the row has {len(row)} cells, not {width}: {','.join(row)[:200]!r}"
            row += [""] * (width - len(row))
        lines.append(line)
        cells += pick(row)
    flat = pl.Series(cells, dtype=pl.String)
    columns = {column: flat.gather_every(len(found) + 1, offset) for offset, column in enumerate(found)}
    return Rows(columns, pl.Series(lines, dtype=pl.Int64), faults)


def _json(line: str) -> Any:
    try:
        return msgspec.json.decode(line)
    except (msgspec.DecodeError, RecursionError) as error:
        try:
            # Python's own writer spells a missing number NaN, which only its own reader takes.
            return msgspec.json.decode(msgspec.json.encode(json.loads(line, parse_constant=str)))
        except (ValueError, RecursionError, OverflowError):
            return ValueError(f"{error}: {line.strip()[:200]!r}")


def _leaves(schema: Any, parent: pl.Expr | None = None, prefix: str = "") -> dict[str, pl.Expr]:
    """Every plain column of a Parquet file, those inside structs by their path."""
    leaves: dict[str, pl.Expr] = {}
    for index, (name, dtype) in enumerate(schema.items()):
        column = pl.nth(index) if parent is None else parent.struct[index]
        if isinstance(dtype, pl.Struct):
            leaves |= _leaves(dtype.to_schema(), column, f"{prefix}{name}.")
        elif not dtype.is_nested():
            leaves[prefix + name] = column
    return leaves
