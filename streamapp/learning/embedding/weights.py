"""Entailment weights, learned by Algorithm 2 for as long as the stream runs."""

import numpy as np

from streamapp.state.arrays import Bools, Floats, Ints, Random

BATCH = 256
RATE = 0.3
# A weight's gradient is proportional to it. Without a pull towards equal weights, the few strongest
# entailments would take everything, and the rest could never come back.
PULL = 0.015


def level_changes(before: Ints, after: Ints, levels: int) -> Ints:
    """Definition 9: two samples are a consistent pair when they have the same number here."""
    return before.astype(np.int64) * levels + after


def learn_weights(
    weights: Floats, bags: Bools, before: Ints, after: Ints, *, margin: float, iterations: int, random: Random
) -> Floats:
    """Descends the loss (34) from ``weights``, so that samples whose level changed alike lie close."""
    changes = level_changes(before, after, int(after.max()) + 1)
    order = np.argsort(changes, kind="stable")
    bags, changes, before = bags[order], changes[order], before[order]
    varying = bags.any(0) & ~bags.all(0)
    equal = varying / np.sqrt(max(varying.sum(), 1))
    for _ in range(iterations):
        heads = random.integers(len(bags), size=BATCH)
        positive = _peers(changes, heads, random)
        # Negatives start from the head's level too, or that level would be all there is to learn.
        negative = _peers(before, heads, random)
        valid = (changes[negative] != changes[heads]) & (positive != heads)
        if valid.any():
            head = bags[heads[valid]]
            apart = head ^ bags[positive[valid]], head ^ bags[negative[valid]]
            weights = np.abs(
                weights - RATE * loss_gradient(weights, *apart, margin) + PULL * (equal - weights)
            )
            weights /= np.linalg.norm(weights)
    return weights


def loss_gradient(weights: Floats, positive: Bools, negative: Bools, margin: float) -> Floats:
    """Of (34), as a mean over pairs of pairs. A row marks the entailments on which a pair differs."""
    near, far = (np.sqrt(differs @ weights**2 + 1e-6) for differs in (positive, negative))
    violated = margin + near - far > 0
    gradient: Floats = weights * ((violated / near) @ positive - (violated / far) @ negative) / len(near)
    return gradient


def _peers(ordered: Ints, heads: Ints, random: Random) -> Ints:
    """For each head, a random position that holds the same key."""
    keys = ordered[heads]
    return np.asarray(random.integers(ordered.searchsorted(keys), ordered.searchsorted(keys, "right")))
