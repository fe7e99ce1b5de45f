"""Files of facts known ahead, and files with one column for each entity."""

import json
from pathlib import Path

import pytest

from streamapp import StreamappError
from streamapp.domains import load_pack
from streamapp.sources.files import read_messages

AUCKLAND = Path(__file__).parents[2] / "examples" / "auckland"
COUNTS = "time,Elm St,Oak St\n2024-05-01 06:00,4,\n2024-05-01 07:00,10,1500\n"
SEEN = [("18:00", "Elm St", 4), ("19:00", "Elm St", 10), ("19:00", "Oak St", 1500)]


def read(folder, source, files=None, **texts):
    for name, text in texts.items():
        (folder / f"{name.replace('_', '-')}.csv").write_text(text, encoding="utf-8")
    pack = load_pack(AUCKLAND, {"sources": {source: {"files": files or {}}}})
    messages = [m for m in read_messages(pack, folder) if m.source == source and m.readings]
    return [reading for message in messages for reading in json.loads(message.payload)]


def counts(readings):
    return sorted((r["time"][11:16], r["sensor"], r["count"]) for r in readings if "time" in r)


@pytest.mark.parametrize(
    "text",
    [
        COUNTS,
        COUNTS.replace(",", ";"),
        "Footfall, by sensor, hourly, as exported\n\n" + COUNTS.replace("time", "Time") + "\n,,\n",
        "\ufeff" + COUNTS.replace("\n", ",\r\n").replace(",Oak", ", Oak"),
        "Oak St,time,Elm St\nNA,2024-05-01 06:00,4\n1500,2024-05-01 07:00,10\n",
    ],
)
def test_each_column_is_an_entity_and_an_empty_cell_is_no_reading(text, tmp_path):
    readings = read(tmp_path, "counts", counts=text)
    assert (counts(readings), len(readings)) == (SEEN, 3)


def test_a_bad_cell_costs_that_cell_and_a_short_row_is_refused_once(tmp_path):
    readings = read(tmp_path, "counts", counts=COUNTS + "2024-05-01 08:00,broken,7\n2024-05-01 09:00,1\n")
    assert counts(readings) == [*SEEN, ("20:00", "Oak St", 7)]
    first, second = (r["refused"] for r in readings if "refused" in r)
    assert ("line 4" in first, "'broken' is not a number" in first, "line 5" in second) == (True, True, True)


def test_columns_can_be_left_out_and_a_repeated_one_is_named(tmp_path):
    assert counts(read(tmp_path, "counts", {"skip_columns": ["oak st"]}, counts=COUNTS)) == SEEN[:2]
    with pytest.raises(StreamappError, match="2 columns called 'Elm St'"):
        read(tmp_path, "counts", counts=COUNTS.replace("Oak", "Elm"))


def test_validity_is_read_like_any_time_and_may_be_open_or_withdrawn(tmp_path):
    text = (
        "announced,valid_from,until,off,region,level\n"
        "2024-05-01 06:00,2024-05-02 12:00,,,Auckland,3\n"
        "2024-05-01 06:00,3 May 2024 00:00,9999-12-31,no,Auckland,2\n"
        "2024-05-01 07:00,2024-05-02 12:00,2024-05-02 13:00,Yes,Auckland,\n"
        "2024-05-01 07:00,later,,,Auckland,1\n"
        "2024-05-01 07:00,2024-05-02 12:00,,perhaps,Auckland,1\n"
    )
    files = {"valid_until": "until", "withdrawn": "off"}
    late, unsure, *readings = read(tmp_path, "alert-levels", files, counts=COUNTS, alert_levels=text)
    assert [(r["valid_from"], r["valid_until"], r["withdrawn"], r["level"]) for r in readings] == [
        ("2024-05-02T00:00:00Z", None, False, 3),
        ("2024-05-02T12:00:00Z", "9999-12-30T12:00:00Z", False, 2),
        ("2024-05-02T00:00:00Z", "2024-05-02T01:00:00Z", True, None),
    ]
    assert ("valid_from: 'later'" in late["refused"], "off: write true" in unsure["refused"]) == (True, True)
    with pytest.raises(StreamappError, match="unknown column 'ends'"):
        read(tmp_path, "alert-levels", {"valid_until": "ends"})
