"""Test-then-train with delayed labels, on arrays."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from streamapp.compiled import Doubles1, Shorts1, kernel
from streamapp.domains.learning import Learning
from streamapp.learning.blending.calibration import Calibration
from streamapp.learning.blending.distribution import Mixer
from streamapp.learning.blending.effects import Circumstances, Counterfactuals
from streamapp.learning.blending.plain import plain_forecast
from streamapp.learning.embedding.batches import Batch
from streamapp.learning.embedding.embedder import Embedder
from streamapp.learning.embedding.memory import Memory, Samples
from streamapp.learning.models.local import LocalModel
from streamapp.learning.models.online import OnlineModel, ReplayedNetwork
from streamapp.learning.models.plugin import PluginModel
from streamapp.learning.scoring.skill import Skill
from streamapp.learning.task import Task
from streamapp.reasoning import Reasoner
from streamapp.state import State
from streamapp.state.arrays import Bools, Floats, Ints, Random, Stored
from streamapp.usual.scales import compress

CIRCUMSTANCES = 3
LATEST_VIEWS = 32
CHUNK = 64
"""Entities that are forecast together. Their arrays fit the processor's cache."""
GENERATORS = 32
YOUNG_WINDOWS = 720
UNPROVEN_SHARE = 0.05
"""A young stream's models are unproven while persistence has more than this share of the blend."""
UNFORECAST = -1
"""The label of a waiting sample at a horizon that was added after it."""


class Waiting(NamedTuple):
    """A window's remembered samples, with what was forecast for them."""

    rows: Ints
    labels: Ints
    probabilities: Floats
    """By horizon: the online model's, the local model's, their blend, and the published."""
    intervals: Floats


class Forecasts(NamedTuple):
    """By horizon, then entity."""

    labels: Ints
    candidates: Floats
    """Level probabilities, as in Waiting."""
    expected: Floats
    intervals: Floats
    precedents: Ints
    """The most consistent of the local model's samples."""
    consistencies: Floats
    effects: Floats
    """In the target's unit: of each circumstance, and last of the present departure."""
    causes: Ints
    """The input that counts most in each circumstance."""
    excess: Floats
    """How far that input is from what is typical."""
    bags: Bools
    """By entity alone."""

    @property
    def probabilities(self) -> Floats:
        return self.candidates[:, :, -1]


