"""Reads a folder of files into input messages, through the pack's column mappings."""

from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

import polars as pl

from streamapp.domains import Pack
from streamapp.domains.files import Files
from streamapp.domains.sources import Source
from streamapp.errors import StreamappError
from streamapp.sources.messages import Message, watermark

BATCH_READINGS = 2_000


def read_messages(
    pack: Pack, data: Path, until: datetime | None = None, stream: str | None = None
) -> Iterator[Message]:
    """Readings in time order, each window followed by a watermark for every source."""
    stream, size = stream or pack.name, int(pack.window.size)
    tables = {
        name: _read(pack, source, source.files, data, until)
        for name, source in pack.sources.items()
        if source.files and any(data.glob(source.files.pattern))
    }
    if not tables:
        raise StreamappError(f"{data} holds no file that the pack reads")
    windows = {
        name: table.with_columns(_start=pl.col("_seconds") // size * size).partition_by(
            "_start", as_dict=True
        )
        for name, table in tables.items()
    }
    starts = sorted({start for parts in windows.values() for (start,) in parts})
    for number, start in enumerate(starts, 1):
        for name, parts in windows.items():
            for batch in parts[start,].iter_slices(BATCH_READINGS) if (start,) in parts else ():
                rows = batch.drop("_seconds", "_start")
                rows = rows if stream == pack.name else rows.with_columns(stream=pl.lit(stream))
                yield Message(
                    name,
                    stream,
                    rows.write_json().encode(),
                    batch["_seconds"][-1],
                    len(rows),
                    number / len(starts),
                )
        for name in pack.sources:
            yield watermark(name, stream, start + size, number / len(starts))


def _read(pack: Pack, source: Source, files: Files, data: Path, until: datetime | None) -> pl.DataFrame:
    paths = sorted(data.glob(files.pattern))
    if paths[0].suffix == ".parquet":
        table = pl.scan_parquet(paths)
    else:
        table = pl.scan_csv(paths, null_values=list(files.missing), infer_schema=False)
    seconds = pl.col(files.time[0]).cast(pl.Int64)
    if len(files.time) > 1:
        year, month, day, hour = (pl.col(name).cast(pl.Int64) for name in files.time)
        seconds = pl.datetime(year, month, day, hour).dt.replace_time_zone(pack.timezone).dt.epoch("s")
    columns = {}
    for name, column in files.columns.items():
        is_text = name == source.key or source.fields[name].type == "text"
        value = pl.col(column).replace_strict(files.codes[name]) if name in files.codes else pl.col(column)
        columns[name] = value.cast(pl.String if is_text else pl.Float64)
    table = table.select(_seconds=seconds, **columns)
    if until:
        table = table.filter(pl.col("_seconds") < until.timestamp())
    time = pl.from_epoch("_seconds").dt.strftime("%Y-%m-%dT%H:%M:%SZ")
    return table.sort("_seconds", maintain_order=True).with_columns(time=time).collect()
