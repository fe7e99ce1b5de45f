"""Turns a window's arrays of forecasts into records, each with its reasons."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from streamapp.domains.domain import Domain
from streamapp.learning.embedding.batches import Batch
from streamapp.learning.embedding.views import SELF, Viewer, class_term
from streamapp.learning.learner import Forecasts, Learner
from streamapp.learning.reasons import FEW_DAYS, REST, REST_OF_A_NEW_USUAL, Narrator
from streamapp.records import Effect, Precedent, Prediction, Reasons, WeightedEntailment, record_id
from streamapp.state.arrays import Bools, Floats
from streamapp.times import to_datetime
from streamapp.usual import Outlook, Outlooks
from streamapp.usual.scales import expand

ENTAILMENTS = 3
NEW_ENTITY_WINDOWS = 24
LEAST_EFFECT = 0.02
"""As a share of the interval's width. A smaller effect is left in the rest."""
LEAST_SUMMARISED = 0.08


class PredictionWriter:
    def __init__(
        self, domain: Domain, stream: str, learner: Learner, viewer: Viewer, outlooks: Outlooks
    ) -> None:
        self._pack, self._stream, self._learner, self._viewer = domain.pack, stream, learner, viewer
        self._label = domain.ontology.label
        self._narrator = Narrator(domain, outlooks)
        self._level_terms = {class_term(SELF, domain.pack.iri(level)) for level in domain.pack.target.levels}
        self._terms: list[str] = []
        self._varying: dict[str, list[bool]] = {}

    def nameable(self, entities: Sequence[str]) -> Bools:
        """By entity and column, the entailments that may have an effect. A level only restates the value."""
        telling = self._telling(entities)
        telling[:, [column for column, term in enumerate(self._terms) if term in self._level_terms]] = False
        return telling

    def _telling(self, entities: Sequence[str]) -> Bools:
        """By entity and column, the entailments that are not always true of it, or of all."""
        vocabulary = self._learner.embedder.vocabulary
        if (terms := vocabulary.terms()) != self._terms or len(
            self._varying
        ) > 2 * self._pack.limits.entities:
            self._terms, self._varying = terms, {}
        for entity in entities:
            if entity not in self._varying:
                varying = [not self._viewer.is_fixed(term, entity) for term in terms]
                self._varying[entity] = varying + [False] * (vocabulary.size - len(terms))
        telling: Bools = np.array([self._varying[entity] for entity in entities]) & vocabulary.telling()
        return telling

    def write(
        self,
        batch: Batch,
        outlook: Outlook,
        forecasts: Forecasts,
        ranking: list[dict[int, WeightedEntailment]],
    ) -> list[Prediction]:
        usual = expand(outlook.usual.value, self._pack.learning.knee).clip(*self._pack.target_span)
        usual = np.where(outlook.usual.known, usual, np.nan)
        held = forecasts.bags & self._telling(batch.entities)
        return [
            prediction
            for horizon, weights in enumerate(ranking)
            for prediction in self._at_horizon(batch, outlook, forecasts, horizon, usual, held, weights)
        ]

    def _at_horizon(
        self,
        batch: Batch,
        outlook: Outlook,
        forecasts: Forecasts,
        horizon: int,
        usual: Floats,
        held: Bools,
        weights: dict[int, WeightedEntailment],
    ) -> Iterator[Prediction]:
        pack, narrator, words = self._pack, self._narrator, self._narrator.words
        levels, horizon_s = pack.target.levels, int(pack.target.horizons[horizon])
        time, when = to_datetime(outlook.window_start), narrator.when(outlook, horizon)
        young = outlook.sightings <= min(pack.learning.warm_up, NEW_ENTITY_WINDOWS)
        warming_up = (young | (self._learner.skill.windows[horizon] < pack.learning.warm_up)).tolist()
        labels, probabilities = forecasts.labels[horizon].tolist(), _shares(forecasts.probabilities[horizon])
        likeliest = np.argmax(probabilities, 1).tolist()
        expected, intervals = forecasts.expected[horizon].tolist(), forecasts.intervals[horizon].tolist()
        values, (usual_now, usual_then) = batch.values.tolist(), usual[[0, horizon + 1]].tolist()
        entailments, precedents = _weightiest(held, weights), self._precedents(forecasts, horizon)
        circumstances = self._circumstances(batch, forecasts, horizon, held, weights)
        of_departure = np.where(_sizeable(forecasts, horizon), forecasts.effects[horizon], 0)[:, -1].tolist()
        new_usual = (outlook.usual.days[horizon + 1] < FEW_DAYS).tolist()
        now, then = outlook.moments[0].situations, outlook.moments[horizon + 1].situations

        for row, entity in enumerate(batch.entities):
            base = None if math.isnan(usual_then[row]) else usual_then[row]
            present = words.value(values[row])
            if not math.isnan(usual_now[row]):
                present = narrator.departure(values[row] - usual_now[row])
            effects = circumstances[row]
            main = max(effects, key=lambda effect: abs(effect.effect), default=None)
            if base is not None and of_departure[row]:
                effects.append(Effect(f"It is now {present}", of_departure[row]))
            effects.sort(key=lambda effect: -abs(effect.effect))
            rest = expected[row] - (values[row] if base is None else base) - sum(e.effect for e in effects)
            effects.append(Effect(REST_OF_A_NEW_USUAL if base is not None and new_usual[row] else REST, rest))
            change = narrator.change(outlook, row, horizon) if now[row] != then[row] else ""
            summary = narrator.usually(entity, base, when, then[row]) + f" It is now {present}{change}."
            low, high = intervals[row]
            if main and abs(main.effect) > LEAST_SUMMARISED * (high - low):
                way = "adds" if main.effect > 0 else "takes off"
                if (amount := words.amount(abs(main.effect))) != words.amount(0):
                    summary += f" {main.text}, which {way} {amount}."
            yield Prediction(
                id=record_id("prediction", self._stream, entity, outlook.window_start, horizon_s),
                stream=self._stream,
                entity=entity,
                window_start=time,
                horizon_s=horizon_s,
                label=levels[labels[row]],
                probabilities=dict(zip(levels, probabilities[row], strict=True)),
                expected=expected[row],
                interval=(low, high),
                warming_up=warming_up[row],
                reasons=Reasons(entailments[row], precedents[row], summary, effects),
                name=words.name(entity),
                likeliest=levels[likeliest[row]],
                usual=base,
                situation=[self._label(cls) for cls in reversed(then[row])],
            )

    def _circumstances(
        self,
        batch: Batch,
        forecasts: Forecasts,
        horizon: int,
        held: Bools,
        weights: dict[int, WeightedEntailment],
    ) -> list[list[Effect]]:
        """By entity. That an entailment does not hold is seldom a reason that people would give."""
        circumstances, causes = self._learner.circumstances, forecasts.causes[horizon]
        inputs = np.hstack([batch.shared, batch.ahead[:, horizon]])
        positive = (np.take_along_axis(inputs, causes.clip(max=inputs.shape[1] - 1), 1) > 0).tolist()
        higher, effects = (forecasts.excess[horizon] > 0).tolist(), forecasts.effects[horizon].tolist()
        found: list[list[Effect]] = [[] for _ in batch.entities]
        for row, place in np.argwhere(_sizeable(forecasts, horizon)[:, :-1]).tolist():
            cause = int(causes[row, place])
            if (term := cause - circumstances.first_term) < 0:
                text = self._narrator.circumstance(
                    circumstances.names[cause], higher[row][place], positive[row][place]
                )
            elif held[row, term] and self._terms[term] not in self._level_terms:
                text = weights[term].text[:1].upper() + weights[term].text[1:]
            else:
                continue
            found[row].append(Effect(text, effects[row][place]))
        return found

    def _precedents(self, forecasts: Forecasts, horizon: int) -> list[list[Precedent]]:
        local, places, size = self._learner.local, forecasts.precedents[horizon], self._pack.window.size
        levels, entities = self._pack.target.levels, local.entities[horizon]
        windows, outcomes = local.windows[horizon, places].tolist(), local.outcomes[horizon, places].tolist()
        consistencies = forecasts.consistencies[horizon].astype(float).round(3).tolist()
        return [
            [
                Precedent(entities[place], to_datetime(window * size), consistency, levels[outcome])
                for place, window, consistency, outcome in zip(*own, strict=True)
                if consistency > 0
            ]
            for own in zip(places.tolist(), windows, consistencies, outcomes, strict=True)
        ]


def _sizeable(forecasts: Forecasts, horizon: int) -> Bools:
    sizeable: Bools = (
        np.abs(forecasts.effects[horizon]) > LEAST_EFFECT * np.diff(forecasts.intervals[horizon]) + 1e-30
    )
    return sizeable


def _weightiest(held: Bools, weights: dict[int, WeightedEntailment]) -> list[list[WeightedEntailment]]:
    entailments, held = list(weights.values()), held[:, list(weights)]
    ranks = np.argsort(~held, axis=1, kind="stable")[:, :ENTAILMENTS].tolist()
    return [
        [entailments[rank] for rank in own[:count]]
        for own, count in zip(ranks, held.sum(1).tolist(), strict=True)
    ]


def _shares(probabilities: Floats) -> list[list[float]]:
    """Rounded to four places so that each row still sums to 1."""
    units = np.diff((probabilities / probabilities.sum(1, keepdims=True)).cumsum(1).round(4), prepend=0)
    shares: list[list[float]] = units.round(4).tolist()
    return shares
