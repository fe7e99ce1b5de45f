"""Test-then-train with delayed labels, on arrays."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from streamapp.domains.learning import Learning
from streamapp.learning.blending.calibration import Calibration
from streamapp.learning.blending.distribution import Distribution, Mixer
from streamapp.learning.blending.effects import Circumstances
from streamapp.learning.blending.plain import plain_forecast
from streamapp.learning.embedding.batches import Batch
from streamapp.learning.embedding.consistency import sample_weights
from streamapp.learning.embedding.embedder import Embedder
from streamapp.learning.embedding.memory import Memory, Samples
from streamapp.learning.models.local import LocalModel, Scenarios
from streamapp.learning.models.online import OnlineModel, ReplayedNetwork
from streamapp.learning.models.plugin import PluginModel
from streamapp.learning.scoring.skill import Skill
from streamapp.learning.task import Task
from streamapp.reasoning import Reasoner
from streamapp.state import State
from streamapp.state.arrays import Bools, Floats, Ints, Random, Stored
from streamapp.usual.scales import compress

PRECEDENTS = 2
CIRCUMSTANCES = 3
LATEST_VIEWS = 32
CHUNK = 64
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
        self.steps = 0
        self.refit_due = 0
        self.waiting: dict[int, Waiting] = {}

    def step(self, batch: Batch, nameable: Callable[[], Bools] | None = None) -> Forecasts:
        """Learns from the labels that the window brings, and then forecasts from it.

        `nameable` gives, by entity, the entailments that may be reasons. Without it, there are no effects.
        """
        random = np.random.default_rng([self._settings.seed, self.steps])
        refitting = self.steps == self.refit_due
        if refitting:
            self.embedder.make_room(self.memory)
        samples = self.embedder.embed(batch)
        order = random.permutation(len(samples))
        latest = samples[order[:LATEST_VIEWS]]

        self.online.learn(self._take_outcomes(batch, samples), latest, random)
        if refitting:
            self._refit(latest, random)

        named = nameable() if nameable else None
        chunks = [slice(start, start + CHUNK) for start in range(0, len(samples), CHUNK)]
        parts = [self._forecast(samples[chunk], None if named is None else named[chunk]) for chunk in chunks]
        candidates, *rest = (np.concatenate(arrays, axis=1) for arrays in zip(*parts, strict=True))
        labels = self._labels(batch, candidates[:, :, -1], expected=rest[0])
        forecasts = Forecasts._make([labels, candidates, *rest, samples["bag"]])
        self._remember(batch, samples, order[: self.memory.per_window], forecasts, random)
        self.steps += 1
        if self.steps == self.refit_due:
            self.online.retire()
        return forecasts

    def state(self) -> State:
        return super().state() | {"waiting": [(window, *rest) for window, rest in self.waiting.items()]}

    def restore(self, state: State) -> None:
        super().restore(state)
        self.waiting = {window: Waiting(*rest) for window, *rest in state["waiting"]}
        self.online.retire()
        if self._settings.model:
            self.refit_due = self.steps

    def _labels(self, batch: Batch, probabilities: Floats, expected: Floats) -> Ints:
        """Favouring rare levels pays only once the probabilities can be trusted."""
        settings = self._settings
        labels = self.skill.decide(probabilities, settings.decision, settings.warm_up)
        young = (self.skill.windows < YOUNG_WINDOWS) & (self._shares()[1] > UNPROVEN_SHARE)
        if settings.decision == "likeliest" or not young.any():
            return labels
        plain = plain_forecast(batch, self.task.columns, compress(expected, settings.knee))
        return np.where(young[:, None], self.embedder.cuts.searchsorted(plain), labels)

    def _take_outcomes(self, batch: Batch, now: Samples) -> list[Ints]:
        """Gives waiting samples their labels and scores their forecasts. Returns their rows by horizon."""
        places = {entity: place for place, entity in enumerate(batch.entities)}
        remembered, names, fresh = self.memory.samples, self.memory.entities, []
        for horizon, distance in enumerate(self.task.horizons):
            waiting = self.waiting.get(batch.window - distance)
            if waiting and UNFORECAST in waiting.labels[horizon]:
                waiting = None
            rows = waiting.rows if waiting else np.zeros(0, np.int64)
            found = np.array([places.get(names[row], -1) for row in rows.tolist()], np.int64)
            present = found >= 0
            rows, found = rows[present], found[present]
            fresh.append(rows)
            if waiting and len(rows):
                remembered["outcome"][rows, horizon] = truth = now["level"][found]
                remembered["result"][rows, horizon] = now["value"][found]
                candidates = waiting.probabilities[horizon, present].swapaxes(0, 1)
                self.skill.score(
                    horizon, truth, remembered["level"][rows], waiting.labels[horizon, present], candidates
                )
                outcomes = batch.values[found], waiting.intervals[horizon, present]
                self.calibration.learn(horizon, *outcomes)
                self.skill.score_intervals(horizon, *outcomes)
        return fresh

    def _refit(self, latest: Samples, random: Random) -> None:
        settings = self._settings
        chosen = self.memory.choose(settings.samples, settings.kappa, self.embedder.fitting(latest), random)
        sizes = [len(rows) for rows in chosen]
        padded = np.zeros((len(chosen), max(sizes)), np.int64)
        for horizon, rows in enumerate(chosen):
            padded[horizon, : len(rows)] = rows
        stacked = self.memory.samples.take(padded)
        samples = [rows[:size] for rows, size in zip(stacked, sizes, strict=True)]
        for horizon, own in enumerate(samples):
            self.embedder.learn(horizon, own, random)
        inputs = [x[:size] for x, size in zip(self.embedder.inputs(stacked), sizes, strict=True)]
        self.local.refit(
            samples, inputs, [[self.memory.entities[row] for row in rows.tolist()] for rows in chosen]
        )
        self.circumstances.refit(inputs)
        self.online.refit(chosen, latest, random)
        # A young stream's memory grows too fast to wait for.
        self.refit_due = self.steps + min(settings.refit, 1 + self.steps // 16)

    def _forecast(self, samples: Samples, nameable: Bools | None) -> tuple[Floats | Ints, ...]:
        """The arrays of Forecasts, from `candidates` to `excess`."""
        settings, local = self._settings, self.local
        x = self.embedder.inputs(samples[None])
        online = self.online.predict(x)
        samples["guess"] = self._guess(online).T

        consistencies = self.embedder.consistency(samples, local.dense_bags, local.cores)
        weights = sample_weights(consistencies, settings.weighting)
        if settings.weighting == "consistent":
            weights *= self.embedder.situations.between(samples["situation"].T, local.situations)
        scenarios = local.forecast(x, samples, weights, settings.nearest)
        distribution = self._mixer.mix(online, scenarios, samples["value"], samples["level"], self._shares())
        probabilities, expected, intervals = self.calibration.apply(distribution)
        distribution.candidates[:, :, -1] = probabilities
        precedents = _precedents(np.where(local.valid[:, None], consistencies, -1))
        effects = (
            (x[..., :0],) * 3
            if nameable is None
            else self._effects(x, samples, scenarios, distribution, nameable)
        )
        return distribution.candidates, expected, intervals, *precedents, *effects

    def _effects(
        self, x: Floats, samples: Samples, scenarios: Scenarios, real: Distribution, nameable: Bools
    ) -> tuple[Floats, Ints, Floats]:
        """Runs the same models on inputs with one circumstance after another taken away."""
        circumstances, local, scaler = self.circumstances, self.local, self.embedder.shared
        no_departure = scaler.scale((-np.nan_to_num(scaler.origin)).astype(np.float32))[
            circumstances.departure
        ]
        count = 0 if self._settings.model else CIRCUMSTANCES
        causes, excess, changes = circumstances.counterfactuals(
            x, local.coefficients[:, :-1], nameable, no_departure, count
        )

        def side_by_side(steps: Floats) -> Floats:
            return np.concatenate(list(steps), axis=1)

        def repeated(array: Floats) -> Floats:
            return np.concatenate([array] * len(changes), axis=1)

        online = self.online.predict(side_by_side(x + changes))
        moved = np.concatenate([np.zeros(count * len(samples)), -samples["departure"]])
        ridge = (side_by_side(changes) @ local.coefficients[:, :-1, None])[..., 0] + np.diff(
            local.anchors
        ) * moved
        guess = self._guess(online) - repeated(samples["guess"].T)
        shift = (
            repeated(scenarios.slopes) * np.stack([ridge, np.broadcast_to(moved, ridge.shape), guess], -1)
        ).sum(-1)
        again = Scenarios._make(map(repeated, scenarios))
        values = np.tile(samples["value"], len(changes)) + moved
        levels = np.where(
            moved, self.embedder.cuts.searchsorted(values), np.tile(samples["level"], len(changes))
        )
        means = self._mixer.mix(
            online, again._replace(values=again.values + shift[..., None]), values, levels, self._shares()
        ).mean
        means = means.reshape(len(x), len(changes), -1).swapaxes(1, 2)
        return -np.diff(means, prepend=real.mean[..., None]), causes, excess

    def _guess(self, probabilities: Floats) -> Floats:
        return probabilities @ np.arange(self.task.levels, dtype=np.float32)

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
        rows = self.memory.admit(samples[places], entities, np.concatenate(released), random)
        places = places[: len(rows)]
        labels, candidates = forecasts.labels[:, places], forecasts.candidates[:, places]
        self.waiting[batch.window] = Waiting(
            rows, labels.astype(np.int16), candidates.astype(np.float16), forecasts.intervals[:, places]
        )


def _precedents(consistencies: Floats) -> tuple[Ints, Floats]:
    places, values = [], []
    for _ in range(PRECEDENTS):
        places.append(best := consistencies.argmax(-1, keepdims=True))
        values.append(np.take_along_axis(consistencies, best, -1))
        np.put_along_axis(consistencies, best, -1, -1)
    return np.concatenate(places, -1), np.concatenate(values, -1)
