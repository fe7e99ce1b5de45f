import numpy as np
import pytest

from streamapp.learning.embedding.clashes import ClashTable
from streamapp.learning.embedding.consistency import consistency
from streamapp.learning.embedding.weights import level_changes
from tests.paper_example import Q, R, is_a, link, paper_reasoner, union


def test_example_8_pairs_are_consistent_when_the_level_changes_alike():
    cleared, disrupted = 0, 1
    levels = np.array([disrupted, cleared, disrupted, cleared])
    changes = level_changes(levels[:-1], levels[1:], 2)
    assert changes[0] == changes[2]
    assert changes[1] != changes[2]


def test_example_10_consistency_vector_with_the_weights_of_example_9():
    weights = {
        is_a("r1", "ClearedRoad"): 0.89,
        is_a("r2", "ClearedRoad"): 0.92,
        is_a("r2", "DisruptedRoad"): 1.13,
        link("r1", "with", "b0"): 0.02,
        link("r2", "with", "b0"): 0.12,
    }
    reasoner, stream = paper_reasoner(), union(Q, R)
    bags = np.array([[fact in reasoner.materialise(one).entailments for fact in weights] for one in stream])
    table = ClashTable(reasoner)
    cores = table.number([reasoner.clash_core(one) for one in stream])

    vector = consistency(bags[3:], bags, np.array([*weights.values()]), table.between(cores[3:], cores))
    assert vector[0] == pytest.approx([0, -0.94, 1, 1], abs=0.005)
