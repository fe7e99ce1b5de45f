"""Files with one column for each entity, read as if they had one row for each value."""

from collections.abc import Iterator, Sequence

import polars as pl
from msgspec.structs import replace

from streamapp.domains import Pack
from streamapp.domains.mappings import Files
from streamapp.sources.files.mapping import Mapper, as_texts
from streamapp.sources.files.rows import Rows, loose
from streamapp.sources.files.tables import ColumnError, TableFile

_ENTITY, _VALUE = "the header", "the entity's column"
_PIECE_CELLS = 200_000


def open_wide(
    pack: Pack, source: str, layout: Files, table: TableFile, named: dict[str, str]
) -> tuple[Mapper, Iterator[Rows]]:
    columns = {**layout.columns, pack.sources[source].key: _ENTITY, layout.column_per_entity: _VALUE}
    mapper = Mapper(pack, source, replace(layout, columns=columns), named, needs=layout.column_per_entity)
    common = [column for column in mapper.columns if column not in (_ENTITY, _VALUE)]
    others = set(map(loose, [*common, *layout.skip_columns]))
    entities = [name for name in table.names(common) if loose(name) not in others]
    if not 0 < len(entities) <= pack.limits.entities:
        raise ColumnError(
            f"{table.setting}: {table.path} has {len(entities):,} columns of entities; "
            f"it needs from 1 to limits.entities, {pack.limits.entities:,}"
        )
    pieces = table.rows([*common, *entities], mapper.optional)
    return mapper, (long for rows in pieces for long in _unpivot(rows, common, entities))


def _unpivot(rows: Rows, common: Sequence[str], entities: Sequence[str]) -> Iterator[Rows]:
    """A row that could not be split into cells stays one row, so that it is refused once."""
    count, step = len(rows.places), max(_PIECE_CELLS // len(rows.places), 1)
    for first in range(0, len(entities), step):
        names = entities[first : first + step]
        long = pl.DataFrame(
            {
                "row": pl.concat([pl.int_range(count, eager=True)] * len(names)),
                "entity": pl.concat([pl.repeat(name, count, eager=True) for name in names]),
                "value": pl.concat([as_texts(rows.cells[name]) for name in names]),
            }
        ).filter(~pl.col("row").is_in(list(rows.faults)) | (pl.col("entity") == entities[0]))
        cells = {column: rows.cells[column].gather(long["row"]) for column in common}
        cells |= {_ENTITY: long["entity"], _VALUE: long["value"]}
        yield Rows(cells, rows.places.gather(long["row"]), {} if first else rows.faults, rows.usual_mark)
