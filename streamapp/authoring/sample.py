"""Looks at the start of a table, and works out what a pack for it should say."""

import glob
import re
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from streamapp.authoring.scaffold import Outline
from streamapp.domains.mappings import RowMapping
from streamapp.domains.references import unknown
from streamapp.errors import StreamappError
from streamapp.sources.files.mapping import as_texts, joined_time
from streamapp.sources.files.numbers import BLANKS, decimal_mark, read_numbers
from streamapp.sources.files.rows import loose, matching
from streamapp.sources.files.tables import COMPRESSIONS, TableFile
from streamapp.sources.files.timestamps import MICROSECONDS, TimeReader, UnstatedError
from streamapp.times import Duration

MAX_FIELDS = 24

_PARTS = ("year", "month", "day", "hour", "minute", "second")
_TIME_NAME = re.compile("time|date|epoch|zeit|datum|^ts$|^t$|at$")
_KEY_NAME = re.compile("id$|name$|station|sensor|device|machine|site|location|route|meter$|asset")
_WINDOWS = (1, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1200, 1800, 3600, 7200, 10_800, 21_600, 43_200, 86_400)
_PLAUSIBLE_US = (631e12, 3786e12)  # 1990 to 2089: narrow enough to tell the epoch units apart.


@dataclass(frozen=True)
class Hints:
    """What the user has said. The rest is worked out, or asked for."""

    time: str | None = None
    key: str | None = None
    target: str | None = None
    window: Duration | None = None
    timezone: str | None = None
    day_first: bool | None = None
    decimal: str | None = None


