"""What is learned from scoring past forecasts: running scores, the blend, and the choice of label."""

import numpy as np

from streamapp.domains.learning import Decision
from streamapp.learning.blending.distribution import staying
from streamapp.state.arrays import Floats, Ints, Stored

SCORE_HALF_LIFE = 500
LONGEST_RECALL = 8000


def confusion(truth: Ints, guess: Ints, levels: int) -> Ints:
    """Counts by true level (rows) and forecast level."""
    return np.bincount(truth.astype(np.int64) * levels + guess, minlength=levels**2).reshape(levels, levels)


def macro_f1(counts: Floats | Ints) -> float:
    """The mean F1 of the levels that occurred or were forecast.

    >>> macro_f1(np.array([[3, 1, 0], [1, 1, 0], [0, 0, 0]]))
    0.625
    """
    sizes = counts.sum(0) + counts.sum(1)
    return float((2 * counts.diagonal()[sizes > 0] / sizes[sizes > 0]).mean())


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
        self.levels = levels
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
        self.windows[horizon] += 1
        self.scored[horizon] += len(truth)
        counts = confusion(truth, labels, self.levels)
        online, local, blended, published = np.eye(self.levels)[truth] - probabilities
        stayed = np.eye(self.levels)[truth] - staying(before, self.levels)

        keep = 0.5 ** (1 / SCORE_HALF_LIFE)
        self.recent[horizon] = keep * self.recent[horizon] + counts
        self.persistence[horizon] = keep * self.persistence[horizon] + confusion(truth, before, self.levels)
        self.squared_error[horizon] = keep * self.squared_error[horizon] + np.vdot(published, published)

        self.observed[horizon] = (1 - 1 / LONGEST_RECALL) * self.observed[horizon] + counts.sum(1)
        # A young stream forgets fast, as its models soon outgrow their first forecasts.
        keep = 1 - max(3 / (int(self.windows[horizon]) + 3), 1 / LONGEST_RECALL)
        self.lasting[horizon] = keep * self.lasting[horizon] + counts
        gaps = (online, online - local), (blended, blended - stayed)
        sums = [(np.vdot(errors, gap), np.vdot(gap, gap)) for errors, gap in gaps]
        self.blending[horizon] = keep * self.blending[horizon] + sums

    def score_intervals(self, horizon: int, outcomes: Floats, intervals: Floats) -> None:
        """An interval is NaN if the release that made its forecast did not keep it.

        >>> skill = Skill(horizons=2, levels=2)
        >>> skill.score_intervals(0, np.array([1, 5, 5]), np.array([[1, 2], [1, 2], [np.nan, np.nan]]))
        >>> skill.coverage(0), skill.coverage(1)
        (0.5, None)
        """
        low, high = intervals.T
        counts = np.count_nonzero(low <= high), np.count_nonzero((low <= outcomes) & (outcomes <= high))
        self.intervals[horizon] = 0.5 ** (1 / SCORE_HALF_LIFE) * self.intervals[horizon] + counts

    def coverage(self, horizon: int) -> float | None:
        scored, held = self.intervals[horizon].tolist()
        return round(held / scored, 4) if scored else None

    def shares(self) -> Floats:
        """Those that would have had the best Brier score, and 1 until there is a score.

        The first is the local model's, beside the online one. The second is persistence's, beside both.
        """
        local, persistence = ((self.blending[..., 0] + 1) / (self.blending[..., 1] + 1)).T
        return np.array([local.clip(0.1, 1), persistence.clip(0, 1)])

    def decide(self, probabilities: Floats, decision: Decision, warm_up: int) -> Ints:
        if decision == "likeliest":
            return np.asarray(probabilities.argmax(-1))
        labels = balanced_labels(probabilities, self.observed[:, None])
        if decision == "macro-f1":
            warm = (self.windows >= max(warm_up, 1))[:, None]
            labels = np.where(warm, self._best_for_f1(probabilities), labels)
            # Outcomes come a horizon late. Until then, what is expected of the labels keeps them in step.
            self.lasting += warm[..., None] * (probabilities.swapaxes(1, 2) @ np.eye(self.levels)[labels])
        return labels

    def _best_for_f1(self, probabilities: Floats) -> Ints:
        """The labels that are expected to add the most to macro-F1, going by how past labels fared.

        Naming level k adds 2p to its F1's numerator and 1 to the denominator, so F1 moves by
        (2p − F1) / denominator. A few imagined hits for each level keep an unseen one from winning.
        """
        prior = 10 + 0.01 * self.lasting.sum((1, 2))[:, None]
        sizes = self.lasting.sum(1) + self.lasting.sum(2) + prior
        scores = (2 * self.lasting.diagonal(axis1=1, axis2=2) + 0.4 * prior) / sizes
        labels: Ints = ((2 * probabilities - scores[:, None]) / sizes[:, None]).argmax(-1)
        return labels
