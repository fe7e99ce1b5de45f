"""Savepoint files, through the commands that read them."""

import json
import random
import zlib
from contextlib import suppress

import pytest
from typer.testing import CliRunner

from streamapp import Domain, LocalPipeline, StreamappError
from streamapp.cli.main import build_app
from streamapp.pipeline.resuming import Savepoint
from streamapp.state import encode_state
from streamapp.state.files import write_saved_state
from streamapp.times import to_iso
from streamapp.version import VERSION
from tests.learning.plant import START, plant

FILES = 'files = { pattern = "*.csv", time = "time", columns = { machine = "machine", heat = "heat" } }\n'
ROWS = [
    (to_iso(START + 300 * step), f"m{n}", 40 + (step * (n + 1)) % 30) for step in range(60) for n in range(3)
]


def command(*arguments):
    return CliRunner().invoke(build_app(), list(map(str, arguments)), catch_exceptions=False).output


@pytest.fixture
def pack(tmp_path):
    plant(tmp_path / "pack")
    with (tmp_path / "pack/pack.toml").open("a") as file:
        file.write(FILES)
    return tmp_path / "pack"


def backtest(pack, rows, *options):
    data, out = pack.parent / "rows.csv", pack.parent / "out"
    data.write_text("time,machine,heat\n" + "".join(",".join(map(str, row)) + "\n" for row in rows))
    command("backtest", "--domain", pack, "--data", data, "--out", out, *options)
    return [(out / f"{name}.jsonl").read_text() for name in ("snapshots", "predictions", "dead-letter")]


def test_a_backtest_goes_on_from_a_state_and_passes_over_earlier_readings(pack, tmp_path):
    first = backtest(pack, ROWS[:90], "--save-state", tmp_path / "state")
    rest = backtest(pack, ROWS, "--initial-state", tmp_path / "state")
    assert list(map(str.__add__, first, rest)) == backtest(pack, ROWS)
    assert backtest(pack, ROWS[:90], "--initial-state", tmp_path / "state") == ["", "", ""]


@pytest.mark.parametrize("first_row", [0, 90, 93])
def test_a_reading_in_an_open_window_counts_once_wherever_the_files_begin(first_row, pack, tmp_path):
    live = LocalPipeline(Domain.load(pack))
    live.feed("sensors", [dict(zip(("time", "machine", "heat"), row, strict=True)) for row in ROWS[:93]])
    write_saved_state(tmp_path / "state", live.saved_state())
    snapshots = backtest(pack, ROWS[first_row:], "--initial-state", tmp_path / "state")[0]
    assert [json.loads(line)["readings"] for line in snapshots.splitlines()] == [6] * 15


def test_show_says_what_a_file_holds_and_what_a_pack_would_keep(pack, tmp_path):
    backtest(pack, ROWS, "--save-state", state := tmp_path / "state")
    shown = command("state", "show", state)
    assert "Stream plant: 30 windows learned" in shown
    assert "Target: heat by machine, at 20min, 1h" in shown

    settings = pack / "pack.toml"
    settings.write_text(settings.read_text().replace('"1h"', '"2h"'))
    shown = command("state", "show", state, "--domain", pack)
    assert "plant: drift kept" in shown
    assert "plant: models adapted (target.horizons changed from ['20min', '1h'] to ['20min', '2h'])" in shown
    assert "window.size changed from 10min to 1h" in command("state", "show", state, "--domain", "beijing")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"\x80\x04", "not written by"),
        (b"", "not written by"),
        (b"streamapp state 9\n", "upgrade"),
        (b"streamapp state 1\nx", "damaged"),
        (b"streamapp state 2\n" + zlib.compress(encode_state({"fingerprint": 1})), "damaged"),
    ],
    ids=["pickle", "empty", "newer", "garbled", "misshapen"],
)
def test_a_file_that_is_no_savepoint_is_refused(content, message, pack, tmp_path):
    (tmp_path / "state").write_bytes(content)
    with pytest.raises(StreamappError, match=message):
        Savepoint(tmp_path / "state", Domain.load(pack))


def unpacked(content):
    with suppress(zlib.error):
        return zlib.decompress(content.partition(b"\n")[2])


def test_a_file_that_is_cut_short_or_has_a_changed_byte_is_refused(pack, tmp_path):
    backtest(pack, ROWS[:30], "--save-state", state := tmp_path / "state")
    whole, rng, domain = state.read_bytes(), random.Random(0), Domain.load(pack)
    for place in rng.sample(range(20, len(whole)), 20):
        for content in (whole[:place], whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :]):
            state.write_bytes(content)
            # Among equal bytes, a changed distance to copy from changes nothing.
            if unpacked(content) != unpacked(whole):
                with pytest.raises(StreamappError, match="damaged"):
                    Savepoint(state, domain)


def test_the_version():
    assert command("--version") == f"streamapp {VERSION}\n"
