"""What is learned from scoring past forecasts: running scores, the blend, and the choice of label."""

from itertools import compress

import numpy as np

from streamapp.compiled import Doubles1, Doubles2, Doubles3, Longs1, Longs2, kernel
from streamapp.domains.learning import Decision
from streamapp.learning.blending.distribution import staying
from streamapp.state.arrays import Floats, Ints, Stored

SCORE_HALF_LIFE = 500
LONGEST_RECALL = 8000
_KEPT = 0.5 ** (1 / SCORE_HALF_LIFE)


def confusion(truth: Ints, guess: Ints, levels: int) -> Ints:
    """Counts by true level (rows) and forecast level."""
    return np.bincount(truth.astype(np.int64) * levels + guess, minlength=levels**2).reshape(levels, levels)


def macro_f1(counts: Floats | Ints) -> float:
    """The mean F1 of the levels that occurred or were forecast.

    >>> macro_f1(np.array([[3, 1, 0], [1, 1, 0], [0, 0, 0]]))
    0.625
    """
    return _macro_f1(counts.astype(np.float64, copy=False))


def brier(probabilities: Floats, truth: Ints) -> Floats:
    """Of each forecast, summed over the levels: 0 is perfect and 2 is the worst."""
    errors: Floats = ((probabilities - np.eye(probabilities.shape[-1])[truth]) ** 2).sum(-1)
    return errors


def balanced_labels(probabilities: Floats, counts: Floats | Ints) -> Ints:
    """Favours rare levels by the square root of how often each has been observed.

    >>> balanced_labels(np.array([[0.7, 0.3], [0.9, 0.1]]), np.array([900, 100]))
    array([1, 0])
    """
    return np.asarray((probabilities / np.sqrt(counts + 0.01 * counts.sum(-1, keepdims=True) + 5)).argmax(-1))


class Skill(Stored):
    """Every array's first axis is the horizon."""

    stored = (
        "windows",
        "scored",
        "recent",
        "persistence",
        "squared_error",
        "lasting",
        "observed",
        "blending",
        "intervals",
    )
    free_of_levels = ("windows", "blending", "intervals")
    """What still holds when the levels change."""

    def __init__(self, horizons: int, levels: int) -> None:
        self.levels, self._staying = levels, staying(np.arange(levels), levels)
        self.windows = np.zeros(horizons, np.int64)
        self.scored = np.zeros(horizons, np.int64)
        self.recent = np.zeros((horizons, levels, levels))
        self.persistence = np.zeros_like(self.recent)
        self.squared_error = np.zeros(horizons)
        self.lasting = np.zeros_like(self.recent)
        self.observed = np.zeros((horizons, levels))
        self.blending = np.zeros((horizons, 2, 2))
        """For each of the two blends, the sums whose quotient is its best share."""
        self.intervals = np.zeros((horizons, 2))
        """Fading counts of the 80% intervals that have had an outcome, and of those that held it."""

    def score(self, horizon: int, truth: Ints, before: Ints, labels: Ints, probabilities: Floats) -> None:
        """Takes a window's forecasts. The probabilities are online, local, their blend, and the published."""
        self.windows[horizon] = windows = int(self.windows[horizon]) + 1
        self.scored[horizon] += len(truth)
        # A young stream forgets fast, as its models soon outgrow their first forecasts.
        keep = 1 - max(3 / (windows + 3), 1 / LONGEST_RECALL)
        squared_error = _score(
            np.array([truth, before, labels], np.int64),
            probabilities.astype(np.float64),
            self._staying,
            keep,
            self.recent[horizon],
            self.persistence[horizon],
            self.observed[horizon],
            self.lasting[horizon],
            self.blending[horizon],
        )
        self.squared_error[horizon] = _KEPT * self.squared_error[horizon] + squared_error

    def score_intervals(self, horizon: int, outcomes: Floats, intervals: Floats) -> None:
        """An interval is NaN if the release that made its forecast did not keep it.

        >>> skill = Skill(horizons=2, levels=2)
        >>> skill.score_intervals(0, np.array([1, 5, 5]), np.array([[1, 2], [1, 2], [np.nan, np.nan]]))
        >>> skill.coverage(0), skill.coverage(1)
        (0.5, None)
        """
        _count_held(self.intervals[horizon], outcomes.astype(np.float64), intervals)

    def coverage(self, horizon: int) -> float | None:
        scored, held = self.intervals[horizon].tolist()
        return round(held / scored, 4) if scored else None

    def shares(self) -> Floats:
        """Those that would have had the best Brier score, and 1 until there is a score.

        The first is the local model's, beside the online one. The second is persistence's, beside both.
        """
        best = [[(shared + 1) / (whole + 1) for shared, whole in own] for own in self.blending.tolist()]
        return np.array(
            [[min(max(own[n], least), 1.0) for own in best] for n, least in enumerate((0.1, 0.0))]
        )

    def decide(self, probabilities: Floats, decision: Decision, warm_up: int) -> Ints:
        if decision == "likeliest":
            return np.asarray(probabilities.argmax(-1))
        warm = [decision == "macro-f1" and count >= max(warm_up, 1) for count in self.windows.tolist()]
        if all(warm):
            labels: Ints = np.empty(probabilities.shape[:2], np.int64)
        else:
            labels = balanced_labels(probabilities, self.observed[:, None])
        for horizon in compress(range(len(warm)), warm):
            _best_for_f1(probabilities[horizon], self.lasting[horizon], labels[horizon])
        return labels


