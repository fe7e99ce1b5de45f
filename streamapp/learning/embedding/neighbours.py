"""The samples that weigh most for each view, found without a table of every pair's consistency."""

from typing import NamedTuple

import numpy as np

from streamapp.compiled import (
    Flags2,
    Longs1,
    Longs2,
    PackedBytes3,
    PackedSingles2,
    Shorts1,
    Shorts2,
    Singles2,
    helper,
    kernel,
)
from streamapp.state.arrays import Bools, Floats, Ints

PRECEDENTS = 2
SIGNS = {"consistent": 1, "inconsistent": -1, "uniform": 0}
"""For each weighting, the sign of the consistencies that give a weight."""
_TINY = np.float32(1e-12)


class Pool(NamedTuple):
    """The samples that a refit chose, by horizon, padded to one length."""

    sizes: Ints
    terms: Ints
    """The bags, by entailment and then sample."""
    totals: Floats
    """The weight of each bag."""
    cores: Ints
    situations: Ints


class Neighbours(NamedTuple):
    """Places in the pool, by horizon and query."""

    places: Ints
    weights: Floats
    """ω, and -1 where the pool has run out."""
    precedents: Ints
    """The most consistent, whatever the weighting."""
    consistencies: Floats


def make_pool(sizes: Ints, bags: Bools, weights: Floats, cores: Ints, situations: Ints) -> Pool:
    terms = np.ascontiguousarray(bags.swapaxes(1, 2)).view(np.uint8)
    return Pool(sizes, terms, _totals(terms, weights), cores, situations)


@kernel
def find_neighbours(
    bags: Flags2,
    cores: Shorts1,
    situations: Shorts2,
    sizes: Longs1,
    terms: PackedBytes3,
    totals: PackedSingles2,
    pool_cores: Shorts2,
    pool_situations: Shorts2,
    weights: Singles2,
    clashes: Flags2,
    fits: Singles2,
    sign: int,
    nearest: int,
) -> tuple[Ints, Floats, Ints, Floats]:
    """The fields of Neighbours. A query that is like the one before it costs next to nothing."""
    shape = len(sizes), len(bags), min(nearest, terms.shape[2])
    places, omegas = np.zeros(shape, np.int64), np.full(shape, -1, np.float32)
    precedents = np.zeros((len(sizes), len(bags), PRECEDENTS), np.int64)
    consistencies = np.full(precedents.shape, -1, np.float32)
    for horizon in range(len(sizes)):
        row = np.empty(sizes[horizon], np.float32)
        for query in range(len(bags)):
            at, before = (horizon, query), (horizon, query - 1)
            if query and _alike(bags, cores, situations[:, horizon], query):
                for n in range(shape[2]):
                    places[at][n], omegas[at][n] = places[before][n], omegas[before][n]
                for n in range(PRECEDENTS):
                    precedents[at][n], consistencies[at][n] = precedents[before][n], consistencies[before][n]
                continue
            _overlaps(bags[query], weights[horizon], terms[horizon], totals[horizon], row)
            clashing, fitting = clashes[cores[query]], fits[situations[query, horizon]]
            best, second, best_place, second_place = np.float32(-1), np.float32(-1), 0, 0
            for sample in range(len(row)):
                consistency = row[sample] - np.float32(clashing[np.uint16(pool_cores[horizon, sample])])
                if consistency > second:
                    second, second_place = consistency, sample
                    if consistency > best:
                        best, second, best_place, second_place = second, best, second_place, best_place
                row[sample] = _weight(consistency, sign)
                if sign > 0:
                    row[sample] *= fitting[np.uint16(pool_situations[horizon, sample])]
            precedents[at][0], precedents[at][1] = best_place, second_place
            consistencies[at][0], consistencies[at][1] = best, second
            _greatest(row, places[at], omegas[at])
    return places, omegas, precedents, consistencies


