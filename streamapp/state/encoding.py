"""Stored state: nested plain values and numpy arrays, as bytes that are safe to read from a topic."""

import io
import math
import sys
from collections.abc import Iterator
from functools import partial
from typing import Annotated, Any, TypeAlias

import msgspec
import numpy as np
from numpy.typing import NDArray

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

State: TypeAlias = dict[str, Any]

COMPRESSED_FROM = 4_000_000
"""Bytes of arrays. A smaller state is not worth the time."""
_ARRAY, _ARRAY_TO_FOLLOW = 1, 2
_ZSTANDARD = b"\x28\xb5\x2f\xfd"
"""How its frames begin, and no MessagePack map does."""
_LENGTH_BYTES = 8
_NumberType: TypeAlias = Annotated[str, msgspec.Meta(pattern=r"^[<>|](b1|[iu][1248]|f[248])$")]


def encode_state(state: State) -> bytes:
    """MessagePack, with each array in NumPy's own format. Tuples, sets and structs come back plain.

    A large state is one Zstandard frame: the MessagePack's length, the MessagePack with only the type and
    shape of each array, and then the arrays. Each gives the first byte of all its numbers, then the second,
    and so on, since those are far more alike than the bytes of one number.
    """
    encoded = io.BytesIO()
    encoded.writelines(encoded_pieces(state))
    return encoded.getvalue()


def encoded_pieces(state: State) -> Iterator[bytes]:
    """The same bytes, for a file that need not wait for all of them."""
    arrays: list[NDArray[Any]] = []
    outline = msgspec.msgpack.encode(state, enc_hook=partial(_encode, arrays))
    if sum(array.nbytes for array in arrays) < COMPRESSED_FROM:
        yield msgspec.msgpack.encode(state, enc_hook=partial(_encode, None)) if arrays else outline
        return
    compressor = zstd.ZstdCompressor(level=1)
    yield compressor.compress(len(outline).to_bytes(_LENGTH_BYTES) + outline)
    for array in arrays:
        numbers = np.ascontiguousarray(array).reshape(-1, 1).view(np.uint8)
        yield from (compressor.compress(plane.copy().data) for plane in numbers.T)
    yield compressor.flush()


def decode_state(data: bytes) -> State:
    """Raises ValueError or EOFError if it is damaged.

    >>> decode_state(encode_state({"weights": np.arange(3), "seen": (1, 2)}))
    {'weights': array([0, 1, 2]), 'seen': [1, 2]}
    """
    if not data.startswith(_ZSTANDARD):
        return msgspec.msgpack.decode(data, type=State, ext_hook=partial(_decode, io.BytesIO()))
    try:
        with zstd.ZstdFile(io.BytesIO(data)) as rest:
            outline = _read(rest, int.from_bytes(rest.read(_LENGTH_BYTES)))
            return msgspec.msgpack.decode(outline, type=State, ext_hook=partial(_decode, rest))
    except zstd.ZstdError as error:
        raise ValueError(error) from None


def _encode(to_follow: list[NDArray[Any]] | None, value: object) -> object:
    if isinstance(value, np.generic):
        return value.item()
    if not isinstance(value, np.ndarray) or value.dtype.kind not in "biuf":
        raise NotImplementedError(f"state cannot hold a {type(value).__name__} of this kind")
    if to_follow is not None:
        to_follow.append(value)
        return msgspec.msgpack.Ext(_ARRAY_TO_FOLLOW, msgspec.msgpack.encode([value.dtype.str, value.shape]))
    buffer = io.BytesIO()
    np.save(buffer, value, allow_pickle=False)
    return msgspec.msgpack.Ext(_ARRAY, buffer.getvalue())


def _decode(rest: io.BufferedIOBase, code: int, data: memoryview) -> object:
    if code == _ARRAY:
        return np.load(io.BytesIO(data), allow_pickle=False)
    if code != _ARRAY_TO_FOLLOW:
        raise ValueError(f"unknown extension type {code}")
    kind, shape = msgspec.msgpack.decode(data, type=tuple[_NumberType, list[int]])
    dtype, count = np.dtype(kind), math.prod(shape)
    planes = [np.frombuffer(_read(rest, count), np.uint8) for _ in range(dtype.itemsize)]
    return np.stack(planes, axis=1).view(dtype).reshape(shape)


def _read(source: io.BufferedIOBase, count: int) -> bytes:
    if not 0 <= count < 1 << 32 or len(data := source.read(count)) != count:
        raise EOFError("the state ends too soon")
    return data
