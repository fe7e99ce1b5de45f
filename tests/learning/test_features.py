import numpy as np
import pytest

from streamapp.errors import StreamappError
from streamapp.learning import check_learning
from streamapp.learning.features.scaling import Scaler
from streamapp.pipeline import Pipeline
from tests.learning.plant import plant, snapshot


def heat_columns(tmp_path, values, **features):
    """Of the last window."""
    domain = plant(tmp_path, weekend=[], features={"own": {"measures": ["heat"], **features}})
    pipeline = Pipeline(domain, "plant")
    for window, value in values.items():
        batch = pipeline.prepare(snapshot(window, {"m": {"heat": value}})).batch
    shared, ahead, maker = batch.shared, batch.ahead, pipeline.forecaster.batcher.features
    own_shared, own_ahead = (np.array([column.measure == "heat" for column in own]) for own in maker.columns)
    return shared[0, own_shared], ahead[0][:, own_ahead]


def test_lags_go_by_time_so_a_gap_leaves_them_missing(tmp_path):
    shared, _ = heat_columns(tmp_path, {0: 1.0, 1: 2.0, 2: 4.0, 4: 16.0}, lags=["10min", "20min", "30min"])
    assert shared == pytest.approx([16, np.nan, 12, 14], nan_ok=True)


def test_an_average_halves_the_weight_of_a_value_in_its_half_life(tmp_path):
    shared, _ = heat_columns(tmp_path, {0: 9.0, 1: 0.0}, averages=["10min"])
    assert shared == pytest.approx([0, 3])


def test_above_turns_an_average_into_a_share(tmp_path):
    shared, _ = heat_columns(tmp_path, {0: 9.0, 1: 5.0}, above=[1, 5], averages=["10min"])
    assert shared == pytest.approx([1, 0, 0, 1 / 3])


def test_a_profile_gives_what_is_usual_at_the_time_that_is_forecast(tmp_path):
    values = {window: 100.0 * (window % 144 == 6) for window in range(3 * 144 + 1)}
    _, ahead = heat_columns(tmp_path, values, profiles=["1min"])
    assert ahead[:, 0] == pytest.approx([0, 93], abs=2)


def test_scaling_keeps_small_changes_of_large_numbers_and_outlasts_a_wild_one():
    scaler, random = Scaler((1,)), np.random.default_rng(0)
    for window in range(300):
        scaler.learn(np.array([[1e25 if window == 50 else 1e12 + random.normal()]]))
    scores = scaler.scale(scaler.learn(np.array([[1e12 - 1], [1e12 + 1], [np.nan]])))
    assert scores[:, 0] == pytest.approx([-0.9, 0.9, 0], abs=0.2)


@pytest.mark.parametrize(
    ("learning", "message"),
    [
        ({"features": {"a": {"measures": ["haet"]}}}, r"features\.a\.measures: .* did you mean 'heat'"),
        ({"features": {"a": {"measures": ["heat"], "lags": ["15min"]}}}, r"features\.a\.lags: .* of 10min"),
        ({"features": {"a": {"measures": ["heat"], "lags": ["0s"]}}}, "longer than 0s"),
        ({"view": {"context": ["hall"]}}, r"view\.context: unknown kind"),
        ({"view": {"neighbours": ["beside"]}}, r"view\.neighbours: unknown object property"),
        ({"kappa": 2}, r"learning\.kappa"),
        ({"model": "os.system"}, r"learning\.model: .* not in river or sklearn"),
        ({"model": "river.tree.Oak"}, "there is no river.tree.Oak"),
        ({"model": "sklearn.linear_model.Ridge"}, "not a classifier"),
        ({"model": "sklearn.linear_model.LogisticRegression", "parameters": {"depth": 1}}, "depth"),
        ({"model": "sklearn.linear_model.LogisticRegression", "parameters": {"C": -1}}, "'C' parameter"),
    ],
)
def test_a_bad_setting_is_refused_before_the_first_window(tmp_path, learning, message):
    with pytest.raises(StreamappError, match=message):
        check_learning(plant(tmp_path, **learning))
