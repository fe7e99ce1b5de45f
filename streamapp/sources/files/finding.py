"""Finds which of a pack's layouts reads which file."""

import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from streamapp.domains import Pack
from streamapp.domains.mapping_references import mapping_mistakes
from streamapp.domains.mappings import Files
from streamapp.errors import StreamappError
from streamapp.sources.files.mapping import Mapper
from streamapp.sources.files.rows import Rows
from streamapp.sources.files.tables import COMPRESSIONS, ColumnError, TableFile
from streamapp.sources.files.wide import open_wide

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Input:
    """One file, as one layout of one source reads it."""

    source: str
    key: str
    layout: Files
    path: Path

    def open(self, pack: Pack) -> tuple[Mapper, Iterator[Rows]]:
        layout, named = self.layout, {}
        for field, expression in layout.from_name.items():
            if not (found := re.search(expression, self.path.name, re.IGNORECASE)):
                raise ColumnError(f"{self.path}: {self.key}.from_name.{field} matches nothing in this name")
            named[field] = found[1 if found.re.groups else 0] or ""
        table = TableFile(
            self.path, layout.encoding, layout.header, layout.decimal, f"{pack.path}: {self.key}"
        )
        if layout.column_per_entity:
            return open_wide(pack, self.source, layout, table, named)
        mapper = Mapper(pack, self.source, layout, named)
        return mapper, table.rows(mapper.columns, mapper.optional)


def find_inputs(pack: Pack, data: Path) -> list[Input]:
    """In a folder, the files that the patterns match. A single file may have any name."""
    layouts = [
        Input(name, key, layout, data)
        for name, source in pack.sources.items()
        for key, layout in (source.files.layouts(f"sources.{name}.files") if source.files else {}).items()
    ]
    if not layouts:
        raise StreamappError(
            f"{pack.path}: no source says how to read files; add a [sources.NAME.files] table"
        )
    mistakes = [
        found for one in layouts for found in mapping_mistakes(one.key, one.layout, pack.sources[one.source])
    ]
    if mistakes:
        raise StreamappError("\n".join(f"{pack.path}: {mistake}" for mistake in mistakes))
    if not data.is_dir():
        return _fitting(pack, layouts, data)
    inputs = {
        (one.source, path): Input(one.source, one.key, one.layout, path)
        for one in layouts
        for path in _matches(data, one.layout.pattern)
    }
    if not inputs:
        patterns = ", ".join(dict.fromkeys(one.layout.pattern for one in layouts))
        raise StreamappError(f"{data} holds no file that the pack reads: it looks for {patterns}")
    return list(inputs.values())


def _spellings(pattern: str) -> list[str]:
    def either_case(part: re.Match[str]) -> str:
        return part[0] if len(part[0]) > 1 else f"[{part[0].lower()}{part[0].upper()}]"

    return [re.sub(r"\[[^]]+\]|[A-Za-z]", either_case, pattern + suffix) for suffix in ("", *COMPRESSIONS)]


def _matches(folder: Path, pattern: str) -> list[Path]:
    """Of a file and its compressed copy, only the first."""
    found: dict[Path, Path] = {}
    for spelling in _spellings(pattern):
        for path in sorted(folder.glob(spelling)):
            if path.is_file() and not path.name.startswith("."):
                found.setdefault(path.with_suffix("") if path.suffix.lower() in COMPRESSIONS else path, path)
    return sorted(found.values())


def _fitting(pack: Pack, layouts: list[Input], path: Path) -> list[Input]:
    """For each source, the first layout whose columns the file has. A matching pattern narrows the choice."""
    named = [one for one in layouts if any(map(path.absolute().match, _spellings(one.layout.pattern)))]
    fitting: dict[str, Input] = {}
    errors: dict[str, ColumnError] = {}
    for one in named or [one for one in layouts if not one.layout.header] or layouts:
        try:
            next(one.open(pack)[1], None)
            fitting.setdefault(one.source, one)
        except ColumnError as error:
            errors.setdefault(one.source, error)
    if not fitting:
        raise next(iter(errors.values()))
    for source in sorted(errors.keys() - fitting.keys() - pack.known_ahead.keys()):
        log.warning(f"{path.name} is read for {', '.join(fitting)}, but not for {source}: {errors[source]}")
    return list(fitting.values())
