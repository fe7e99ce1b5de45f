"""Scores published forecasts against the levels that followed, in bounded memory."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from streamapp.domains import Pack
from streamapp.learning.scoring.skill import brier, confusion
from streamapp.records import Observed, Prediction, Scores
from streamapp.state.arrays import Floats, Ints
from streamapp.times import to_seconds

DAY = 86_400
MOST_PERIODS = 120
BINS = 10
FORECASTERS = ("streamapp", "persistence", "yesterday")


class Totals(NamedTuple):
    """Each array's first axis is the horizon."""

    transitions: Ints
    """From the level at the time of the forecast to that at the horizon."""
    brier: Floats
    """Summed: of the forecasts, and of the transitions that had been seen when each was made."""
    calibration: Floats
    """By bin of probability: the count, the sum of the probabilities, and how many came true."""
    covered: Ints
    """Values within the interval."""


class _Waiting(NamedTuple):
    predictions: list[Prediction]
    observed: dict[str, Observed]
    table: Floats


class Scorecard:
    """Takes a window's predictions, and then its scores record, which says what was observed."""

    def __init__(self, pack: Pack) -> None:
        self._levels = {label: level for level, label in enumerate(pack.target.levels)}
        self._horizons = [int(horizon) for horizon in pack.target.horizons]
        horizons, levels = len(self._horizons), len(self._levels)
        self.totals = Totals(
            np.zeros((horizons, levels, levels), np.int64),
            np.zeros((horizons, 2)),
            np.zeros((horizons, 3, BINS)),
            np.zeros(horizons, np.int64),
        )
        self.period_s = int(pack.window.size)
        self.periods: dict[int, Ints] = {}
        """By the period's start: confusion counts by horizon and forecaster."""
        self._shape = horizons, len(FORECASTERS), levels, levels
        self._new: defaultdict[int, list[Prediction]] = defaultdict(list)
        self._waiting: defaultdict[str, dict[tuple[int, int], _Waiting]] = defaultdict(dict)
        self._past: defaultdict[str, dict[int, dict[str, Observed]]] = defaultdict(dict)

    def add_prediction(self, prediction: Prediction) -> None:
        self._new[prediction.horizon_s].append(prediction)

    def add_scores(self, scores: Scores) -> None:
        now = to_seconds(scores.window_start)
        waiting, past = self._waiting[scores.stream], self._past[scores.stream]
        for horizon, span in enumerate(self._horizons):
            if due := waiting.pop((now, horizon), None):
                # Beyond a day's horizon, yesterday is not known yet; the latest known day stands in.
                self._score(now, horizon, due, scores.observed, past.get(now + span // -DAY * DAY, {}))
            counts = self.totals.transitions[horizon] + 0.5
            table = counts / counts.sum(1, keepdims=True)
            waiting[now + span, horizon] = _Waiting(self._new.pop(span, []), scores.observed, table)
        past[now] = scores.observed
        while (oldest := next(iter(past))) < now - max(self._horizons) - DAY:
            del past[oldest]
            for horizon, span in enumerate(self._horizons):
                waiting.pop((oldest + span, horizon), None)

    def confusions(self) -> Ints:
        """Of the whole run, by horizon and forecaster."""
        return sum(self.periods.values(), np.zeros(self._shape, np.int64))

    def _score(
        self,
        now: int,
        horizon: int,
        due: _Waiting,
        observed: dict[str, Observed],
        yesterday: dict[str, Observed],
    ) -> None:
        made = [prediction for prediction in due.predictions if prediction.entity in observed]
        if not made:
            return
        level, totals = self._levels, self.totals
        rows = []
        for prediction in made:
            outcome, then = observed[prediction.entity], due.observed[prediction.entity]
            usual = yesterday.get(prediction.entity, then)
            rows.append(
                (level[outcome.label], level[prediction.label], level[then.label], level[usual.label])
            )
            totals.covered[horizon] += prediction.interval[0] <= outcome.value <= prediction.interval[1]
        truth, *guesses = np.array(rows).T
        self._period(now)[horizon] += np.array([confusion(truth, guess, len(level)) for guess in guesses])
        totals.transitions[horizon] += confusion(guesses[1], truth, len(level))

        probabilities = np.array([list(prediction.probabilities.values()) for prediction in made])
        totals.brier[horizon] += brier(np.stack([probabilities, due.table[guesses[1]]]), truth).sum(1)
        bins = np.minimum(probabilities.ravel() * BINS, BINS - 1).astype(int)
        amounts = None, probabilities.ravel(), np.eye(len(level))[truth].ravel()
        totals.calibration[horizon] += [np.bincount(bins, amount, BINS) for amount in amounts]

    def _period(self, time: int) -> Ints:
        while len(self.periods) > MOST_PERIODS:
            self.period_s *= 2
            shorter, self.periods = self.periods, {}
            for start, counts in shorter.items():
                merged = start - start % self.period_s
                self.periods[merged] = self.periods.get(merged, 0) + counts
        return self.periods.setdefault(time - time % self.period_s, np.zeros(self._shape, np.int64))
