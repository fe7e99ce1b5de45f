import random

import msgspec
import pytest

from streamapp.errors import StreamappError
from streamapp.kafka.checkpoints.manifest import (
    Blob,
    DamagedError,
    Manifest,
    decode_manifest,
    encode_manifest,
)

MANIFEST = Manifest(
    fingerprint="f",
    partitions=1,
    offsets={"dublin.bus": 7},
    ingest=Blob("ingest", 0, 0, "00"),
    log_offset=3,
    streams={},
)


def test_any_changed_byte_is_noticed():
    data, rng = encode_manifest(MANIFEST), random.Random(0)
    assert decode_manifest(data) == MANIFEST
    for place in range(len(data)):
        changed = bytearray(data)
        changed[place] ^= rng.randint(1, 255)
        with pytest.raises(DamagedError):
            decode_manifest(bytes(changed))


def test_a_tombstone_is_damage_and_not_a_fresh_start():
    with pytest.raises(DamagedError):
        decode_manifest(None)


def test_a_newer_format_is_refused():
    with pytest.raises(StreamappError, match="format 99"):
        decode_manifest(encode_manifest(msgspec.structs.replace(MANIFEST, version=99)))