@kernel
def _macro_f1(counts: Doubles2) -> float:
    total = present = 0.0
    for level in range(len(counts)):
        size = 0.0
        for other in range(len(counts)):
            size += counts[level, other] + counts[other, level]
        if size > 0:
            total, present = total + 2 * counts[level, level] / size, present + 1
    return total / present


@kernel
def _score(
    levels: Longs2,
    probabilities: Doubles3,
    priors: Doubles2,
    keep: float,
    recent: Doubles2,
    persistence: Doubles2,
    observed: Doubles1,
    lasting: Doubles2,
    blending: Doubles2,
) -> float:
    """Fades one horizon's sums and adds a window to them. Returns the window's squared error."""
    for level in range(len(observed)):
        observed[level] *= 1 - 1 / LONGEST_RECALL
        for other in range(len(observed)):
            recent[level, other] *= _KEPT
            persistence[level, other] *= _KEPT
            lasting[level, other] *= keep
    for blend in range(2):
        blending[blend, 0] *= keep
        blending[blend, 1] *= keep
    truth, before, labels, squared_error = levels[0], levels[1], levels[2], 0.0
    for n in range(len(truth)):
        recent[truth[n], labels[n]] += 1
        persistence[truth[n], before[n]] += 1
        lasting[truth[n], labels[n]] += 1
        observed[truth[n]] += 1
        for level in range(len(observed)):
            came, own = level == truth[n], probabilities[:, n, level]
            squared_error += (came - own[3]) ** 2
            for blend in range(2):
                gap = (priors[before[n], level] if blend else own[1]) - own[2 * blend]
                blending[blend, 0] += (came - own[2 * blend]) * gap
                blending[blend, 1] += gap * gap
    return squared_error


@kernel
def _count_held(counts: Doubles1, outcomes: Doubles1, intervals: Doubles2) -> None:
    counts[0] *= _KEPT
    counts[1] *= _KEPT
    for n in range(len(outcomes)):
        counts[0] += intervals[n, 0] <= intervals[n, 1]
        counts[1] += intervals[n, 0] <= outcomes[n] <= intervals[n, 1]


@kernel
def _best_for_f1(probabilities: Doubles2, lasting: Doubles2, labels: Longs1) -> None:
    """Finds the labels that are expected to add the most to macro-F1, going by how past labels fared.

    Naming level k adds 2p to its F1's numerator and 1 to the denominator, so F1 moves by
    (2p − F1) / denominator. A few imagined hits for each level keep an unseen one from winning.
    """
    levels, prior = len(lasting), 10.0
    sizes, scores = np.zeros(levels), np.empty(levels)
    for level in range(levels):
        for other in range(levels):
            prior += 0.01 * lasting[level, other]
            sizes[level] += lasting[level, other] + lasting[other, level]
    for level in range(levels):
        sizes[level] += prior
        scores[level] = (2 * lasting[level, level] + 0.4 * prior) / sizes[level]
    for n in range(len(labels)):
        best, labels[n] = -np.inf, 0
        for level in range(levels):
            gain = (2 * probabilities[n, level] - scores[level]) / sizes[level]
            if gain > best:
                best, labels[n] = gain, level
        # Outcomes come a horizon late. Until then, what is expected of the labels keeps them in step.
        for level in range(levels):
            lasting[level, labels[n]] += probabilities[n, level]
