import numpy as np
import pytest

from streamapp.learning.embedding.consistency import consistency
from streamapp.learning.embedding.weights import learn_weights, loss_gradient


def test_the_gradient_is_that_of_the_loss():
    random = np.random.default_rng(0)
    weights, (positive, negative) = random.random(6), random.random((2, 50, 6)) < 0.5

    def loss(w):
        near, far = (np.linalg.norm(differs * w, axis=1) for differs in (positive, negative))
        return np.maximum(0, 0.3 + near - far).mean()

    numeric = [(loss(weights + step) - loss(weights - step)) / 2e-6 for step in 1e-6 * np.eye(6)]
    assert loss_gradient(weights, positive, negative, 0.3) == pytest.approx(numeric, abs=1e-4)


def test_weights_find_the_entailment_that_decides_the_outcome_and_follow_when_it_changes():
    random = np.random.default_rng(0)
    bags, before, weights = random.random((1000, 8)) < 0.5, random.integers(2, size=1000), np.full(8, 8**-0.5)
    for decisive in (2, 5):
        after = bags[:, decisive].astype(int)
        weights = learn_weights(weights, bags, before, after, margin=0.5, iterations=200, random=random)
        assert weights[decisive] > 2 * np.delete(weights, decisive).max()
        assert np.linalg.norm(weights) == pytest.approx(1)


def test_consistency_is_symmetric_and_negative_exactly_on_clashes():
    random = np.random.default_rng(0)
    bags, clashes = random.random((40, 12)) < 0.5, np.triu(random.random((40, 40)) < 0.3, 1)
    clashes |= clashes.T
    values = consistency(bags, bags, random.random(12), clashes)
    assert values == pytest.approx(values.T)
    assert values.diagonal() == pytest.approx(1)
    assert ((values < 0) == clashes).all()
    assert np.abs(values).max() <= 1 + 1e-9
