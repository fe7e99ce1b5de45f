"""Lasting shifts, planted in a simulated shop."""

import random
from collections import Counter

import numpy as np
import pytest

from streamapp import Shift
from streamapp.drift.shifts.detector import Day
from streamapp.drift.shifts.levels import LevelShifts
from streamapp.drift.shifts.mixes import TextMixes
from streamapp.drift.shifts.population import Population
from tests.usual.shop import at, forecast, notice, rhythm, run, shop

MACHINES = "abcdef"
CHANGE = 24 * 15


def shifts_of(records):
    return [record for window in records.values() for record in window if isinstance(record, Shift)]


def changed(folder, change, days=4, notices=(), machines=MACHINES, **settings):
    """`change` has the hours since day 15 began, the machine, and the heat that it would have had."""

    def heat(hour, machine):
        return change(hour - CHANGE, machine, rhythm(hour)) if hour >= CHANGE else rhythm(hour)

    return run(shop(folder, **settings), CHANGE + 24 * days, notices, heat, machines=machines)


def test_nights_and_weekends_are_no_shift_and_raise_no_alert(tmp_path):
    records = changed(tmp_path, lambda _, machine, heat: heat, days=7)
    assert shifts_of(records) == []
    assert [r for hour in range(24 * 7, 24 * 22) for r in records[hour] if r.topic == "drift"] == []


def test_a_step_of_all_is_one_shift_and_the_usual_catches_up(tmp_path):
    def error(records):
        hour = CHANGE + 60
        return abs(forecast(records, hour).usual - (rhythm(hour + 6) - 25))

    records = changed(tmp_path, lambda _, machine, heat: heat - 25)
    [shift] = shifts_of(records)
    assert (shift.scope, shift.entities, shift.since) == ("stream", list(MACHINES), at(CHANGE))
    assert shift.window_start < at(CHANGE + 48)
    assert shift.after == pytest.approx(shift.before - 25, abs=5)
    assert shift.explained_by == []
    slow = changed(tmp_path, lambda _, machine, heat: heat - 25, shifts={"catch_up": False})
    assert error(records) < error(slow) / 2


@pytest.mark.parametrize(
    ("change", "days"), [(lambda hours: 30, 4), (lambda hours: hours / 12, 16)], ids=["step", "ramp"]
)
def test_a_change_of_one_entity_is_its_own(tmp_path, change, days):
    shift, *later = shifts_of(
        changed(tmp_path, lambda hours, m, heat: heat + change(hours) * (m == "c"), days)
    )
    assert {(one.scope, *one.entities) for one in [shift, *later]} == {("entity", "c")}
    assert shift.after > shift.before
    assert shift.summary.startswith("c is ")


def test_an_announcement_explains_a_shift(tmp_path):
    def change(hours, machine, heat):
        return heat / 3 if machine == "a" else heat

    [shift] = shifts_of(changed(tmp_path, change, notices=[notice(CHANGE - 5, CHANGE)], situations=()))
    assert (shift.entities, shift.explained_by) == (["a"], ["now about n"])


@pytest.mark.parametrize("formed", [0, 30], ids=["old group", "new group"])
def test_a_group_that_changes_is_one_shift(tmp_path, formed):
    rng, levels, found = np.random.default_rng(0), LevelShifts(shop(tmp_path).pack, resolution=0.01), []
    for number in range(33):
        departure = rng.normal(0, 0.2, 10) + (number >= 30 and not found) * 5 * (np.arange(10) < 3)
        groups = {"is on the quay": [0, 1, 2]} if number >= formed else {}
        found += levels.update(day(number, "abcdefghij")._replace(departure=departure, groups=groups))
    assert [(one.scope, one.entities, one.since) for one in found] == [("group", ["a", "b", "c"], 30)]


def test_a_stuck_sensor_is_reported_once_and_as_no_change_of_level(tmp_path):
    def heat(hour, machine):
        return 5 if machine == "b" and hour >= CHANGE else rhythm(hour)

    [shift] = shifts_of(run(shop(tmp_path), CHANGE + 96, heat=heat, noise=0, machines=MACHINES))
    assert (shift.kind, shift.entities, shift.after) == ("stuck", ["b"], 5)


def day(number, entities="a", texts=None):
    ones = np.ones(len(entities))
    return Day(number, False, list(entities), 24 * ones, ones, ones, ones, ones, ones, ones, {}, texts or {})


def test_entities_that_come_or_go_in_numbers_are_reported_but_not_a_weekly_timetable():
    def present(number):
        weekdays_only = "wxyz" * (number % 7 < 5)
        return "abcdef" + weekdays_only + "ghij" * (number < 22) + "pqrs" * (number >= 30)

    population = Population(limit=100)
    found = [
        (one.kind, "".join(one.entities), one.since)
        for n in range(45)
        for one in population.update(day(n, present(n)))
    ]
    assert found == [("vanished", "ghij", 22), ("appeared", "pqrs", 30)]


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("after", "within"), [("XXYZ", 0), ("abbbbbbc", 3)], ids=["replaced", "reweighted"])
def test_a_changed_mix_of_a_text_is_reported_once(seed, after, within):
    rng, mixes = random.Random(seed), TextMixes(threshold=4)
    days = [
        day(n, texts={"cause": Counter(rng.choices("aaaaabbc" if n < 40 else after, k=120))})
        for n in range(70)
    ]
    [(raised, finding)] = [(one.number, finding) for one in days for finding in mixes.update(one)]
    assert 40 <= raised <= 40 + within
    assert finding.about == ("cause", after[1])
