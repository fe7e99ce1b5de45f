"""Fits a saved learner to a changed pack. Features, entailments and horizons are matched by name."""

from typing import Any, NamedTuple

import numpy as np

from streamapp.domains.resolved import Settings
from streamapp.learning.embedding.batches import Batcher
from streamapp.learning.embedding.embedder import Embedder
from streamapp.learning.features.columns import Column, still_meant
from streamapp.learning.learner import UNFORECAST, Learner, Waiting
from streamapp.learning.models.online import ReplayedNetwork
from streamapp.state import State
from streamapp.state.arrays import Ints, carry_over, matching
from streamapp.times import Duration
from streamapp.usual.scales import compress, expand


class _Places(NamedTuple):
    """Where each present item was in the saved arrays, or -1 if it is new."""

    horizons: Ints
    nearest_horizons: Ints
    """A new horizon starts from the parameters of the nearest."""
    shared: Ints
    ahead: Ints
    terms: Ints


def adapt_learner(learner: Learner, batcher: Batcher, state: State, before: Settings, now: Settings) -> None:
    """Fills a new learner. What is new starts with no effect, and what has gone is dropped."""
    horizons, earlier = (np.array([*map(Duration.parse, s["target"]["horizons"])]) for s in (now, before))
    saved = {
        part: still_meant((Column(*c) for c in own), before, now) for part, own in state["columns"].items()
    }
    places = _Places(
        matching(horizons.tolist(), earlier.tolist()),
        np.abs(horizons[:, None] - earlier).argmin(1),
        matching(batcher.features.columns.shared, saved["shared"]),
        matching(batcher.features.columns.ahead, saved["ahead"]),
        learner.embedder.vocabulary.adapt(state["embedder"]["vocabulary"], batcher.viewer.can_hold),
    )
    same_levels = before["target"]["bounds"] == now["target"]["bounds"]
    _adapt_embedder(learner.embedder, state["embedder"], places, now["learning"]["embedding"] == "wboe")
    rows = _adapt_memory(
        learner, state["memory"], places, before["learning"]["knee"], now["learning"]["knee"]
    )
    if same_levels:
        _adapt_waiting(learner, state["waiting"], places, rows)
    else:
        _relabel(learner)
    for name, saved_scores in state["skill"].items():
        if same_levels or name in learner.skill.free_of_levels:
            carry_over(getattr(learner.skill, name), saved_scores, places.horizons)
    for name, saved_tails in state["calibration"].items():
        carry_over(getattr(learner.calibration, name), saved_tails, places.horizons)
    # The local model is made anew at each refit, as a plug-in is.
    learner.steps = learner.refit_due = state["steps"]
    if isinstance(learner.online, ReplayedNetwork):
        fits = same_levels and state["online"] and before["network"] == now["network"]
        _adapt_network(learner.online, learner.embedder, state, places, bool(fits))


def _adapt_embedder(embedder: Embedder, state: State, places: _Places, learns_weights: bool) -> None:
    embedder.clashes.restore(state["clashes"])
    embedder.clashes.ask_again()
    embedder.situations.restore(state["situations"])
    for name in embedder.shared.stored:
        carry_over(getattr(embedder.shared, name), state["shared"][name], places.shared)
        carry_over(getattr(embedder.ahead, name), state["ahead"][name], places.nearest_horizons, places.ahead)
    if learns_weights:
        carry_over(embedder.weights, state["weights"], places.nearest_horizons, places.terms)


def _adapt_memory(
    learner: Learner, state: State, places: _Places, old_knee: float | None, knee: float | None
) -> Ints:
    """Keeps the newest samples that there is room for. Returns their saved rows."""
    memory, saved = learner.memory, state["samples"]
    rows = np.sort(np.argsort(-saved["window"], kind="stable")[: memory.capacity])
    memory.admitted, memory.entities = state["admitted"], [state["entities"][row] for row in rows.tolist()]
    samples = memory.samples
    samples["shared"], samples["ahead"], samples["outcome"] = np.nan, np.nan, -1
    axes = {"shared": [places.shared], "ahead": [places.horizons, places.ahead], "bag": [places.terms]}
    for name, column in saved.items():
        carry_over(samples[name], column, rows, *axes.get(name, [places.horizons] * (column.ndim - 1)))
    for horizon in np.flatnonzero(places.horizons < 0):
        samples["usual"][:, horizon] = samples["value"]
    if knee != old_knee:
        usual = expand(samples["value"] - samples["departure"], old_knee)
        samples["departure"] = compress(expand(samples["value"], old_knee), knee) - compress(usual, knee)
        for name in ("value", "result", "usual"):
            samples[name] = compress(expand(samples[name], old_knee), knee)
    return rows


def _adapt_waiting(learner: Learner, saved: list[list[Any]], places: _Places, kept: Ints) -> None:
    for window, rows, old_labels, old_probabilities, old_intervals in saved:
        held = np.flatnonzero(np.isin(rows, kept))
        labels = np.full((len(places.horizons), len(held)), UNFORECAST, old_labels.dtype)
        probabilities = np.zeros(labels.shape + old_probabilities.shape[2:], old_probabilities.dtype)
        carry_over(labels, old_labels, places.horizons, held)
        carry_over(probabilities, old_probabilities, places.horizons, held)
        carry_over(intervals := np.zeros((*labels.shape, 2)), old_intervals, places.horizons, held)
        learner.waiting[window] = Waiting(kept.searchsorted(rows[held]), labels, probabilities, intervals)


def _relabel(learner: Learner) -> None:
    """Samples hold their values, so they can be sorted into new levels."""
    samples, cuts = learner.memory.samples, learner.embedder.cuts
    samples["level"] = cuts.searchsorted(samples["value"])
    samples["outcome"] = np.where(samples["outcome"] >= 0, cuts.searchsorted(samples["result"]), -1)
    samples["guess"] = samples["level"][:, None]
    for observed, outcomes in zip(learner.skill.observed, samples["outcome"].T, strict=True):
        observed += np.bincount(outcomes[outcomes >= 0], minlength=len(observed))


def _adapt_network(
    online: ReplayedNetwork, embedder: Embedder, state: State, places: _Places, fits: bool
) -> None:
    carry_over(online.windows, state["skill"]["windows"], places.horizons)
    if not fits:
        online.relearn()
        return
    carry_over(online.windows, state["online"]["windows"], places.horizons)
    blocks = [
        (places.shared, len(state["columns"]["shared"])),
        (places.ahead, len(state["columns"]["ahead"])),
        (matching(embedder.steps, state["steps_of"]), len(state["steps_of"])),
        (places.terms, len(state["embedder"]["vocabulary"]["counts"])),
    ]
    inputs, width = [], 0
    for own, size in blocks:
        inputs.append(np.where(own >= 0, own + width, -1))
        width += size
    online.network.adapt(state["online"]["network"], places.nearest_horizons, np.concatenate(inputs), width)
