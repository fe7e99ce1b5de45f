"""The file that `backtest --save-state` writes and `worker --initial-state` reads."""

import zlib
from pathlib import Path
from typing import NamedTuple

import msgspec

from streamapp.errors import StreamappError
from streamapp.state.encoding import State, decode_state, encode_state

MAGIC = b"streamapp state "
FORMAT = 1


class SavedState(NamedTuple):
    fingerprint: str
    """Of the domain that it was learned with."""
    ingest: State
    pipelines: dict[str, State]
    pending: list[bytes]
    """Snapshots, as JSON, that a plug-in model has yet to learn again after it is restored."""


def write_saved_state(path: Path, saved: SavedState) -> None:
    unfinished = path.with_name(path.name + ".part")
    unfinished.write_bytes(b"%s%d\n%s" % (MAGIC, FORMAT, zlib.compress(encode_state(saved._asdict()), 1)))
    unfinished.replace(path)


def read_saved_state(path: Path) -> SavedState:
    header, _, body = path.read_bytes().partition(b"\n")
    if not header.startswith(MAGIC):
        raise StreamappError(f"{path} was not written by `streamapp backtest --save-state`")
    if header != b"%s%d" % (MAGIC, FORMAT):
        raise StreamappError(f"{path} is in a newer format than {FORMAT}; upgrade streamapp")
    try:
        return SavedState(**decode_state(zlib.decompress(body)))
    except (zlib.error, msgspec.DecodeError, TypeError, ValueError) as error:
        raise StreamappError(f"{path} is damaged ({error}); save it again") from None
