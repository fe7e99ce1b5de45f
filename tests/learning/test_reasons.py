"""A forecast agrees with itself, and its reasons add up and are particular to it."""

import math
import random
import re

import numpy as np
import pytest

from streamapp import Domain, Prediction
from streamapp.learning.blending.calibration import Calibration
from streamapp.learning.blending.distribution import Distribution
from streamapp.learning.reasons import REST
from streamapp.usual.wording import Wording
from tests.learning.plant import START, WINDOW_S, plant, snapshot, snapshots
from tests.learning.plant import run as run_plant
from tests.usual.shop import at, forecast, rhythm, run, shop


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    stream = snapshots(260)
    axioms = ":Machine rdfs:subClassOf :Asset . <https://example.org/plant#machine/m0> a :Oldest ."
    predictions, _ = run_plant(plant(tmp_path_factory.mktemp("plant"), axioms=axioms), stream)
    return {one.window_start: one.observations["sensors"] for one in stream}, predictions


def test_effects_add_up_to_the_distance_from_the_usual_or_else_from_the_present(outcome):
    readings, predictions = outcome
    assert {p.usual is None for p in predictions} == {True, False}
    for p in predictions:
        base = readings[p.window_start][p.entity]["heat"] if p.usual is None else p.usual
        assert sum(effect.effect for effect in p.reasons.effects) == pytest.approx(
            p.expected - base, abs=1e-9
        )


def test_the_fan_is_named_as_what_cools_or_heats_a_machine(outcome):
    readings, predictions = outcome
    pushes = [
        (effect.effect > 0) != bool(readings[p.window_start][p.entity]["fan"])
        for p in predictions[-600:]
        for effect in p.reasons.effects
        if effect.text
        in ("Its fan is high", "Its fan is low", "This machine is Aired", "This machine is Stalled")
    ]
    assert (len(pushes) > 200, np.mean(pushes) > 0.85) == (True, True)


def test_no_reason_is_always_true_of_all_or_of_that_entity(outcome):
    texts = {one.text for p in outcome[1] for one in (*p.reasons.entailments, *p.reasons.effects)}
    assert "this machine is Aired" in texts
    assert not any(text.endswith(("is Machine", "is Asset", "is Oldest")) for text in texts)


def test_the_interval_the_mean_and_the_probabilities_are_of_one_distribution(outcome):
    for p in outcome[1]:
        below = np.cumsum([0, *p.probabilities.values()])
        for bound, share in zip(p.interval, (0.1, 0.9), strict=True):
            level = np.searchsorted([40, 60], bound)
            assert below[level] - 1e-3 <= share <= below[level + 1] + 1e-3
        assert p.probabilities[p.likeliest] == max(p.probabilities.values())
    assert np.mean([p.interval[0] <= p.expected <= p.interval[1] for p in outcome[1]]) > 0.99


@pytest.mark.parametrize("true_spread", [0.75, 1.4])
def test_calibration_mends_a_distribution_that_is_too_wide_or_too_narrow(true_spread):
    rng, calibration, held = np.random.default_rng(0), Calibration([1]), []
    for _ in range(500):
        points, outcomes = rng.normal(size=(1, 20, 300)), rng.normal(0, true_spread, 20)
        candidates = np.full((1, 20, 4, 2), 0.5)
        [intervals] = calibration.apply(
            Distribution(candidates, points, np.full(points.shape, 1 / 300))
        ).intervals
        calibration.learn(0, outcomes, intervals)
        held.append(np.mean((intervals[:, 0] <= outcomes) & (outcomes <= intervals[:, 1])))
    assert np.mean(held[300:]) == pytest.approx(0.8, abs=0.025)


def test_a_lasting_departure_is_the_reason_and_is_said_in_a_sentence(tmp_path):
    rng, drift = random.Random(0), {}
    for machine in "abcd":
        level = 0
        for hour in range(400):
            drift[hour, machine] = level = 0.97 * level + rng.gauss(0, 1)

    def heat(hour, machine):
        return rhythm(hour) + (10 if machine == "a" and hour >= 390 else drift[hour, machine])

    last = forecast(run(shop(tmp_path), 400, heat=heat, machines="abcd"), 399)
    main = last.reasons.effects[0]
    assert re.fullmatch(r"It is now \d+ °C above its usual", main.text)
    assert main.effect > 0.5 * (last.expected - last.usual) > 1
    assert last.reasons.summary.startswith(
        f"a is usually at {last.usual:.0f} °C at 21:00 on a Wednesday. {main.text}."
    )
    assert (last.window_start, last.reasons.effects[-1].text) == (at(399), REST)


@pytest.mark.parametrize(("wild", "window"), [(65535, 100), (-1e12, 100), (65535, 8), (65535, 0)])
def test_one_wild_reading_spoils_no_other_forecast(wild, window, tmp_path):
    def errors(spoiled):
        rng, stream = random.Random(0), []
        for w in range(220):
            heat = {f"m{m}": {"heat": 50 + 15 * math.sin(w / 12 + m) + rng.gauss(0, 2)} for m in range(6)}
            stream.append(
                snapshot(w, heat | ({"m0": {"heat": float(wild)}} if spoiled and w == window else {}))
            )
        hall = {"class": "Hall", "measures": {"heat": {"kind": "machine"}}}
        predictions, _ = run_plant(plant(tmp_path, overrides={"groups": {"hall": hall}}), stream)
        later = [p for p in predictions[12 * 105 :] if p.entity != "m0"]
        windows = [(p.window_start.timestamp() + p.horizon_s - START) / WINDOW_S for p in later]
        truth = [50 + 15 * math.sin(w / 12 + int(p.entity[1])) for w, p in zip(windows, later, strict=True)]
        return np.abs([p.expected for p in later] - np.array(truth))

    clean, spoiled = errors(False), errors(True)
    assert spoiled.max() < 2 * clean.max()
    assert spoiled.mean() < 1.2 * clean.mean()


def test_an_entity_that_is_new_in_an_old_stream_is_warming_up(tmp_path):
    records = run(shop(tmp_path), 150, heat=lambda hour, m: rhythm(hour) if m == "a" or hour >= 120 else None)
    flags = [[r.warming_up for r in records[hour] if isinstance(r, Prediction)] for hour in (120, 143, 144)]
    assert flags == [[False, True], [False, True], [False, False]]


def test_names_and_amounts_are_put_as_people_would(tmp_path):
    (tmp_path / "pack.toml").write_text('format = 1\nextends = "dublin"\nontology = ["names.ttl"]')
    label = "<http://www.w3.org/2000/01/rdf-schema#label>"
    (tmp_path / "names.ttl").write_text(f'<https://streamapp.example/dublin#route/4707_1> {label} "46A" .')
    words = Wording(Domain.load(tmp_path))
    assert (words.name("4707_1"), words.subject("4707_1"), words.subject("Luas")) == (
        "46A",
        "Route 46A",
        "Luas",
    )
    assert [*map(words.value, (360, -45.2, 100, 0.2))] == [
        "6 min late",
        "45 s early",
        "1.7 min late",
        "0 s late",
    ]
