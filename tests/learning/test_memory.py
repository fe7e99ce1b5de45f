import numpy as np
import pytest

from streamapp.learning.embedding.memory import Memory, choose_samples, sample_type
from streamapp.learning.embedding.vocabulary import Vocabulary
from streamapp.state.slots import Slots


@pytest.mark.parametrize(("kappa", "drifted"), [(0.1, 50), (0.9, 450)])
def test_algorithm_3_takes_the_latest_snapshot_and_kappa_n_drifted_samples(kappa, drifted):
    random = np.random.default_rng(0)
    drift = random.choice([0, 0, 0.1, 0.9], 5000)
    chosen = choose_samples(np.arange(5000), drift, 500, kappa, random)
    assert len(set(chosen)) == 500
    assert 4999 in chosen
    assert (drift[chosen] > 0).sum() == drifted
    assert (drift[chosen] == 0.9).sum() > 3 * (drift[chosen] == 0.1).sum()


def test_calm_samples_fill_in_when_drifts_are_few():
    drift = (np.arange(1000) < 7) * 0.5
    chosen = choose_samples(np.arange(1000), drift, 100, 0.9, np.random.default_rng(0))
    assert (len(set(chosen)), (drift[chosen] > 0).sum()) == (100, 7)


def test_a_full_memory_keeps_old_and_new_samples_and_all_that_wait_for_a_label():
    dtype, random, waiting = sample_type(1, 1, 1, 1), np.random.default_rng(0), {}
    memory = Memory(300, dtype, longest_horizon=10)
    for window in range(500):
        samples = np.zeros(5, dtype)
        samples["window"] = window
        released = waiting.pop(window - 10, np.zeros(0, int))
        waiting[window] = memory.admit(samples, list("abcde"), released, random)
        assert len(waiting[window]) == 5
        assert all((memory.samples["window"][rows] == when).all() for when, rows in waiting.items())
    assert len(memory.samples) == 300
    assert np.histogram(memory.samples["window"], 4, (0, 500))[0].min() > 20


def test_a_common_newcomer_displaces_a_rare_term_however_many_pass_by():
    vocabulary = Vocabulary(2)
    vocabulary.encode([["steady", "rare"]])
    for window in range(200):
        vocabulary.encode([["steady", f"passing {window}", *(["new"] if window > 100 else [])]])
        vocabulary.renew()
        assert len(vocabulary.waiting) <= 8
    assert vocabulary.terms() == ["steady", "new"]


def test_a_new_entity_takes_the_row_of_the_one_unseen_for_longest():
    slots = Slots(3)
    slots.assign(["a", "b", "c"])
    slots.assign(["a"])
    rows, fresh = slots.assign(["d", "b"])
    assert (rows.tolist(), fresh) == ([2, 1], [2])
