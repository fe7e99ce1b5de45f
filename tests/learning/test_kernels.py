"""The compiled loops agree with the same arithmetic in plain NumPy."""

import numpy as np
import pytest

from streamapp import Prediction
from streamapp.learning import learner
from streamapp.learning.blending.calibration import TAIL, Calibration
from streamapp.learning.blending.distribution import Distribution, Mixer
from streamapp.learning.embedding.consistency import consistency, sample_weights
from streamapp.learning.embedding.memory import sample_type
from streamapp.learning.embedding.neighbours import SIGNS, find_neighbours, greatest_weights, make_pool
from streamapp.learning.features.columns import Columns
from streamapp.learning.features.scaling import FINENESS, Scaler
from streamapp.learning.models.local import LEAST_WEIGHT, LOCAL_PENALTY, REACH, LocalModel, Scenarios
from streamapp.learning.models.variants import Removal, Variants
from streamapp.learning.task import Task
from streamapp.pipeline import Pipeline
from streamapp.records import record_id
from streamapp.usual.scales import compress
from tests.learning.plant import plant, snapshot


@pytest.mark.parametrize("weighting", SIGNS)
@pytest.mark.parametrize("terms", [3, 20], ids=["many ties", "few ties"])
def test_the_neighbours_are_the_samples_with_the_greatest_weights(weighting, terms):
    rng, sizes, nearest = np.random.default_rng(0), np.array([200, 9, 0]), 16
    queries, bags = rng.random((30, terms)) < 0.4, rng.random((3, 200, terms)) < 0.4
    cores, pool_cores = (rng.integers(3, size=size, dtype=np.int16) for size in (30, (3, 200)))
    situations, pool_situations = (rng.integers(2, size=size, dtype=np.int16) for size in ((30, 3), (3, 200)))
    weights, clashes, fits = (
        rng.random((3, terms), np.float32),
        ~np.eye(3, dtype=bool),
        rng.random((2, 2), "f"),
    )
    pool, order = make_pool(sizes, bags, weights, pool_cores, pool_situations), cores.argsort()
    found = find_neighbours(
        queries, cores, situations, order, *pool, weights, clashes, fits, SIGNS[weighting], nearest
    )
    for horizon, (size, places, omegas, precedents, best) in enumerate(zip(sizes, *found, strict=True)):
        own, taken = slice(size), min(size, nearest)
        clashing = clashes[cores][:, pool_cores[horizon, own]]
        consistencies = consistency(queries, bags[horizon, own], weights[horizon], clashing)
        expected = sample_weights(consistencies, weighting)
        if size:
            rows, flat = np.arange(size)[None] + 200 * horizon, bags.reshape(-1, terms)
            rest = weights[[horizon]], clashes, SIGNS[weighting]
            greatest = greatest_weights(queries, cores, flat, pool_cores.ravel(), rows, *rest)
            assert greatest[0] == pytest.approx(expected.max(0), abs=1e-6)
            assert best == pytest.approx(-np.sort(-consistencies)[:, :2], abs=1e-6)
            assert best == pytest.approx(np.take_along_axis(consistencies, precedents, 1), abs=1e-6)
        if weighting == "consistent":
            expected = expected * fits[situations[:, horizon]][:, pool_situations[horizon, own]]
        assert (omegas[:, taken:] == -1).all()
        assert all(len(set(row)) == taken for row in places[:, :taken])
        assert omegas[:, :taken] == pytest.approx(
            np.take_along_axis(expected, places[:, :taken], 1), abs=1e-6
        )
        assert np.sort(omegas[:, :taken]) == pytest.approx(np.sort(expected)[:, size - taken :], abs=1e-6)


def test_a_local_fit_is_the_weighted_ridge_regression_of_the_residuals():
    rng = np.random.default_rng(0)
    samples, x = np.zeros(300, sample_type(1, 0, 0, 0)), rng.normal(size=(300, 4)).astype(np.float32)
    x[:, 2] = 0
    for name in ("value", "usual", "departure", "guess"):
        samples[name] = rng.normal(size=samples[name].shape)
    samples["window"], samples["result"][:, 0] = np.arange(300), x[:, 0] + rng.normal(size=300)
    model, places = LocalModel([1], inputs=4, vocabulary=0), rng.permutation(300)[:40]
    model.refit([samples], [x], [[]])
    assert (model.coefficients[0, 0] > 0.4, model.coefficients[0, 2]) == (True, 0)

    query, omega = samples[0], rng.random(40, np.float32)
    scenarios = model.forecast(x[None, :1], samples[:1], places[None, None], omega[None, None])
    anchors = [query["usual"][0] - query["value"], query["departure"]]
    change = model.coefficients[0] @ [*x[0], 1] + model.anchors[0] @ anchors
    offsets = (model.directions[0, places] - [change, query["value"], query["guess"][0]]) / model.spread[0]
    design, residuals = (
        np.column_stack([np.ones(40), offsets.clip(-REACH, REACH)]),
        model.residuals[0, places],
    )
    weighted = design.T * (omega.astype(float) + LEAST_WEIGHT)
    moves = np.linalg.solve(weighted @ design + LOCAL_PENALTY * np.eye(4), weighted @ residuals)
    expected = query["value"] + change + residuals - design[:, 1:] @ moves[1:]
    assert scenarios.values[0, 0] == pytest.approx(expected)