@kernel
def greatest_weights(
    query_bags: Flags2,
    query_cores: Shorts1,
    bags: Flags2,
    cores: Shorts1,
    rows: Longs2,
    weights: Singles2,
    clashes: Flags2,
    sign: int,
) -> Floats:
    """By horizon, the greatest ω that each of its rows has under any of the queries."""
    count = rows.shape[1]
    greatest, terms = np.zeros(rows.shape, np.float32), np.empty((bags.shape[1], count), np.uint8)
    totals, row = np.empty(count, np.float32), np.empty(count, np.float32)
    own_cores = np.empty(count, np.uint16)
    for horizon in range(len(rows)):
        for sample in range(count):
            bag, own_cores[sample] = bags[rows[horizon, sample]], cores[rows[horizon, sample]]
            for term in range(len(bag)):
                terms[term, sample] = bag[term]
        _weigh(terms, weights[horizon], totals)
        for query in range(len(query_bags)):
            _overlaps(query_bags[query], weights[horizon], terms, totals, row)
            clashing = clashes[query_cores[query]]
            for sample in range(count):
                weight = _weight(row[sample] - np.float32(clashing[own_cores[sample]]), sign)
                greatest[horizon, sample] = max(greatest[horizon, sample], weight)
    return greatest


@kernel
def _totals(terms: PackedBytes3, weights: Singles2) -> Floats:
    totals = np.empty((len(terms), terms.shape[2]), np.float32)
    for horizon in range(len(terms)):
        _weigh(terms[horizon], weights[horizon], totals[horizon])
    return totals


@helper
def _weigh(terms: Ints, weights: Floats, totals: Floats) -> None:
    totals.fill(0)
    for term in range(len(terms)):
        weight, held = abs(weights[term]), terms[term]
        for sample in range(len(totals)):
            totals[sample] += weight * np.float32(held[sample])


@helper
def _overlaps(bag: Bools, weights: Floats, terms: Ints, totals: Floats, out: Floats) -> None:
    """(35) of one bag with each sample, before clashes: the weighted share of invariant entailments."""
    own = np.float32(0)
    out.fill(0)
    for term in range(len(bag)):
        if bag[term]:
            weight, held = abs(weights[term]), terms[term]
            own += weight
            for sample in range(len(out)):
                out[sample] += weight * np.float32(held[sample])
    for sample in range(len(out)):
        out[sample] = (out[sample] + _TINY) / (totals[sample] - out[sample] + (own + _TINY))


@helper
def _weight(consistency: np.float32, sign: int) -> np.float32:
    """(38), (37), or 1."""
    weight = np.float32(sign) * consistency if sign else np.float32(1)
    return weight if weight > 0 else np.float32(0)


@helper
def _alike(bags: Bools, cores: Ints, situations: Ints, query: int) -> bool:
    same = cores[query] == cores[query - 1] and situations[query] == situations[query - 1]
    for term in range(bags.shape[1]):
        same &= bags[query, term] == bags[query - 1, term]
    return bool(same)


@helper
def _greatest(weights: Floats, places: Ints, found: Floats) -> None:
    """Fills `places` and `found`. Of equal weights it takes the first, and the pool is in random order."""
    # Numbers that are not negative are in the order of their bits, so bisection ends on one exactly.
    bits, wanted = weights.view(np.int32), min(len(places), len(weights))
    low, high, above = 0, 1 << 30, 0
    while high - low > 1 and above < wanted:
        middle, count = np.int32((low + high) // 2), np.int32(0)
        for sample in range(len(bits)):
            count = np.int32(count + (bits[sample] >= middle))
        if count > wanted:
            low = int(middle)
        else:
            high, above = int(middle), int(count)
    ties, taken = wanted - above, 0
    for sample in range(len(bits)):
        if bits[sample] >= (low if ties else high):
            ties -= bits[sample] < high
            places[taken], found[taken] = sample, weights[sample]
            taken += 1
