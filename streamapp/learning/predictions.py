"""Turns a window's arrays of forecasts into records, each with its reasons.

A list without a note is by horizon and then entity, as the records are. Records of one window share those of
their lists that are equal.
"""

import math
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import lru_cache
from hashlib import blake2b
from itertools import repeat
from typing import Any, NamedTuple, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamapp.domains.domain import Domain
from streamapp.learning.embedding.batches import Batch
from streamapp.learning.embedding.views import SELF, Viewer, class_term
from streamapp.learning.itemising import Itemised, itemise, known_values, rounded_shares, weightiest
from streamapp.learning.learner import Forecasts, Learner
from streamapp.learning.reasons import FEW_DAYS, REST, REST_OF_A_NEW_USUAL, Narrator
from streamapp.records import Effect, Precedent, Prediction, Reasons, WeightedEntailment
from streamapp.state.arrays import Bools, Floats, Ints
from streamapp.times import to_datetime
from streamapp.usual import Outlook, Outlooks

NEW_ENTITY_WINDOWS = 24

Item = TypeVar("Item")


class Ranking(NamedTuple):
    """For each horizon, the vocabulary with the weightiest first."""

    columns: Ints
    entailments: list[list[WeightedEntailment]]


class PredictionWriter:
    def __init__(
        self, domain: Domain, stream: str, learner: Learner, viewer: Viewer, outlooks: Outlooks
    ) -> None:
        self._pack, self._stream, self._learner, self._viewer = domain.pack, stream, learner, viewer
        self._label, self._span = domain.ontology.label, domain.pack.target_span
        self._narrator = Narrator(domain, outlooks)
        self._level_terms = {class_term(SELF, domain.pack.iri(level)) for level in domain.pack.target.levels}
        self._wordings = [
            self._narrator.circumstance(column, higher, positive)
            for column in learner.circumstances.names
            for higher in (False, True)
            for positive in (False, True)
        ]
        self._describe = lru_cache(4 * domain.pack.learning.vocabulary)(viewer.describe)
        self._varying_by_classes = by_classes = lru_cache(1024)(self._find_varying)
        self._varying = lru_cache(2 * domain.pack.limits.entities)(
            lambda entity: by_classes(viewer.static_classes(entity))
        )
        self._ranked: tuple[bytes, Ranking] | None = None
        self._adopt([])

    def ranking(self) -> Ranking:
        self._follow_vocabulary()
        weights = self._learner.embedder.weights[:, : len(self._terms)]
        if self._ranked is None or self._ranked[0] != weights.tobytes():
            columns, texts = np.argsort(-weights, kind="stable"), [*map(self._describe, self._terms)]
            entailments = [
                [WeightedEntailment(texts[column], round(own[column], 4)) for column in order]
                for own, order in zip(weights.tolist(), columns.tolist(), strict=True)
            ]
            self._ranked = weights.tobytes(), Ranking(columns, entailments)
        return self._ranked[1]

    def nameable(self, entities: Sequence[str]) -> Bools:
        """By entity and column, the entailments that may have an effect. A level only restates the value."""
        self._follow_vocabulary()
        nameable: Bools = self._telling(entities) & self._no_level
        return nameable

    def write(
        self, batch: Batch, outlook: Outlook, forecasts: Forecasts, ranking: Ranking
    ) -> list[Prediction]:
        target, stream, start, entities = (
            self._pack.target,
            self._stream,
            outlook.window_start,
            batch.entities,
        )
        usual = known_values(
            outlook.usual.value, outlook.usual.known, self._pack.learning.knee or 0.0, *self._span
        )
        (shares, likeliest), warm_up = rounded_shares(forecasts.probabilities), self._pack.learning.warm_up
        young = [count <= min(warm_up, NEW_ENTITY_WINDOWS) for count in outlook.sightings.tolist()]
        cold = [windows < warm_up for windows in self._learner.skill.windows.tolist()]
        time, levels = to_datetime(start), target.levels
        situations = [own for moment in outlook.moments[1:] for own in moment.situations]
        labels = {own: [*map(self._label, reversed(own))] for own in set(situations)}
        columns = zip(
            _ids(stream, entities, start, target.horizons),
            entities * len(target.horizons),
            [*map(self._narrator.words.name, entities)] * len(target.horizons),
            [horizon_s for horizon_s in map(int, target.horizons) for _ in entities],
            forecasts.labels.ravel().tolist(),
            _by_level(levels, shares),
            likeliest.tolist(),
            forecasts.expected.ravel().tolist(),
            zip(*forecasts.intervals.reshape(-1, 2).T.tolist(), strict=True),
            [own or of_horizon for of_horizon in cold for own in young],
            self._reasons(batch, outlook, forecasts, ranking, usual),
            usual[1:].ravel().tolist(),
            map(labels.__getitem__, situations),
            strict=True,
        )
        return [
            Prediction(
                id=own_id,
                stream=stream,
                entity=entity,
                window_start=time,
                horizon_s=horizon_s,
                label=levels[level],
                probabilities=probabilities,
                expected=expected,
                interval=interval,
                warming_up=warming_up,
                reasons=reasons,
                name=name,
                likeliest=levels[most_probable],
                usual=None if math.isnan(base) else base,
                situation=situation,
            )
            for (
                own_id, entity, name, horizon_s, level, probabilities, most_probable,
                expected, interval, warming_up, reasons, base, situation,
            ) in columns
        ]  # fmt: skip

    def _reasons(
        self, batch: Batch, outlook: Outlook, forecasts: Forecasts, ranking: Ranking, usual: Floats
    ) -> list[Reasons]:
        held, narrator = forecasts.bags & self._telling(batch.entities), self._narrator
        entailments = _entailments(held, ranking)

        # That an entailment does not hold is seldom a reason that people would give.
        found = itemise(
            *(forecasts.effects, forecasts.causes, forecasts.excess, forecasts.expected, forecasts.intervals),
            *(batch.values, usual[1:], outlook.usual.days[1:] < FEW_DAYS, batch.shared, batch.ahead),
            *(held & self._no_level, self._learner.circumstances.first_term),
        )
        items, presents = Itemised(*found), narrator.presents(batch.values, usual[0])
        texts = [*self._texts, *presents, REST, REST_OF_A_NEW_USUAL]
        effects = [*map(Effect, [texts[text] for text in items.texts.tolist()], items.amounts.tolist())]
        mains = narrator.main_effects(texts, items.main_texts, items.main_amounts)
        summaries = narrator.summaries(outlook, usual[1:], presents, mains)
        precedents = self._precedents(forecasts, outlook.window_start)
        return [*map(Reasons, entailments, precedents, summaries, _lists(effects, items.ends))]

    def _precedents(self, forecasts: Forecasts, window_start: int) -> list[list[Precedent]]:
        local, size, levels = self._learner.local, int(self._pack.window.size), self._pack.target.levels
        horizons, count, each = forecasts.precedents.shape
        keys = np.concatenate([forecasts.precedents, forecasts.consistencies], axis=2)
        keys[..., :each] += np.arange(horizons)[:, None, None] * local.windows.shape[1]
        distinct, chosen = _distinct(keys.reshape(horizons * count, -1))
        places, consistencies = distinct[:, :each].astype(int).ravel(), distinct[:, each:].ravel()
        kept = consistencies > 0.0005
        places = places[kept]
        # Windows of local days do not start at a multiple of their size.
        starts = local.windows.take(places) * size + window_start % size
        owners = zip(*(part.tolist() for part in np.divmod(places, local.windows.shape[1])), strict=True)
        precedents = map(
            Precedent,
            [local.entities[horizon][place] for horizon, place in owners],
            map(datetime.fromtimestamp, starts.tolist(), repeat(UTC)),
            (np.rint(consistencies[kept] * 1000) / 1000).tolist(),
            map(levels.__getitem__, local.outcomes.take(places).tolist()),
        )
        return [*map(_lists([*precedents], kept.cumsum()[each - 1 :: each]).__getitem__, chosen)]

    def _telling(self, entities: Sequence[str]) -> Bools:
        """By entity and column, the entailments that are not always true of it, or of all."""
        varying = np.frombuffer(b"".join(map(self._varying, entities)), bool).reshape(len(entities), -1)
        telling: Bools = varying & self._learner.embedder.vocabulary.telling()
        return telling

    def _find_varying(self, static_classes: frozenset[str]) -> bytes:
        varying = bytes(not self._viewer.is_fixed(term, static_classes) for term in self._terms)
        return varying.ljust(len(self._no_level), b"\0")

    def _follow_vocabulary(self) -> None:
        vocabulary = self._learner.embedder.vocabulary
        if vocabulary.columns != self._columns:
            self._adopt(vocabulary.terms())

    def _adopt(self, terms: list[str]) -> None:
        unused = [""] * (self._pack.learning.vocabulary - len(terms))
        self._terms, self._ranked = terms, None
        self._columns = {term: column for column, term in enumerate(terms)}
        self._no_level = np.array([term not in self._level_terms for term in terms + unused])
        described = [text[:1].upper() + text[1:] for text in map(self._describe, terms)]
        self._texts = self._wordings + described + unused
        self._varying.cache_clear()
        self._varying_by_classes.cache_clear()


