import msgspec
import numpy as np
import pytest

from streamapp.state import decode_state, encode_state
from streamapp.state.encoding import COMPRESSED_FROM


def large_state():
    random = np.random.default_rng(0)
    return {
        "samples": (random.integers(-64, 64, (COMPRESSED_FROM // 400, 100)) / 16).astype(np.float32),
        "odd": [
            np.array([np.nan, -0.0, np.inf, 5e-324]),
            np.zeros((0, 3), np.int16),
            np.array(7.0),
            random.random((4, 6)).T[::2],
            np.broadcast_to(np.float16(0.1), (2, 3)),
            random.random(9) < 0.5,
        ],
        "plain": {"name": "a", "count": np.int64(3)},
    }


def test_a_large_state_is_compressed_and_comes_back_bit_for_bit():
    state = large_state()
    back = decode_state(data := encode_state(state))
    assert len(data) < state["samples"].nbytes / 3
    assert back["plain"] == {"name": "a", "count": 3}
    for old, new in zip([state["samples"], *state["odd"]], [back["samples"], *back["odd"]], strict=True):
        assert (new.dtype, new.shape, new.tobytes()) == (old.dtype, old.shape, old.tobytes())
        assert new.flags.writeable


@pytest.mark.parametrize("length", [5, 40, 200_000])
def test_a_large_state_that_is_cut_short_is_refused(length):
    with pytest.raises((ValueError, EOFError)):
        decode_state(encode_state(large_state())[:length])


@pytest.mark.parametrize("outline", [["|O8", [1]], ["<f8", [10**12]], ["<f8", [-1]]])
def test_an_array_that_cannot_be_there_is_refused(outline):
    array = msgspec.msgpack.Ext(2, msgspec.msgpack.encode(outline))
    with pytest.raises((ValueError, EOFError)):
        decode_state(msgspec.msgpack.encode({"array": array}))
