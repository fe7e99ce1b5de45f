"""What `check` says of packs that read a file wrongly."""

import re

import pytest

from streamapp.authoring.trial import try_files
from tests.authoring.samples import HOUR, HOURS, lines, value


def tried(plant, header, row, identity=None, **files):
    pack = plant.pack(timezone="UTC", **files, source={} if identity is None else {"identity": identity})
    return try_files(pack, [30], plant.write(lines(header, map(row, HOURS))), lambda _: None)


MISREAD = {
    "two quantities": (
        "time,machine,what,speed",
        lambda t: f"{t:%F %R},a,dust,{value(t)}\n{t:%F %R},a,gas,{900 + value(t)}",
        {"identity": []},
        r"96 of 96 readings share their machine and time .* what tells them apart \(dust, gas\)",
    ),
    "two quantities under two keys": (
        "time,machine,parameter,speed",
        lambda t: f"{t:%F %R},a,dust,{value(t)}\n{t:%F %R},b,gas,{900 + value(t)}",
        {},
        "parameter seems to say what each row measures",
    ),
    "half a key": (
        "time,county,machine,speed",
        lambda t: f"{t:%F %R},011,1,{value(t)}\n{t:%F %R},023,1,{value(t, 1)}",
        {},
        "county tells them apart .* add it to the key's columns",
    ),
    "no hour": (
        "time,clock,machine,speed",
        lambda t: f"{t:%F,%R},a,{value(t)}",
        {},
        "clock looks like the time of day",
    ),
    "the report's time": (
        "Start,time,machine,speed",
        lambda t: f"{t:%F %R},{t + 2.25 * HOUR:%F %R},a,{value(t)}",
        {},
        "Start is earlier than time",
    ),
    "a flag as the key": (
        "time,Status,speed",
        lambda t: f"{t:%F %R},{'RP'[t.day % 2]},{value(t)}",
        {"columns": {"machine": "Status"}},
        "the key, Status, looks like a flag",
    ),
    "an hour as the key": (
        "time,at,speed",
        lambda t: f"{t:%F,%R},{value(t)}",
        {"columns": {"machine": "at"}},
        "the key, at, looks like a time",
    ),
    "an hour as the quantity": (
        "time,machine,01:00,02:00,03:00",
        lambda t: f"{t:%F %R},a,{value(t)},1,2",
        {"columns": {"speed": "01:00"}},
        "01:00, 02:00, 03:00 look like times",
    ),
    "a row as the header": (
        "2024-05-12 23:00,a,17",
        lambda t: f"{t:%F %R},a,{value(t)}",
        {"time": "2024-05-12 23:00", "columns": {"machine": "a", "speed": "17"}},
        "the header .* looks like data",
    ),
    "a stand-in": (
        "time,machine,speed",
        lambda t: f"{t:%F %R},a,{value(t) if t.hour else -999}",
        {},
        "-999 comes 2 times",
    ),
    "ids": (
        "time,machine,trip_id",
        lambda t: f"{t:%F %R},a,{value(t)}",
        {"columns": {"speed": "trip_id"}},
        "trip_id looks like ids",
    ),
    "a flag unread": (
        "time,machine,speed,qc",
        lambda t: f"{t:%F %R},a,{value(t)},{'good' if t.hour else 'bad'}",
        {},
        "values are read though qc is bad",
    ),
}


@pytest.mark.parametrize("name", MISREAD)
def test_a_misread_file_is_a_mistake(plant, name):
    header, row, settings, message = MISREAD[name]
    mistakes = [one.text for one in tried(plant, header, row, **settings).findings() if one.serious]
    assert re.search(message, "\n".join(mistakes)), mistakes


def test_a_column_that_is_skipped_on_purpose_is_not_doubted(plant):
    header, row, *_ = MISREAD["the report's time"]
    assert list(tried(plant, header, row, skip_columns=["Start"]).findings()) == []


def test_rows_whose_mean_is_meant_are_only_noted(plant):
    trial = tried(plant, "time,machine,speed", lambda t: f"{t:%F %R},a,{value(t)}\n{t:%F %R},a,1")
    assert [one.serious for one in trial.findings() if "a window blends them" in one.text] == [False]


def test_check_shows_rows_as_they_were_understood(plant):
    trial = tried(plant, "time,machine,speed", lambda t: f"{t:%F %R},a,{value(t)}")
    assert f"\n  2024-05-13T01:00:00Z  a  speed {value(HOURS[1])}\n" in trial.summary()
    assert (list(trial.findings()), trial.entities) == ([], {"a"})