def outline(path: Path, hints: Hints) -> Outline:
    names = list(dict.fromkeys(TableFile(path).names()))
    with closing(TableFile(path, decimal=hints.decimal).rows(names)) as pieces:
        rows = next(pieces, None) if names or TableFile(path).kind == "json" else None
    if rows is None:
        raise StreamappError(f"{path} has no rows below a header")
    whole = ~pl.int_range(len(rows.places), eager=True).is_in(list(rows.faults))
    cells = {name: as_texts(values).str.strip_chars().filter(whole) for name, values in rows.cells.items()}
    time_columns, settings, times = _find_time(path, cells, hints)
    cells = {
        name: values.filter(times.is_not_null()) for name, values in cells.items() if name not in time_columns
    }
    try:
        mark = hints.decimal or decimal_mark(list(cells.values()), rows.usual_mark)
    except UnstatedError as error:
        raise StreamappError(f"{path}: {str(error).partition(';')[0]}; give --decimal") from None
    numbers = {name: found for name, texts in cells.items() if (found := _numbers(texts, mark)) is not None}
    key = _column(path, "--key", hints.key, list(cells)) if hints.key else _find_key(cells, numbers)
    measured = [name for name, values in numbers.items() if name != key and not _counts_rows(values)]
    if not measured:
        raise StreamappError(f"{path} has no column of numbers to forecast")
    varied = [name for name in measured if numbers[name].n_unique() > 3]
    target = _column(path, "--target", hints.target, measured) if hints.target else (varied or measured)[0]
    others = [name for name in measured if name != target][: MAX_FIELDS - 1]

    table = pl.DataFrame(
        {"time": times.drop_nulls(), **{str(measured.index(n)): numbers[n] for n in measured}}
    )
    table = table.with_columns(key=cells[key] if key else pl.lit(""))
    window = hints.window or _find_window(table)
    means = table.group_by("key", pl.col("time") // (window * 1_000_000)).mean().sort("time")
    values = {name: means[str(measured.index(name))].drop_nulls() for name in measured}
    steps = means.select(pl.col(str(measured.index(target))).diff().abs().over("key")).to_series()

    name = path.with_suffix("") if path.suffix.lower() in COMPRESSIONS else path
    files = {
        "pattern": "*" + glob.escape(name.suffix.lower()),
        **settings,
        **({"decimal": mark} if hints.decimal else {}),
    }
    return Outline(
        files=files,
        key=key,
        target=target,
        bounds=_bounds(path, target, values[target]),
        surge=_rounded(3 * (steps.quantile(0.9) or 0)),
        high={name: _rounded(values[name].quantile(0.9) or 0) for name in others},
        unused=[name for name in cells if name not in (key, target, *others)],
        window=window,
    )


def _column(path: Path, option: str, name: str, choices: list[str]) -> str:
    if places := matching(name, choices):
        return choices[places[0]]
    what = "column of numbers" if option == "--target" else "column"
    raise StreamappError(f"{path}: {unknown(option, what, name, choices)}")


def _time_candidates(path: Path, names: list[str], hints: Hints) -> Iterator[list[str]]:
    if hints.time:
        given = [hints.time] if matching(hints.time, names) else hints.time.split(",")[: len(_PARTS)]
        yield [_column(path, "--time", name, names) for name in given]
        return
    by_name = {loose(name): name for name in names}
    for parts in (*(_PARTS[:count] for count in (6, 5, 4, 3)), ("date", "time"), ("date", "hour")):
        if all(part in by_name for part in parts):
            yield [by_name[part] for part in parts]
    yield from ([name] for name in sorted(names, key=lambda name: not _TIME_NAME.search(loose(name))))


def _find_time(
    path: Path, cells: dict[str, pl.Series], hints: Hints
) -> tuple[list[str], dict[str, object], pl.Series]:
    """The columns, the settings that read them, and each row's time in microseconds."""
    for columns in _time_candidates(path, list(cells), hints):
        texts = joined_time([cells[name] for name in columns])
        settings: dict[str, object] = {"time": columns if len(columns) > 1 else columns[0]}
        if hints.timezone:
            settings["timezone"] = hints.timezone
        if hints.time or _TIME_NAME.search(loose(columns[0])):
            for time_format in ("epoch_s", "epoch_ms", "epoch_us", "epoch_ns"):
                epochs = texts.cast(pl.Float64, strict=False) * MICROSECONDS[time_format]
                if 2 * epochs.is_between(*_PLAUSIBLE_US).sum() > len(texts):
                    return (
                        columns,
                        settings | {"time_format": time_format},
                        epochs.cast(pl.Int64, strict=False),
                    )
        distinct = texts.drop_nulls().unique(maintain_order=True).to_list()
        try:
            mapping = RowMapping(
                time="", timezone=hints.timezone, day_first=hints.day_first, daylight_saving="earlier"
            )
            reader = TimeReader(mapping)
            reader.learn_order(distinct)
            known = {text: reader.microseconds(text) for text in distinct}
        except ValueError as error:
            raise StreamappError(f"--timezone: {error}") from None
        except UnstatedError as error:
            option = (
                "--day-first or --month-first" if "day_first" in str(error) else "--timezone, such as UTC"
            )
            raise StreamappError(f"{path}: {str(error).rpartition('; ')[0]}; give {option}") from None
        times = texts.replace_strict(known, default=None, return_dtype=pl.Int64)
        if 2 * times.count() > len(times):
            return (
                columns,
                settings | ({} if reader.day_first is None else {"day_first": reader.day_first}),
                times,
            )
    raise StreamappError(
        f"{path}: no column reads as times; name it with --time, and spell it like 2025-03-14 08:00"
    )


def _numbers(texts: pl.Series, mark: str | None) -> pl.Series | None:
    numbers = read_numbers(texts, mark)
    numbers = numbers.set(~numbers.is_finite().fill_null(False), None)
    filled = (~texts.str.to_lowercase().is_in(BLANKS)).sum()
    return numbers if numbers.count() and numbers.count() >= 0.8 * int(filled) else None


def _counts_rows(values: pl.Series) -> bool:
    return len(values) > 3 and bool((values.diff().drop_nulls() == 1).all())


def _find_key(cells: dict[str, pl.Series], numbers: dict[str, pl.Series]) -> str | None:
    repeating = [
        name for name, texts in cells.items() if texts.n_unique() < len(texts) and (texts != "").any()
    ]
    named = [name for name in repeating if _KEY_NAME.search(loose(name))]
    named = [name for name in named if name not in numbers or (numbers[name] % 1 == 0).all()]
    return next(iter(named or [name for name in repeating if name not in numbers]), None)


def _find_window(table: pl.DataFrame) -> Duration:
    """The first round length that holds a reading of each thing, as a rule."""
    steps = table.sort("time").select(pl.col("time").diff().over("key")).to_series()
    usual = (steps.filter(steps > 0).quantile(0.5) or 60e6) / 1e6
    return Duration(next((size for size in _WINDOWS if size >= 0.9 * usual), round(usual / 86_400) * 86_400))


def _bounds(path: Path, target: str, values: pl.Series) -> tuple[float, float]:
    for candidates, shares in ((values, (0.6, 0.9)), (values.unique(), (1 / 3, 2 / 3))):
        for digits in (3, 6, 12):
            low, high = (_rounded(candidates.quantile(share, "lower") or 0, digits) for share in shares)
            if low < high and (values > high).any() and (values <= low).any():
                return low, high
    raise StreamappError(
        f"{path}: {target} varies too little for three levels; give --target or a longer sample"
    )


def _rounded(value: float, digits: int = 3) -> float:
    return float(f"{value:.{digits}g}")
