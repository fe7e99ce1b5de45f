"""Sudden drift against the usual, in a simulated shop."""

import pytest

from streamapp import Drift
from streamapp.drift.wording import RISE
from tests.usual.shop import rhythm, run, shop

CHANGE = 24 * 8 + 12


def drifts(folder, extra, machines="abcdefgh", **drift):
    def heat(hour, machine):
        return rhythm(hour) + (extra(hour - CHANGE, machine) if hour >= CHANGE else 0)

    records = run(shop(folder, drift=drift), CHANGE + 24, heat=heat, machines=machines)
    return [
        (hour - CHANGE, r)
        for hour in range(24 * 7, CHANGE + 24)
        for r in records[hour]
        if isinstance(r, Drift)
    ]


def test_the_daily_rhythm_is_drift_only_to_the_literal_method(tmp_path):
    assert drifts(tmp_path, lambda *_: 0) == []
    assert drifts(tmp_path, lambda *_: 0, method="literal")


@pytest.mark.parametrize(
    ("extra", "within"), [(lambda hours: 150, 1), (lambda hours: 8 * hours, 14)], ids=["step", "ramp"]
)
def test_one_entity_among_many_is_found_and_named(tmp_path, extra, within):
    delay, drift = drifts(
        tmp_path, lambda hours, machine: extra(hours) * (machine == "c"), min_significance=1
    )[0]
    assert 0 <= delay <= within
    assert drift.entities == ["c"]
    assert drift.summary.startswith("c has risen and is ")
    assert drift.summary.endswith("its usual.")


def test_a_summary_names_each_entity_once_and_has_evidence_for_it(tmp_path):
    _, drift = drifts(tmp_path, lambda *_: 150, max_evidence=4)[0]
    named = [name for name in "abcdefgh" for _ in range(f" {drift.summary}".count(f" {name} has "))]
    assert len(named) == len(set(named)) == 3
    assert set(named) <= {evidence.entity for evidence in drift.evidence}
    assert drift.summary.endswith("5 more machines are 150 °C above their usual on average.")


def test_no_entity_is_said_to_have_risen_while_it_is_below_its_usual(tmp_path):
    found = drifts(
        tmp_path, lambda hours, machine: (machine == "c") * (-400 if hours < 12 else -90), min_surprise=3
    )
    texts = [
        one.text for _, drift in found for one in drift.evidence if (one.entity, one.fact.cls) == ("c", RISE)
    ]
    assert texts[0].startswith("c is ")
    assert texts[0].endswith("below its usual")
