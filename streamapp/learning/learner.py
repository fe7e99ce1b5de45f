"""Test-then-train with delayed labels, on arrays."""

from typing import NamedTuple

import numpy as np

from streamapp.domains.learning import Learning
from streamapp.learning.blending.distribution import level_probabilities, staying, summarise
from streamapp.learning.embedding.batches import Batch, Forecasts
from streamapp.learning.embedding.consistency import sample_weights
from streamapp.learning.embedding.embedder import Embedder
from streamapp.learning.embedding.memory import Memory, Samples
from streamapp.learning.features.scaling import expand
from streamapp.learning.models.local import LocalModel
from streamapp.learning.models.online import OnlineModel, ReplayedNetwork
from streamapp.learning.models.plugin import PluginModel
from streamapp.learning.scoring.skill import Skill
from streamapp.learning.task import Task
from streamapp.reasoning import Reasoner
from streamapp.state import State
from streamapp.state.arrays import Floats, Ints, Random, Stored

PRECEDENTS = 2
LATEST_VIEWS = 32
CHUNK = 64
UNFORECAST = -1
"""The label of a waiting sample at a horizon that was added after it."""


class Waiting(NamedTuple):
    """A window's remembered samples, with what was forecast for them."""

    rows: Ints
    labels: Ints
    probabilities: Floats
    """By horizon: the online model's, the local model's, their blend, and the published."""


class Learner(Stored):
    """Blends an online model with Algorithm 3's and with persistence, in the shares that have served best."""

    stored = ("embedder", "memory", "online", "local", "skill", "steps", "refit_due")

    def __init__(self, task: Task, settings: Learning, reasoner: Reasoner) -> None:
        self.task, self._settings = task, settings
        self.embedder = Embedder(task, settings, reasoner)
        self.memory = Memory(settings.memory, self.embedder.dtype, max(task.horizons))
        model = PluginModel if settings.model else ReplayedNetwork
        self.online: OnlineModel = model(task, settings, self.embedder, self.memory)
        self.local = LocalModel(len(task.horizons), self.embedder.width, settings.vocabulary)
        self.skill = Skill(len(task.horizons), task.levels)
        self.steps = 0
        self.refit_due = 0
        self.waiting: dict[int, Waiting] = {}

    def step(self, batch: Batch) -> Forecasts:
        """Learns from the labels that the window brings, and then forecasts from it."""
        random = np.random.default_rng([self._settings.seed, self.steps])
        refitting = self.steps == self.refit_due
        if refitting:
            self.embedder.make_room(self.memory)
        samples = self.embedder.embed(batch)
        order = random.permutation(len(samples))
        latest = samples[order[:LATEST_VIEWS]]

        self.online.learn(self._label(batch, samples), latest, random)
        if refitting:
            self._refit(latest, random)

        parts = [self._forecast(samples[start : start + CHUNK]) for start in range(0, len(samples), CHUNK)]
        candidates, *rest = (np.concatenate(arrays, axis=1) for arrays in zip(*parts, strict=True))
        labels = self.skill.decide(candidates[:, :, -1], self._settings.decision, self._settings.warm_up)
        self._remember(batch, samples, order[: self.memory.per_window], labels, candidates, random)
        self.steps += 1
        if self.steps == self.refit_due:
            self.online.retire()
        expected, intervals, precedents, consistencies = rest
        return Forecasts(
            labels, candidates[:, :, -1], expected, intervals, precedents, consistencies, samples["bag"]
        )

    def state(self) -> State:
        return super().state() | {"waiting": [(window, *rest) for window, rest in self.waiting.items()]}

    def restore(self, state: State) -> None:
        super().restore(state)
        self.waiting = {window: Waiting(*rest) for window, *rest in state["waiting"]}
        self.online.retire()
        if self._settings.model:
            self.refit_due = self.steps

    def _label(self, batch: Batch, now: Samples) -> list[Ints]:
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
        return fresh

    def _refit(self, latest: Samples, random: Random) -> None:
        settings = self._settings
        chosen = self.memory.choose(settings.samples, settings.kappa, random)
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
        self.online.refit(chosen, latest, random)
        # A young stream's memory grows too fast to wait for.
        self.refit_due = self.steps + min(settings.refit, 1 + self.steps // 16)

    def _forecast(self, samples: Samples) -> tuple[Floats, Floats, Floats, Ints, Floats]:
        settings, local = self._settings, self.local
        x = self.embedder.inputs(samples[None])
        online = self.online.predict(x)
        samples["guess"] = (guesses := online @ np.arange(self.task.levels, dtype=np.float32)).T

        consistencies = self.embedder.consistency(samples, local.dense_bags, local.cores)
        weights = sample_weights(consistencies, settings.weighting)
        if not local.valid.all():
            weights = np.where(local.valid[:, None], weights, -1)
            consistencies = np.where(local.valid[:, None], consistencies, -1)
        near = _greatest(weights, settings.nearest)
        weights = np.take_along_axis(weights, near, -1).clip(0)
        scenarios = local.forecast(x, samples["value"], guesses, near, weights)
        levels = np.searchsorted(self.embedder.cuts, scenarios.values)
        local_probabilities = level_probabilities(scenarios, levels, samples["level"], self.task.levels)

        share, persistence_share = self.skill.shares()
        if settings.local_share is not None:
            share, persistence_share = (
                np.full_like(share, settings.local_share),
                np.zeros_like(persistence_share),
            )
        blend = online + share[:, None, None] * (local_probabilities - online)
        published = blend + persistence_share[:, None, None] * (
            staying(samples["level"], self.task.levels) - blend
        )
        values = expand(scenarios.values, settings.knee).clip(*self.task.valid)
        expected, intervals = summarise(
            values, scenarios.weights * np.take_along_axis(blend / local_probabilities, levels, -1)
        )
        expected += persistence_share[:, None] * (expand(samples["value"], settings.knee) - expected)
        candidates = np.stack([online, local_probabilities, blend, published], axis=2)
        return candidates, expected, intervals, *_precedents(consistencies)

    def _remember(
        self, batch: Batch, samples: Samples, places: Ints, labels: Ints, candidates: Floats, random: Random
    ) -> None:
        released: list[Ints] = [np.zeros(0, np.int64)]
        while self.waiting and (oldest := next(iter(self.waiting))) <= batch.window - max(self.task.horizons):
            released.append(self.waiting.pop(oldest).rows)
        entities = [batch.entities[place] for place in places.tolist()]
        rows = self.memory.admit(samples[places], entities, np.concatenate(released), random)
        places = places[: len(rows)]
        self.waiting[batch.window] = Waiting(
            rows, labels[:, places].astype(np.int16), candidates[:, places].astype(np.float16)
        )


def _greatest(values: Floats, count: int) -> Ints:
    """The positions of the greatest values along the last axis."""
    count = min(count, values.shape[-1])
    return np.argpartition(-values, count - 1)[..., :count]


def _precedents(consistencies: Floats) -> tuple[Ints, Floats]:
    places, values = [], []
    for _ in range(PRECEDENTS):
        places.append(best := consistencies.argmax(-1, keepdims=True))
        values.append(np.take_along_axis(consistencies, best, -1))
        np.put_along_axis(consistencies, best, -1, -1)
    return np.concatenate(places, -1), np.concatenate(values, -1)
