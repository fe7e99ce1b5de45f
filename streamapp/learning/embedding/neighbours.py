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
    order: Longs1,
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
    """The fields of Neighbours. Alike queries that follow each other in `order` share work."""
    shape = len(sizes), len(bags), min(nearest, terms.shape[2])
    places, omegas = np.zeros(shape, np.int64), np.full(shape, -1, np.float32)
    precedents = np.zeros((len(sizes), len(bags), PRECEDENTS), np.int64)
    consistencies = np.full(precedents.shape, -1, np.float32)
    for horizon in range(len(sizes)):
        size, own_situations, before = sizes[horizon], situations[:, horizon], -1
        row, clashing, fitting = (
            np.empty(size, np.float32),
            np.empty(size, np.float32),
            np.ones(size, np.float32),
        )
        near, near_weights = places[horizon], omegas[horizon]
        best, best_consistencies = precedents[horizon], consistencies[horizon]
        for query in order:
            same_core = before >= 0 and cores[query] == cores[before]
            same_situation = before >= 0 and own_situations[query] == own_situations[before]
            if same_core and same_situation and _equal(bags[query], bags[before]):
                for n in range(shape[2]):
                    near[query, n], near_weights[query, n] = near[before, n], near_weights[before, n]
                for n in range(PRECEDENTS):
                    best[query, n], best_consistencies[query, n] = (
                        best[before, n],
                        best_consistencies[before, n],
                    )
                continue
            for sample in range(0 if same_core else size):
                clashing[sample] = clashes[np.uint16(cores[query]), np.uint16(pool_cores[horizon, sample])]
            for sample in range(0 if same_situation or sign <= 0 else size):
                fitting[sample] = fits[
                    np.uint16(own_situations[query]), np.uint16(pool_situations[horizon, sample])
                ]
            _overlaps(bags[query], weights[horizon], terms[horizon], totals[horizon], row)
            for sample in range(size):
                row[sample] -= clashing[sample]
            _two_greatest(row, best[query], best_consistencies[query])
            for sample in range(size):
                row[sample] = _weight(row[sample], sign) * fitting[sample]
            _greatest(row, near[query], near_weights[query])
            before = query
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
    own, last = np.float32(0), -1
    out.fill(0)
    # Two terms in a pass, which halves the reading and writing of the sums.
    for term in range(len(bag) + 1):
        if term < len(bag) and not bag[term]:
            continue
        if last < 0:
            last = term
            continue
        first, first_held = abs(weights[last]), terms[last]
        second, second_held = (
            (abs(weights[term]), terms[term]) if term < len(bag) else (np.float32(0), first_held)
        )
        own, last = own + first + second, -1
        for sample in range(len(out)):
            out[sample] = (
                out[sample]
                + first * np.float32(first_held[sample])
                + second * np.float32(second_held[sample])
            )
    for sample in range(len(out)):
        out[sample] = (out[sample] + _TINY) / (totals[sample] - out[sample] + (own + _TINY))


@helper
def _weight(consistency: np.float32, sign: int) -> np.float32:
    """(38), (37), or 1."""
    weight = np.float32(sign) * consistency if sign else np.float32(1)
    return weight if weight > 0 else np.float32(0)


@helper
def _equal(bag: Bools, other: Bools) -> bool:
    differences = 0
    for term in range(len(bag)):
        differences += bag[term] != other[term]
    return not differences


@helper
def _two_greatest(values: Floats, places: Ints, found: Floats) -> None:
    first, second = found[0], found[1]
    for place in range(len(values)):
        if values[place] > first:
            first, second, places[0], places[1] = values[place], first, place, places[0]
        elif values[place] > second:
            second, places[1] = values[place], place
    found[0], found[1] = first, second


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
