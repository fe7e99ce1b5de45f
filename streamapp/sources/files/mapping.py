"""Turns rows into readings, as a `files` or `topic` table says."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

import polars as pl

from streamapp.domains import Pack
from streamapp.domains.mappings import RowMapping
from streamapp.domains.references import VALIDITY
from streamapp.domains.units import conversion
from streamapp.sources.batches import iso_times
from streamapp.sources.files.numbers import BLANKS, decimal_mark, read_numbers
from streamapp.sources.files.rows import Rows, as_text
from streamapp.sources.files.timestamps import MICROSECONDS, TimeReader, UnstatedError

_ANY_YEAR = [0, int(datetime(9999, 12, 31, 23, 59, 59, tzinfo=UTC).timestamp() * 1e6) + 1]


@dataclass
class Mapped:
    readings: pl.DataFrame
    """`time` in microseconds since the epoch, then the key and every field that the mapping gives."""
    indexes: pl.Series
    """The row behind each reading."""
    refused: dict[int, str]
    """By row, why it gave no reading."""
    flagged: int
    """How many rows `valid` left out."""


class AmbiguousRowError(Exception):
    def __init__(self, index: int, reason: str) -> None:
        super().__init__(reason)
        self.index = index


class Mapper:
    """Reads one file or one topic.

    In a file, the order of dates and the decimal mark may show in the values, and a value with two
    meanings raises AmbiguousRowError. A topic cannot be looked over first, so there such a row is refused.
    """

    def __init__(
        self,
        pack: Pack,
        source: str,
        mapping: RowMapping,
        named: Mapping[str, str] = {},
        live: bool = False,
        needs: str = "",
    ) -> None:
        """A row in which the field that it `needs` is missing gives no reading, and is no mistake."""
        self._needs = needs
        self._source, self._mapping, self._live = pack.sources[source], mapping, live
        self._constants = {**mapping.constants, **named}
        self._columns = {name: column for name, column in mapping.columns.items() if column}
        self._columns |= dict.fromkeys(mapping.parameters, mapping.value)
        self._numbers = {name for name, field in self._source.fields.items() if field.type == "number"}
        self._clock, self._mark = TimeReader(mapping), mapping.decimal
        self._text_length = pack.limits.text_length
        first, last = pack.window.years
        self._years = [int(datetime(year, 1, 1, tzinfo=UTC).timestamp() * 1e6) for year in (first, last + 1)]
        needed = [
            *mapping.time_columns,
            *filter(None, [mapping.parameter, mapping.valid_from]),
            *mapping.valid,
        ]
        needed += [column for name, column in self._columns.items() if name not in mapping.optional]
        validity = filter(None, [mapping.valid_until, mapping.withdrawn])
        self.columns = list(dict.fromkeys([*needed, *self._columns.values(), *validity]))
        if not live:
            # In a file, a misspelt end must not make every row hold for good.
            needed += [
                column
                for name in VALIDITY[1:]
                if name not in mapping.optional and (column := getattr(mapping, name))
            ]
        self.optional = set(self.columns) - set(needed)

    def map(self, rows: Rows, until: float | None = None) -> Mapped:
        """`until` is in epoch seconds. Rows from then on, and those of other parameters, are passed over."""
        indexes = pl.int_range(len(rows.places), eager=True)
        whole = ~indexes.is_in(list(rows.faults))
        wanted = whole.clone()
        if self._mapping.parameter:
            wanted &= _is_any(rows.cells[self._mapping.parameter], tuple(self._mapping.parameters.values()))
        candidates = wanted.sum()
        for column, values in self._mapping.valid.items():
            wanted &= _is_any(rows.cells[column], values)
        flagged = int(candidates) - int(wanted.sum())

        refused = dict(rows.faults)
        indexes = indexes.filter(wanted)
        columns = self._mapping.time_columns
        times = self._times(
            {c: rows.cells[c].filter(wanted) for c in columns},
            indexes,
            refused,
            self._years,
            self._mapping.time_ends,
        )
        keep = (times.is_not_null() if until is None else times < until * 1e6).fill_null(False)
        indexes = indexes.filter(keep)
        cells = {column: _tidy(values.gather(indexes)) for column, values in rows.cells.items()}
        readings = pl.DataFrame({"time": times.filter(keep), **self._fields(cells, rows, indexes, refused)})
        if self._source.known_ahead:
            readings = readings.with_columns(**self._validity(cells, indexes, refused))
        sound = ~indexes.is_in(list(refused))
        if self._needs:
            sound &= readings[self._needs].is_not_null()
        return Mapped(readings.filter(sound), indexes.filter(sound), dict(sorted(refused.items())), flagged)

    def _validity(
        self, cells: dict[str, pl.Series], indexes: pl.Series, refused: dict[int, str]
    ) -> dict[str, pl.Series]:
        mapping = self._mapping
        start = self._times({mapping.valid_from: cells[mapping.valid_from]}, indexes, refused, _ANY_YEAR)
        validity = {"valid_from": iso_times(start)}
        if mapping.valid_until:
            ends = cells[mapping.valid_until]
            given = ~as_texts(ends).fill_null("").str.to_lowercase().is_in(
                [*BLANKS, *(str(m).lower() for m in mapping.missing)]
            )
            end = self._times(
                {mapping.valid_until: ends.filter(given)}, indexes.filter(given), refused, _ANY_YEAR
            )
            validity["valid_until"] = pl.repeat(None, len(ends), dtype=pl.String, eager=True).scatter(
                given.arg_true(), iso_times(end)
            )
        if mapping.withdrawn:
            flags = cells[mapping.withdrawn]
            validity["withdrawn"] = _is_any(flags, ("true", "yes", "y", 1))
            for index in indexes.filter(
                ~validity["withdrawn"] & ~_is_any(flags, ("", "false", "no", "n", 0))
            ):
                refused[index] = f"{mapping.withdrawn}: write true, yes or 1; or false, no, 0 or nothing"
        return validity

    def _times(
        self,
        cells: dict[str, pl.Series],
        indexes: pl.Series,
        refused: dict[int, str],
        years: Sequence[int],
        period_s: int = 0,
    ) -> pl.Series:
        """`years` bound what is plausible. `period_s` is the length of a period that each time ends."""
        parts = list(cells.values())
        column = _tidy(parts[0]) if len(parts) == 1 else joined_time(parts)
        scale = MICROSECONDS.get(self._mapping.time_format)
        reasons: dict[str, str] = {}
        if isinstance(column.dtype, pl.Datetime) and column.dtype.time_zone:
            times = column.dt.epoch("us")
        else:
            column = column if scale and column.dtype.is_numeric() else as_texts(column)
            digits = column.str.replace(",", ".", literal=True) if column.dtype == pl.String else column
            epochs = digits.cast(pl.Float64, strict=False) * (scale or float("nan"))
            times = epochs.round().cast(pl.Int64, strict=False)
            if texts := as_texts(column.filter(times.is_null())).drop_nulls().unique().to_list():
                known = self._read_texts(texts, reasons)
                times = times.fill_null(
                    as_texts(column).replace_strict(known, default=None, return_dtype=pl.Int64)
                )
        times -= period_s * 1_000_000
        bad = ~times.is_between(years[0], years[1] - 1).fill_null(False)
        for index, text, time in zip(
            indexes.filter(bad), as_texts(column.filter(bad)), times.filter(bad), strict=True
        ):
            if text in reasons and not self._live:
                raise AmbiguousRowError(index, reasons[text])
            refused[index] = reasons.get(text) or self._bad_time(", ".join(cells), text, time)
        return times.set(bad, None)

    def _read_texts(self, texts: list[str], reasons: dict[str, str]) -> dict[str, int | None]:
        if not self._live:
            self._clock.learn_order(texts)
        known: dict[str, int | None] = dict.fromkeys(texts)
        for text in texts:
            try:
                known[text] = self._clock.microseconds(text)
            except UnstatedError as error:
                reasons[text] = str(error)
        return known

    def _bad_time(self, columns: str, text: str | None, time: int | None) -> str:
        if not text:
            return f"{columns}: the row has no time"
        if text.replace(".", "", 1).isdigit():
            return (
                f"{columns}: {text[:40]} is no time within window.years; if it is one, set time_format to "
                '"epoch_ms", "epoch_us", "epoch_ns", "spreadsheet" or a pattern like "%Y%m%d"'
            )
        fault = "is outside window.years" if time is not None else "is not a time; if it is, set time_format"
        return f"{columns}: {text[:40]!r} {fault}"

    def _fields(
        self, cells: dict[str, pl.Series], rows: Rows, indexes: pl.Series, refused: dict[int, str]
    ) -> dict[str, pl.Series]:
        given = {name: cells[column] for name, column in self._columns.items()}
        given |= {name: pl.repeat(text, len(indexes), eager=True) for name, text in self._constants.items()}
        for name, parameter in self._mapping.parameters.items():
            given[name] = given[name].set(~_is_any(cells[self._mapping.parameter], (parameter,)), None)
        if self._mark is None and not self._live:
            self._learn_mark([given[name] for name in given if name in self._numbers], rows, indexes)
        fields = {}
        for name in (self._source.key, *self._source.fields):
            if name not in given:
                continue
            if name in self._numbers:
                fields[name], bad = self._number(name, given[name])
                for index, text in zip(indexes.filter(bad), as_texts(given[name].filter(bad)), strict=True):
                    advice = "set decimal" if "," in text else "if it stands for none, list it under missing"
                    refused[index] = (
                        f"{self._columns.get(name, name)}: {text[:40]!r} is not a number; {advice}"
                    )
            else:
                fields[name] = self._text(name, as_texts(given[name]))
            if name != self._source.key and (default := self._source.fields[name].default) is not None:
                fields[name] = fields[name].fill_null(default)
        return fields

    def _learn_mark(self, columns: list[pl.Series], rows: Rows, indexes: pl.Series) -> None:
        texts = [column for column in columns if column.dtype == pl.String]
        try:
            self._mark = decimal_mark(texts, rows.usual_mark)  # type: ignore[assignment]
        except UnstatedError as error:
            marked = pl.DataFrame(
                {str(n): t.str.contains("[.,]") for n, t in enumerate(texts)}
            ).max_horizontal()
            raise AmbiguousRowError(indexes.filter(marked)[0], str(error)) from None

    def _number(self, name: str, column: pl.Series) -> tuple[pl.Series, pl.Series]:
        """The values, and where a cell held something else."""
        codes = {text.lower(): value for text, value in self._mapping.codes.get(name, {}).items()}
        if column.dtype.is_numeric() and not codes:
            # By way of its text, a 32-bit 0.1 stays 0.1, and does not cross a threshold.
            numbers = (column.cast(pl.String) if column.dtype == pl.Float32 else column).cast(pl.Float64)
            blank = numbers.is_nan().fill_null(True)
        else:
            texts = as_texts(column)
            numbers = read_numbers(texts, self._mark if column.dtype == pl.String else None)
            lower = texts.str.to_lowercase()
            blanks = [*BLANKS, *(text.lower() for text in self._mapping.missing if isinstance(text, str))]
            blank = lower.is_in([text for text in blanks if text not in codes]).fill_null(True)
            if codes:
                numbers = lower.replace_strict(codes, default=numbers, return_dtype=pl.Float64)
        blank |= numbers.is_in(_as_numbers(self._mapping.missing)).fill_null(False)
        if unit := self._mapping.units.get(name):
            factor, offset = conversion(unit, self._source.fields[name].unit)
            # Rounding takes off the binary noise, which could carry a value over a threshold.
            numbers = (
                (numbers * factor + offset).round(9) if offset else (numbers * factor).round_sig_figs(12)
            )
        return numbers.set(blank, None), ~blank & ~numbers.is_finite().fill_null(False)

    def _text(self, name: str, texts: pl.Series) -> pl.Series:
        field = self._source.fields.get(name)
        spellings: dict[str, float | str] = {
            value.lower(): value for value in (field.values if field else ())
        }
        spellings |= {text.lower(): value for text, value in self._mapping.codes.get(name, {}).items()}
        if spellings:
            texts = texts.str.to_lowercase().replace_strict(spellings, default=texts, return_dtype=pl.String)
        blank = texts.is_in(["", *(text for text in self._mapping.missing if isinstance(text, str))])
        if not texts.str.len_bytes().equals(texts.str.len_chars()):
            texts = texts.str.normalize("NFC")
        # One character too many is enough for the worker to refuse it, and keeps messages small.
        return texts.set(blank.fill_null(False), None).str.head(self._text_length + 1)


def _tidy(column: pl.Series) -> pl.Series:
    return column.str.strip_chars() if column.dtype == pl.String else column


def as_texts(column: pl.Series) -> pl.Series:
    if column.dtype == pl.String:
        return column
    if column.dtype.is_float():
        return column.cast(pl.String).str.strip_suffix(".0")
    if column.dtype in (pl.Duration, pl.Binary):
        return pl.Series([as_text(value) for value in column], dtype=pl.String)
    return column.cast(pl.String).str.strip_chars()


def joined_time(parts: list[pl.Series]) -> pl.Series:
    """A date and a time of day, or the numbers of both, as one text."""
    texts = [as_texts(_tidy(part)).str.strip_suffix(".0") for part in parts]
    joined = texts[0]
    for separator, text in zip(" " if len(parts) == 2 else "-- ::", texts[1:], strict=False):
        joined = joined + separator + text
    return joined


def _as_numbers(values: tuple[str | float | bool, ...]) -> list[float]:
    texts = pl.Series([as_text(value) for value in values], dtype=pl.String)
    return texts.cast(pl.Float64, strict=False).drop_nulls().to_list()


def _is_any(column: pl.Series, values: tuple[str | float | bool, ...]) -> pl.Series:
    texts = as_texts(_tidy(column)).fill_null("").str.to_lowercase()
    same_number = texts.cast(pl.Float64, strict=False).is_in(_as_numbers(values)).fill_null(False)
    return same_number | texts.is_in([str(as_text(value)).lower() for value in values])
