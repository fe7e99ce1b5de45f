"""Reads files into input messages, through the pack's column mappings."""

import itertools
import logging
import tempfile
from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from operator import attrgetter
from pathlib import Path
from typing import IO

from streamapp.domains import Pack
from streamapp.errors import StreamappError
from streamapp.sources.batches import BATCH_READINGS, batches, encode, refusal
from streamapp.sources.files.finding import Input, find_inputs
from streamapp.sources.files.mapping import AmbiguousRowError
from streamapp.sources.files.rows import as_text
from streamapp.sources.files.sorting import Sorter
from streamapp.sources.messages import MAX_LEAD_S, Message, watermark
from streamapp.times import to_iso

log = logging.getLogger(__name__)


def read_messages(
    pack: Pack,
    data: Path,
    until: datetime | None = None,
    stream: str | None = None,
    now: float | None = None,
    since: int | None = None,
) -> Iterator[Message]:
    """Readings in time order, each window followed by a watermark for every source.

    `data` is a folder or one file. Everything is read within this call, so a file that cannot be used
    stops a run before it has begun. Rows that cannot be read come first, bound for the dead letters.
    Give `now` if live readings may follow these. Windows that begin before `since` are passed over.
    """
    messages = _messages(pack, data, until, stream or pack.name, now, since)
    return itertools.chain(list(itertools.islice(messages, 1)), messages)


def _messages(
    pack: Pack, data: Path, until: datetime | None, stream: str, now: float | None, since: int | None
) -> Iterator[Message]:
    size = int(pack.window.size)
    with tempfile.TemporaryFile() as blocks, tempfile.TemporaryFile() as refusals:
        sorter = Sorter(blocks, size)
        for one in find_inputs(pack, data):
            _read(pack, one, until, stream, sorter, refusals)
        if not sorter.counts:
            raise StreamappError(
                f"{data} holds no readings" + (f" before {until.isoformat()}" if until else "")
            )
        if now and not until:
            _refuse_stray_future(data, sorter.counts, size, now)
        refusals.seek(0)
        lines = (line.rstrip().split(b" ", 1) for line in refusals)
        for source, same in itertools.groupby(lines, lambda line: line[0].decode()):
            while rows := [row for _, row in itertools.islice(same, BATCH_READINGS)]:
                yield from batches(pack, source, stream, rows, [min(sorter.counts) * size] * len(rows))
        yield from _in_order(pack, stream, sorter, since)


def _refuse_stray_future(data: Path, counts: Counter[int], size: int, now: float) -> None:
    """A mistyped year would carry the last watermark with it. Data made for the future is let through."""
    future = {window * size: count for window, count in counts.items() if window * size > now + MAX_LEAD_S}
    if 0 < 2 * sum(future.values()) < counts.total():
        raise StreamappError(
            f"{data}: {sum(future.values()):,} of {counts.total():,} readings lie in the future, the first "
            f"in the window of {to_iso(min(future))}. They would make every live reading until then late; "
            "mend them, or say with --until how far to go"
        )


def _read(
    pack: Pack, one: Input, until: datetime | None, stream: str, sorter: Sorter, refusals: IO[bytes]
) -> None:
    mapper, pieces = one.open(pack)
    unit = "row" if one.path.suffix.lower() == ".parquet" else "line"
    total = refused = flagged = 0
    first_reason = ""
    for rows in pieces:
        try:
            mapped = mapper.map(rows, until.timestamp() if until else None)
        except AmbiguousRowError as error:
            raise StreamappError(
                f"{one.path}, {unit} {rows.places[error.index]}: {error} in [{one.key}]"
            ) from None
        for index, fault in mapped.refused.items():
            reason = f"{one.path.name}, {unit} {rows.places[index]}: {fault}"
            first_reason = first_reason or reason
            row = {column: (as_text(cells[index]) or "")[:200] for column, cells in rows.cells.items()}
            refusals.write(b"%b %b\n" % (one.source.encode(), refusal(reason, stream, row=row)))
        total += len(rows.places)
        refused += len(mapped.refused)
        flagged += mapped.flagged
        if refused == total:
            raise StreamappError(f"{pack.path}: {one.key} reads no row of {first_reason}")
        sorter.add(one.source, mapped.readings)
    if refused:
        log.warning(f"{refused:,} of {total:,} rows go to the dead letters. The first is {first_reason}")
    if flagged:
        log.warning(f"{one.path.name}: {flagged:,} of {total:,} rows are left out by {one.key}.valid")


def _in_order(pack: Pack, stream: str, sorter: Sorter, since: int | None) -> Iterator[Message]:
    size, total, done = int(pack.window.size), sorter.counts.total(), 0
    for windows, frames in sorter.spans():
        encoded = {source: encode(frame, pack, stream) for source, frame in frames.items()}
        times = {source: frame["time"].to_numpy() / 1e6 for source, frame in frames.items()}
        for window in windows:
            done += sorter.counts[window]
            if since is not None and window * size < since:
                continue
            messages: list[Message] = []
            for source, readings in encoded.items():
                part = slice(*times[source].searchsorted([window * size, (window + 1) * size]))
                messages += batches(pack, source, stream, readings[part], times[source][part], done / total)
            yield from sorted(messages, key=attrgetter("time"))
            for source in pack.sources:
                yield watermark(source, stream, (window + 1) * size, done / total)
