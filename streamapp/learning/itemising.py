"""Picks and orders the reasons of all of a window's forecasts at once. They are numbers here, not words."""

import math
from typing import NamedTuple

import numpy as np

from streamapp.compiled import Doubles1, Doubles2, Doubles3, Flags2, Longs2, Longs3, Singles3, helper, kernel
from streamapp.state.arrays import Floats, Ints

ENTAILMENTS = 3
LEAST_EFFECT = 0.02
"""As a share of the interval's width. A smaller effect is left in the rest."""
LEAST_SUMMARISED = 0.08
WORDINGS = 4
"""Of each feature: above what is typical or not, and within each, above 0 or not."""


class Itemised(NamedTuple):
    """The effects of every forecast, one list after another, by horizon and then entity.

    Texts are numbered: each feature's wordings, each entailment, each entity's departure, and the two rests.
    """

    texts: Ints
    amounts: Floats
    ends: Ints
    """Of each forecast's list."""
    main_texts: Ints
    """The circumstance that each forecast's summary names, or -1."""
    main_amounts: Floats


@kernel
def itemise(
    effects: Doubles3,
    causes: Longs3,
    excess: Singles3,
    expected: Doubles2,
    intervals: Doubles3,
    values: Doubles1,
    usual: Doubles2,
    new_usual: Flags2,
    shared: Doubles2,
    ahead: Doubles3,
    sayable: Flags2,
    first_term: int,
) -> tuple[Ints, Floats, Ints, Ints, Floats]:
    """The fields of Itemised. `usual` is NaN where unknown, and `sayable` is by entity and entailment."""
    horizons, entities, steps = effects.shape
    term_texts = WORDINGS * (shared.shape[1] + ahead.shape[2])
    departure_texts, count = term_texts + sayable.shape[1], horizons * entities
    texts, amounts = np.empty(count * (steps + 1), np.int64), np.empty(count * (steps + 1))
    ends, main_texts, main_amounts = np.empty(count, np.int64), np.empty(count, np.int64), np.zeros(count)
    end = 0
    for forecast in range(count):
        at = horizon, entity = forecast // entities, forecast % entities
        start, width, known = end, intervals[at][1] - intervals[at][0], not math.isnan(usual[at])
        for step in range(steps - 1):
            cause = causes[at][step]
            if abs(effects[at][step]) <= LEAST_EFFECT * width + 1e-30:
                continue
            if cause < first_term:
                later = cause - shared.shape[1]
                positive = (shared[entity, cause] if later < 0 else ahead[entity, horizon, later]) > 0
                text = WORDINGS * cause + 2 * (excess[at][step] > 0) + positive
            elif sayable[entity, cause - first_term]:
                text = term_texts + cause - first_term
            else:
                continue
            end = _insert(texts, amounts, start, end, text, effects[at][step])
        main_texts[forecast] = -1
        if end > start and abs(amounts[start]) > LEAST_SUMMARISED * width:
            main_texts[forecast], main_amounts[forecast] = texts[start], amounts[start]
        if known and abs(effects[at][-1]) > LEAST_EFFECT * width + 1e-30:
            end = _insert(texts, amounts, start, end, departure_texts + entity, effects[at][-1])
        rest = expected[at] - (usual[at] if known else values[entity])
        for place in range(start, end):
            rest -= amounts[place]
        texts[end], amounts[end] = departure_texts + entities + (known and new_usual[at]), rest
        ends[forecast] = end = end + 1
    return texts[:end], amounts[:end], ends, main_texts, main_amounts


@helper
def _insert(texts: Ints, amounts: Floats, start: int, end: int, text: int, amount: float) -> int:
    """Keeps the greatest first, and returns the new end."""
    place = end
    while place > start and abs(amounts[place - 1]) < abs(amount):
        texts[place], amounts[place] = texts[place - 1], amounts[place - 1]
        place -= 1
    texts[place], amounts[place] = text, amount
    return end + 1


@kernel
def weightiest(held: Flags2, ranking: Longs2) -> tuple[Ints, Ints]:
    """Each forecast's first few entailments, as places in the flattened ranking, and the end of each list."""
    places = np.empty(len(ranking) * len(held) * ENTAILMENTS, np.int64)
    ends, end = np.empty(len(ranking) * len(held), np.int64), 0
    for forecast in range(len(ends)):
        horizon, entity, start = forecast // len(held), forecast % len(held), end
        for rank in range(ranking.shape[1]):
            if held[entity, ranking[horizon, rank]]:
                places[end] = horizon * ranking.shape[1] + rank
                end += 1
                if end - start == ENTAILMENTS:
                    break
        ends[forecast] = end
    return places[:end], ends


@kernel
def rounded_shares(probabilities: Doubles3) -> tuple[Floats, Ints]:
    """By forecast, to four places, so that each row still sums to 1; and the level that has the greatest.

    >>> rounded_shares(np.full((1, 1, 3), 1 / 3))
    (array([[0.3333, 0.3334, 0.3333]]), array([1]))
    """
    horizons, entities, levels = probabilities.shape
    shares, likeliest = np.empty((horizons * entities, levels)), np.zeros(horizons * entities, np.int64)
    for forecast in range(len(shares)):
        own, total, below, units = probabilities[forecast // entities, forecast % entities], 0.0, 0.0, 0.0
        for probability in own:
            total += probability
        for level in range(levels):
            below += own[level] / total
            before, units = units, np.rint(below * 10_000)
            shares[forecast, level] = (units - before) / 10_000 + 0.0
            if shares[forecast, level] > shares[forecast, likeliest[forecast]]:
                likeliest[forecast] = level
    return shares, likeliest


@kernel
def known_values(scaled: Doubles2, known: Flags2, knee: float, least: float, most: float) -> Floats:
    """As `scales.expand`, within the valid range, and NaN where not known. A knee of 0 is none."""
    values = np.empty(scaled.shape)
    for row in range(len(scaled)):
        for column in range(scaled.shape[1]):
            value = scaled[row, column]
            value = math.sinh(min(max(value, -80.0), 80.0)) * knee if knee else value
            values[row, column] = min(max(value, least), most) if known[row, column] else math.nan
    return values