class Learner(Stored):
    """Blends an online model with Algorithm 3's and with persistence, in the shares that have served best."""

    stored = (
        "embedder",
        "memory",
        "online",
        "local",
        "circumstances",
        "calibration",
        "skill",
        "steps",
        "refit_due",
    )

    def __init__(self, task: Task, settings: Learning, reasoner: Reasoner) -> None:
        self.task, self._settings = task, settings
        self.embedder = Embedder(task, settings, reasoner)
        self.memory = Memory(settings.memory, self.embedder.dtype, max(task.horizons))
        model = PluginModel if settings.model else ReplayedNetwork
        self.online: OnlineModel = model(task, settings, self.embedder, self.memory)
        self.local = LocalModel(task.horizons, self.embedder.width, settings.vocabulary)
        self.circumstances = Circumstances(
            task.columns, len(task.horizons), self.embedder.width, settings.vocabulary
        )
        self._mixer, self.calibration = Mixer(task, settings.knee), Calibration(task.horizons)
        self.skill = Skill(len(task.horizons), task.levels)
        self._levels = np.arange(task.levels, dtype=np.float32)
        self._generators: dict[int, Random] = {}
        self.steps = 0
        self.refit_due = 0
        self.waiting: dict[int, Waiting] = {}

    def step(self, batch: Batch, nameable: Callable[[], Bools] | None = None) -> Forecasts:
        """Learns from the labels that the window brings, and then forecasts from it.

        `nameable` gives, by entity, the entailments that may be reasons. Without it, there are no effects.
        """
        random = self._random()
        refitting = self.steps == self.refit_due
        if refitting:
            self.embedder.make_room(self.memory)
        samples = self.embedder.embed(batch)
        order = random.permutation(len(samples))
        latest = samples.take(order[:LATEST_VIEWS])

        self.online.learn(self._take_outcomes(batch, samples), latest, random)
        if refitting:
            self._refit(latest, random)

        shares = self._shares()
        candidates, *rest = self._forecast_all(samples, nameable() if nameable else None, shares)
        labels = self._labels(batch, candidates[:, :, -1], rest[0], shares)
        forecasts = Forecasts._make([labels, candidates, *rest, samples["bag"]])
        self._remember(batch, samples, order[: self.memory.per_window], forecasts, random)
        self.steps += 1
        if self.steps == self.refit_due:
            self.online.retire()
        return forecasts

    def state(self) -> State:
        # Forecasts that have been scored are blanked, and so take no room once compressed.
        latest, distances, waiting = max(self.waiting, default=0), np.array(self.task.horizons), []
        for window, (rows, labels, probabilities, intervals) in self.waiting.items():
            probabilities, intervals = probabilities.copy(), intervals.copy()
            probabilities[window + distances <= latest] = intervals[window + distances <= latest] = 0
            waiting.append((window, rows, labels, probabilities, intervals))
        return super().state() | {"waiting": waiting}

    def restore(self, state: State) -> None:
        super().restore(state)
        self.waiting = {window: Waiting(*rest) for window, *rest in state["waiting"]}
        self.online.retire()
        if self._settings.model:
            self.refit_due = self.steps

    def _random(self) -> Random:
        """This step's own generator. Many at a time take a fraction as long to make."""
        if self.steps not in self._generators:
            steps = range(self.steps, self.steps + GENERATORS)
            self._generators = {step: np.random.default_rng([self._settings.seed, step]) for step in steps}
        return self._generators.pop(self.steps)

    def _labels(self, batch: Batch, probabilities: Floats, expected: Floats, shares: Floats) -> Ints:
        """Favouring rare levels pays only once the probabilities can be trusted."""
        settings = self._settings
        labels = self.skill.decide(probabilities, settings.decision, settings.warm_up)
        if settings.decision == "likeliest" or min(self.skill.windows.tolist()) >= YOUNG_WINDOWS:
            return labels
        young = (self.skill.windows < YOUNG_WINDOWS) & (shares[1] > UNPROVEN_SHARE)
        plain = plain_forecast(batch, self.task.columns, compress(expected, settings.knee))
        return np.where(young[:, None], self.embedder.cuts.searchsorted(plain), labels)

    def _take_outcomes(self, batch: Batch, now: Samples) -> list[Ints]:
        """Gives waiting samples their labels and scores their forecasts. Returns their rows by horizon."""
        places = {entity: place for place, entity in enumerate(batch.entities)}
        names, levels, values, fresh = self.memory.entities, now["level"], now["value"], list[Ints]()
        befores, outcomes, results = (self.memory.samples[name] for name in ("level", "outcome", "result"))
        for horizon, distance in enumerate(self.task.horizons):
            waiting = self.waiting.get(batch.window - distance)
            if not waiting or UNFORECAST in waiting.labels[horizon].tolist():
                fresh.append(np.zeros(0, np.int64))
                continue
            sought = [places.get(names[row], -1) for row in waiting.rows.tolist()]
            found = np.array(sought, np.int64)
            present = (found >= 0).nonzero()[0] if -1 in sought else slice(None)
            rows, found = waiting.rows[present], found[present]
            fresh.append(rows)
            if len(rows):
                outcomes[rows, horizon] = truth = levels[found]
                results[rows, horizon] = values[found]
                candidates = waiting.probabilities[horizon, present].swapaxes(0, 1)
                self.skill.score(horizon, truth, befores[rows], waiting.labels[horizon, present], candidates)
                judged = batch.values[found], waiting.intervals[horizon, present]
                self.calibration.learn(horizon, *judged)
                self.skill.score_intervals(horizon, *judged)
        return fresh

    def _refit(self, latest: Samples, random: Random) -> None:
        settings = self._settings
        chosen = self.memory.choose(settings.samples, settings.kappa, self.embedder.fitting(latest), random)
        samples = [self.memory.samples.take(rows) for rows in chosen]
        for horizon, own in enumerate(samples):
            self.embedder.learn(horizon, own, random)
        padded = np.zeros((len(chosen), max(map(len, chosen))), np.int64)
        for horizon, rows in enumerate(chosen):
            padded[horizon, : len(rows)] = rows
        x, names = self.embedder.inputs(self.memory.samples, padded), self.memory.entities
        inputs = [x[horizon, : len(rows)] for horizon, rows in enumerate(chosen)]
        self.local.refit(samples, inputs, [[names[row] for row in rows.tolist()] for rows in chosen])
        self.circumstances.refit(inputs)
        self.online.refit(chosen, latest, random)
        # A young stream's memory grows too fast to wait for.
        self.refit_due = self.steps + min(settings.refit, 1 + self.steps // 16)

    def _forecast_all(self, samples: Samples, nameable: Bools | None, shares: Floats) -> Sequence[Any]:
        """The arrays of Forecasts, from `candidates` to `excess`."""
        if len(samples) <= CHUNK:
            return self._forecast(samples, nameable, shares)
        # Equal views that stand together share one search for their neighbours.
        order, parts = np.lexsort([*np.packbits(samples["bag"], axis=1).T, samples["core"]]), []
        for start in range(0, len(order), CHUNK):
            places = order[start : start + CHUNK]
            chunk = samples.take(places)
            parts.append(self._forecast(chunk, None if nameable is None else nameable[places], shares))
            samples["guess"][places] = chunk["guess"]
        back = order.argsort()
        return [np.concatenate(arrays, axis=1).take(back, axis=1) for arrays in zip(*parts, strict=True)]

    def _forecast(self, samples: Samples, nameable: Bools | None, shares: Floats) -> Sequence[Any]:
        """Runs the models on the real inputs, and on those with one circumstance after another taken away."""
        embedder, local = self.embedder, self.local
        x = embedder.inputs(samples)
        cases = Counterfactuals.none(x) if nameable is None else self._counterfactuals(x, nameable)
        online = self.online.predict(cases.variants)
        guesses = online @ self._levels
        samples["guess"] = guesses[..., 0].T

        neighbours = embedder.neighbours(samples, local.pool(embedder.weights))
        scenarios = local.forecast(x, samples, neighbours.places, neighbours.weights)
        moves, values, levels = _moved(
            samples["value"], samples["departure"], samples["level"], embedder.cuts, guesses.shape[-1]
        )
        shifts = local.shifts(scenarios, cases.changes, moves, guesses)
        distribution, means = self._mixer.mix(online, scenarios, shifts, values, levels, shares)
        distribution.candidates[:, :, -1], expected, intervals = self.calibration.apply(distribution)
        return (
            *(distribution.candidates, expected, intervals, neighbours.precedents, neighbours.consistencies),
            *(means[..., :-1] - means[..., 1:], cases.columns, cases.excess),
        )

    def _counterfactuals(self, x: Floats, nameable: Bools) -> Counterfactuals:
        no_departure = self.embedder.shared.score_of_zero(self.circumstances.departure)
        count = 0 if self._settings.model else CIRCUMSTANCES
        return self.circumstances.counterfactuals(x, self.local.coefficients, nameable, no_departure, count)

    def _shares(self) -> Floats:
        shares, fixed = self.skill.shares(), self._settings.local_share
        return shares if fixed is None else np.outer([fixed, 0], np.ones(shares.shape[1]))

    def _remember(
        self, batch: Batch, samples: Samples, places: Ints, forecasts: Forecasts, random: Random
    ) -> None:
        released: list[Ints] = [np.zeros(0, np.int64)]
        while self.waiting and (oldest := next(iter(self.waiting))) <= batch.window - max(self.task.horizons):
            released.append(self.waiting.pop(oldest).rows)
        entities = [batch.entities[place] for place in places.tolist()]
        self.embedder.coarsen(kept := samples.take(places))
        rows = self.memory.admit(kept, entities, np.concatenate(released), random)
        places = places[: len(rows)]
        labels, candidates = forecasts.labels.take(places, 1), forecasts.candidates.take(places, 1)
        self.waiting[batch.window] = Waiting(
            rows, labels.astype(np.int16), candidates.astype(np.float16), forecasts.intervals.take(places, 1)
        )


@kernel
def _moved(
    values: Doubles1, departures: Doubles1, levels: Shorts1, cuts: Doubles1, variants: int
) -> tuple[Floats, Floats, Ints]:
    """By entity and variant: the value's move, its result and that one's level. Only a last variant moves."""
    moves, moved = np.zeros((len(values), variants)), np.empty((len(values), variants))
    moved_levels = np.empty((len(values), variants), np.int64)
    for entity in range(len(values)):
        for variant in range(variants):
            moved[entity, variant], moved_levels[entity, variant] = values[entity], levels[entity]
        if variants > 1 and departures[entity]:
            moves[entity, -1], moved_levels[entity, -1] = -departures[entity], 0
            moved[entity, -1] -= departures[entity]
            for cut in cuts:
                moved_levels[entity, -1] += moved[entity, -1] > cut
    return moves, moved, moved_levels
