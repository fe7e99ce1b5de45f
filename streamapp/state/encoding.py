"""Stored state: nested plain values and numpy arrays, as bytes that are safe to read from a topic."""

import io
from typing import Any, TypeAlias

import msgspec
import numpy as np

State: TypeAlias = dict[str, Any]

_ARRAY = 1


def encode_state(state: State) -> bytes:
    """MessagePack, with each array in NumPy's own format. Tuples, sets and structs come back plain."""
    return msgspec.msgpack.encode(state, enc_hook=_encode_array)


def decode_state(data: bytes) -> State:
    """
    >>> decode_state(encode_state({"weights": np.arange(3), "seen": (1, 2)}))
    {'weights': array([0, 1, 2]), 'seen': [1, 2]}
    """
    return msgspec.msgpack.decode(data, type=State, ext_hook=_decode_array)


def _encode_array(value: object) -> object:
    if isinstance(value, np.generic):
        return value.item()
    if not isinstance(value, np.ndarray):
        raise NotImplementedError(f"state cannot hold a {type(value).__name__}")
    buffer = io.BytesIO()
    np.save(buffer, value, allow_pickle=False)
    return msgspec.msgpack.Ext(_ARRAY, buffer.getvalue())


def _decode_array(code: int, data: memoryview) -> object:
    if code != _ARRAY:
        raise ValueError(f"unknown extension type {code}")
    return np.load(io.BytesIO(data), allow_pickle=False)
