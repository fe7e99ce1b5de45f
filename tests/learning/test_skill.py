import numpy as np
import pytest
from sklearn.metrics import f1_score

from streamapp.learning.blending.distribution import staying
from streamapp.learning.scoring.skill import Skill, confusion, macro_f1


def draws(random, count):
    probabilities = random.dirichlet([6, 2, 0.7], count)
    return probabilities, (random.random((count, 1)) > probabilities.cumsum(1)).sum(1)


def test_macro_f1_agrees_with_scikit_learn():
    truth, guess = np.random.default_rng(0).integers(4, size=(2, 200))
    assert macro_f1(confusion(truth, guess, 6)) == pytest.approx(f1_score(truth, guess, average="macro"))


@pytest.mark.parametrize("rule", ["balanced", "macro-f1"])
def test_the_label_rules_beat_the_likeliest_level_on_macro_f1(rule):
    skill, random = Skill(1, 3), np.random.default_rng(0)
    for _ in range(100):
        probabilities, truth = draws(random, 100)
        skill.score(
            0, truth, truth, skill.decide(probabilities[None], rule, 1)[0], np.stack([probabilities] * 4)
        )
    probabilities, truth = draws(random, 20_000)
    chosen, likeliest = (skill.decide(probabilities[None], one, 1)[0] for one in (rule, "likeliest"))
    assert macro_f1(confusion(truth, chosen, 3)) > macro_f1(confusion(truth, likeliest, 3)) + 0.04


def test_labels_follow_a_change_of_regime_before_its_outcomes_arrive():
    skill, random = Skill(1, 3), np.random.default_rng(0)
    for _ in range(20):
        probabilities, truth = draws(random, 100)
        labels = skill.decide(probabilities[None], "macro-f1", 1)[0]
        skill.score(0, truth, truth, labels, np.stack([probabilities] * 4))
    # The common level becomes the rare one.
    probabilities, truth = draws(random, 2000)
    probabilities, truth = probabilities[None, :, ::-1], 2 - truth
    first, *_, last = (skill.decide(probabilities, "macro-f1", 1)[0] for _ in range(10))
    assert macro_f1(confusion(truth, last, 3)) > macro_f1(confusion(truth, first, 3)) + 0.1


def test_a_horizon_that_is_warming_up_names_no_level_on_the_prior_alone():
    skill, prior = Skill(1, 3), np.tile([0.74, 0.13, 0.13], (1, 50, 1))
    assert not any(skill.decide(prior, "macro-f1", 100).any() for _ in range(30))


def test_the_blend_finds_the_share_that_gives_the_true_probabilities():
    skill, random = Skill(1, 3), np.random.default_rng(0)
    for _ in range(100):
        online, local = random.dirichlet([0.5] * 3, (2, 200))
        blend = 0.7 * online + 0.3 * local
        truth = (random.random((200, 1)) > blend.cumsum(1)).sum(1)
        skill.score(0, truth, truth, truth, np.stack([online, local, blend, blend]))
    assert skill.shares()[0] == pytest.approx([0.3], abs=0.03)


@pytest.mark.parametrize(("informed", "share"), [(True, 0), (False, 1)])
def test_persistence_takes_over_from_models_that_know_less(informed, share):
    skill, random = Skill(1, 3), np.random.default_rng(0)
    for _ in range(100):
        before, local_probabilities = random.integers(3, size=200), random.dirichlet([0.5] * 3, 200)
        chances = local_probabilities if informed else staying(before, 3)
        truth = (random.random((200, 1)) > chances.cumsum(1)).sum(1)
        skill.score(0, truth, before, truth, np.stack([local_probabilities] * 4))
    assert skill.shares()[1] == pytest.approx([share], abs=0.03)
