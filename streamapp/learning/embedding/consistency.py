"""The consistency (35) of views, and the sample weights (37) and (38) made from it."""

import numpy as np

from streamapp.domains.learning import Weighting
from streamapp.state.arrays import Bools, Floats

_TINY = 1e-12


def consistency(queries: Floats | Bools, samples: Floats | Bools, weights: Floats, clashes: Bools) -> Floats:
    """(35) of each query with each sample: the weighted share of invariant entailments, less 1 on a clash.

    Queries and samples are bags of entailments, one a row. Leading axes broadcast.

    >>> bags = np.array([[1, 1, 0], [0, 1, 1]], dtype=bool)
    >>> consistency(bags[:1], bags, np.array([2.0, 1.0, 1.0]), np.array([[False, True]])).round(2)
    array([[ 1.  , -0.75]])
    """
    weights = np.abs(weights)[..., None, :]
    weighted = queries * weights
    columns = np.swapaxes(samples.astype(weights.dtype, copy=False), -1, -2)
    invariant: Floats = weighted @ columns
    either = weights @ columns - invariant
    either += weighted.sum(-1, keepdims=True) + _TINY
    invariant += _TINY  # two empty bags are the same bag
    invariant /= either
    invariant -= clashes
    return invariant


def sample_weights(consistencies: Floats, weighting: Weighting) -> Floats:
    """
    >>> sample_weights(np.array([0.5, -0.25]), "consistent")
    array([0.5, 0. ])
    >>> sample_weights(np.array([0.5, -0.25]), "inconsistent")
    array([0.  , 0.25])
    """
    if weighting == "uniform":
        return np.ones_like(consistencies)
    weights: Floats = np.maximum(consistencies if weighting == "consistent" else -consistencies, 0)
    return weights
