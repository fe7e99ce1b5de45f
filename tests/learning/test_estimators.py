import numpy as np
import pytest

from streamapp.evaluation.experiments.models import BOOSTING, LEARNERS
from streamapp.learning.models.estimators import make_estimator
from streamapp.learning.models.network import Network
from tests.learning.plant import plant, run, snapshots

MODELS = [
    *LEARNERS.values(),
    (BOOSTING[0], {"max_iter": 10}),
    ("sklearn.linear_model.SGDClassifier", {}),
    ("sklearn.neighbors.KNeighborsClassifier", {"n_neighbors": 25}),
    ("river.tree.HoeffdingTreeClassifier", {}),
    (
        "river.linear_model.LogisticRegression",
        {"optimizer": {"model": "river.optim.SGD", "parameters": {"lr": 0.1}}},
    ),
    ("river.linear_model.SoftmaxRegression", {}),
    ("river.naive_bayes.GaussianNB", {}),
]


def contradicting_samples():
    """Half of them say the opposite of the other half, so the weights alone decide."""
    random = np.random.default_rng(0)
    sign, half = random.integers(2, size=(2, 400))
    return (2 * sign[:, None] - 1 + 0.1 * random.normal(size=(400, 2))).astype(np.float32), sign ^ half, half


@pytest.mark.parametrize(("path", "parameters"), MODELS, ids=[path for path, _ in MODELS])
def test_sample_weights_decide_what_a_plug_in_model_learns(path, parameters):
    x, y, half = contradicting_samples()
    for favoured in (0, 1):
        estimator = make_estimator(path, parameters, levels=3, seed=0)
        estimator.fit(x, y, np.where(half == favoured, 1.9, 0.1), np.random.default_rng(0))
        assert estimator.predict_proba(np.array([[-1, -1], [1, 1]])).argmax(1).tolist() == [
            favoured,
            1 - favoured,
        ]


def test_sample_weights_decide_what_the_network_learns_at_each_horizon():
    x, y, half = contradicting_samples()
    network = Network(horizons=[1, 2], inputs=2, levels=3, seed=0)
    for _ in range(60):
        network.learn_many(np.stack([x, x]), np.stack([y, y]), np.where([half == 0, half == 1], 1.9, 0.1))
    queries = np.array([[[-1, -1], [1, 1]]] * 2, np.float32)
    assert network.predict_proba_many(queries).argmax(-1).tolist() == [[0, 1], [1, 0]]


@pytest.mark.parametrize(
    "model", ["sklearn.linear_model.LogisticRegression", "river.linear_model.SoftmaxRegression"]
)
def test_a_model_named_in_the_pack_forecasts_with_skill(tmp_path, model):
    domain = plant(tmp_path, model=model, local_share=0, samples=200, vocabulary=8)
    _, scores = run(domain, snapshots(100))
    assert scores.horizons[0].macro_f1 > scores.horizons[0].persistence_macro_f1


def test_a_horizon_with_few_labels_learns_from_the_others():
    random = np.random.default_rng(0)
    x = random.normal(size=(2, 400, 20)).astype(np.float32)
    y = (x[..., 0] > 0).astype(int)

    def accuracy_from_ten_labels(labels_of_the_other):
        network = Network(horizons=[1, 9], inputs=20, levels=2, seed=0)
        for _ in range(300):
            network.learn_many(x, y, 1.0 * (np.arange(400) < [[labels_of_the_other], [10]]))
        return (network.predict_proba_many(x).argmax(-1) == y)[1].mean()

    assert accuracy_from_ten_labels(400) > accuracy_from_ten_labels(0) + 0.05