def _by_level(levels: Sequence[str], shares: Floats) -> list[dict[str, float]]:
    """Filling copies takes half as long as making each dictionary anew."""
    rows = [*map(dict.copy, repeat(dict.fromkeys(levels, 0.0), len(shares)))]
    for level, column in zip(levels, shares.T.tolist(), strict=True):
        for row, share in zip(rows, column, strict=True):
            row[level] = share
    return rows


def _entailments(held: Bools, ranking: Ranking) -> list[list[WeightedEntailment]]:
    distinct, chosen = _distinct(held)
    places, ends = weightiest(distinct, ranking.columns)
    ranked = [entailment for own in ranking.entailments for entailment in own]
    lists = _lists([ranked[place] for place in places.tolist()], ends)
    return [lists[first + number] for first in range(0, len(lists), len(distinct)) for number in chosen]


def _distinct(rows: NDArray[Any]) -> tuple[NDArray[Any], list[int]]:
    """As `np.unique` with its inverse, but in order of appearance, and several times quicker.

    >>> _distinct(np.array([[7, 1], [2, 2], [7, 1]]))[1]
    [0, 1, 0]
    """
    keys = np.ascontiguousarray(rows).view(f"V{rows[0].nbytes}").ravel().tolist()
    numbers = {key: number for number, key in enumerate(dict.fromkeys(keys))}
    distinct = np.frombuffer(bytearray().join(numbers), rows.dtype).reshape(len(numbers), -1)
    return distinct, [*map(numbers.__getitem__, keys)]


def _ids(stream: str, entities: list[str], start: int, horizons: Sequence[int]) -> list[str]:
    """Each is `record_id("prediction", stream, entity, start, horizon)`, without encoding every part anew."""
    heads = [msgspec.json.encode(("prediction", stream, entity))[:-1] for entity in entities]
    tails, blank, ids = [b",%d,%d]" % (start, horizon) for horizon in horizons], blake2b(digest_size=12), []
    for tail in tails:
        for head in heads:
            (digest := blank.copy()).update(head + tail)
            ids.append(digest.hexdigest())
    return ids


def _lists(items: list[Item], ends: Ints) -> list[list[Item]]:
    stops = ends.tolist()
    return [items[start:stop] for start, stop in zip([0, *stops], stops, strict=False)]
