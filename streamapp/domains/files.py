"""The [sources.NAME.files] table of a pack: how files map to readings."""

from msgspec import Struct


class Files(Struct, frozen=True, kw_only=True):
    pattern: str
    """A glob, relative to the data folder."""
    time: tuple[str, ...]
    """One column of epoch seconds, or the year, month, day and hour in the pack's time zone."""
    columns: dict[str, str]
    """The column for the key and for each field."""
    missing: tuple[str, ...] = ()
    codes: dict[str, dict[str, float]] = {}
    """For a field, the number that each text stands for."""
