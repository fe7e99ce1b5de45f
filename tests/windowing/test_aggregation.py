import math
import random

import numpy as np
import pytest

from streamapp.domains.sources import Measure
from streamapp.windowing.aggregation import summarise
from tests.windowing.feeding import WINDOW, Feeder, bus


@pytest.mark.parametrize(
    ("settings", "oracle"),
    [
        ({}, np.mean),
        ({"aggregate": "median"}, np.median),
        ({"aggregate": "quantile", "quantile": 0.8}, lambda values: np.quantile(values, 0.8)),
        ({"aggregate": "std"}, np.std),
        ({"aggregate": "sum"}, np.sum),
        ({"aggregate": "min"}, np.min),
        ({"aggregate": "max"}, np.max),
        ({"aggregate": "count", "between": (0, 50)}, lambda values: np.sum((values >= 0) & (values <= 50))),
        ({"aggregate": "share", "between": (0, 500)}, lambda values: np.mean(values >= 0)),
        ({"clip": (-10, 10)}, lambda values: np.clip(values, -10, 10).mean()),
        ({"aggregate": "cos"}, lambda values: np.cos(np.radians(values)).mean()),
    ],
)
def test_summaries_agree_with_numpy_whatever_the_order(settings, oracle):
    rng, measure = random.Random(0), Measure(**settings)
    for size in range(1, 30):
        values = [rng.uniform(-100, 100) for _ in range(size)]
        result = summarise(measure, values)
        assert result == pytest.approx(oracle(np.array(values)))
        assert summarise(measure, rng.sample([*values, None], size + 1)) == result
    assert summarise(measure, [None]) is None


def test_a_vector_needs_both_its_angle_and_its_length():
    assert summarise(Measure(aggregate="sin", times="speed"), [90, 270, 90], [4, 2, None]) == pytest.approx(1)


def test_recent_and_last_go_by_event_time():
    measures = {
        "end": {"of": "delay_s", "within_last": "2min"},
        "final": {"of": "delay_s", "aggregate": "last"},
    }
    feeder = Feeder({"sources": {"bus": {"measures": measures}}})
    feeder.send("bus", [bus(590, 30), bus(480, 10), bus(479, 1_000)])
    feeder.watermark(WINDOW)
    observed = feeder.snapshots[0].observations["bus"]["46A"]
    assert (observed["end"], observed["final"]) == (20, 30)


def test_a_sum_is_exact_however_its_values_cancel():
    rng, total = random.Random(0), Measure(aggregate="sum")
    for _ in range(300):
        values = [rng.choice([1, -1, 3]) * 2.0 ** rng.choice([-106, -54, -53, 0, 53, 300]) for _ in range(7)]
        assert summarise(total, values) == math.fsum(values)


def test_a_quantile_of_many_values_agrees_with_numpy():
    values = np.random.default_rng(0).normal(size=5000)
    assert summarise(Measure(aggregate="quantile", quantile=0.3), values.tolist()) == pytest.approx(
        np.quantile(values, 0.3)
    )