@pytest.mark.parametrize("knee", [None, 20, 1e15])
def test_a_variant_has_the_mean_that_its_own_distribution_would_have(knee):
    rng = np.random.default_rng(0)
    mixer, shares = Mixer(Task((35, 75), (1,), Columns([], []), (0, 150)), knee), np.array([[0.6], [0.2]])
    points, weights = compress(rng.normal(60, 50, (1, 5, 30)), knee), rng.dirichlet(np.ones(30), (1, 5))
    scenarios = Scenarios(points, weights, rng.uniform(1, 20, (1, 5)), np.zeros((1, 5, 3)))
    online, shifts = (
        rng.dirichlet(np.ones(3), (1, 5, 3)).astype("f"),
        compress(rng.normal(0, 9, (1, 5, 3)), knee),
    )
    values, levels = compress(rng.uniform(0, 150, (5, 3)), knee), rng.integers(3, size=(5, 3))
    _, means = mixer.mix(online, scenarios, shifts, values, levels, shares)
    for n in range(3):
        moved = scenarios._replace(values=points + shifts[..., [n]])
        alone, _ = mixer.mix(
            online[:, :, [n]], moved, np.zeros((1, 5, 1)), values[:, [n]], levels[:, [n]], shares
        )
        plain = moved.values if knee is None else np.sinh(moved.values) * knee
        assert alone.values[..., :30] == pytest.approx(plain.clip(0, 150))
        assert alone.weights.sum(-1) == pytest.approx(1)
        assert (alone.values * alone.weights).sum(-1) == pytest.approx(means[..., n])


@pytest.mark.parametrize("decimals", [0, 9], ids=["with ties", "without"])
def test_calibration_gives_the_quantiles_and_the_mean_of_the_bent_distribution(decimals):
    rng, calibration = np.random.default_rng(0), Calibration([1])
    calibration.tails[0] = 0.04, 0.17
    values, weights = rng.normal(0, 2, (50, 40)).round(decimals), rng.dirichlet(np.full(40, 0.3), 50)
    found = calibration.apply(Distribution(np.full((1, 50, 4, 2), 0.5), values[None], weights[None]))
    for own, shares, mean, interval in zip(
        values, weights, found.expected[0], found.intervals[0], strict=True
    ):
        order = own.argsort()
        below = np.interp(shares[order].cumsum(), [0, 0.04, 0.83, 1], [0, TAIL, 1 - TAIL, 1])
        assert mean == pytest.approx(own[order] @ np.diff(below, prepend=0))
        assert interval.tolist() == own[order][below.searchsorted([TAIL, 1 - TAIL])].tolist()


def test_remembered_features_lose_only_a_small_part_of_their_spread_at_any_scale():
    rng, scaler = np.random.default_rng(0), Scaler((5,))
    rows = rng.normal(size=(200, 5)) * [1e-6, 1, 1e12, 0, np.nan] + [0, 1e9, 0, 0.3, 0]
    moved = scaler.learn(rows)
    errors = np.abs(scaler.coarsened(moved) - moved)
    assert (errors[:, :4] <= rows[:, :4].std(0) / FINENESS / 2).all()
    assert np.isnan(errors[:, 4]).all()


def test_entities_get_the_same_forecasts_in_chunks_as_all_at_once(tmp_path, monkeypatch):
    def forecasts(chunk):
        monkeypatch.setattr(learner, "CHUNK", chunk)
        rng, pipeline = np.random.default_rng(0), Pipeline(plant(tmp_path), "plant")
        for window in range(30):
            machines = {f"m{n}": {"heat": rng.uniform(20, 80), "fan": float(n % 2)} for n in range(20)}
            records = pipeline.process(snapshot(window, machines))
        return [record for record in records if isinstance(record, Prediction)]

    for chunked, whole in zip(forecasts(6), forecasts(64), strict=True):
        assert (chunked.entity, chunked.reasons.snapshots) == (whole.entity, whole.reasons.snapshots)
        assert chunked.expected == pytest.approx(whole.expected, abs=0.01)


def test_a_forecast_has_the_id_that_any_record_would(tmp_path):
    records = Pipeline(plant(tmp_path), "plant").process(snapshot(0, {'m "ü"': {"heat": 1.0}}))
    first = next(record for record in records if isinstance(record, Prediction))
    start = int(first.window_start.timestamp())
    assert first.id == record_id("prediction", "plant", 'm "ü"', start, first.horizon_s)


@pytest.mark.parametrize("seed", range(5))
def test_a_layer_gives_for_variants_what_it_would_for_their_whole_inputs(seed):
    rng, (horizons, entities, inputs, used) = np.random.default_rng(seed), (2, 7, 12, 9)
    real, excess = rng.standard_normal((2, horizons, entities, inputs), np.float32)
    members, starts = rng.permutation(inputs), rng.integers(inputs - 3, size=(horizons, entities, 3))
    spans = np.stack([starts, starts + rng.integers(4, size=starts.shape)], axis=-1)
    departures, along = rng.random((horizons, entities), "f"), rng.random((horizons, inputs), "f")
    whole = real[:, :, None].repeat(5, axis=2)
    for horizon, entity, step in np.ndindex(starts.shape):
        columns = members[slice(*spans[horizon, entity, step])]
        whole[horizon, entity, step + 1 :][:, columns] -= excess[horizon, entity, columns]
    whole[:, :, -1] -= departures[..., None] * along[:, None]

    variants = Variants(real, Removal(excess, members, spans, departures, along))
    weights = rng.standard_normal((horizons, used, 4), np.float32)
    assert variants.spelt_out() == pytest.approx(whole, abs=1e-5)
    assert variants.times(weights) == pytest.approx(whole[..., :used] @ weights[:, None], abs=1e-4)
