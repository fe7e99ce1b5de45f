"""What each circumstance adds to a forecast, found by forecasting again without it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streamapp.compiled import Flags2, Longs1, PackedDoubles2, PackedSingles3, helper, kernel
from streamapp.learning.features import departures
from streamapp.learning.features.columns import Column, Columns
from streamapp.learning.models.variants import Removal, Variants
from streamapp.state.arrays import Bools, Floats, Ints, Stored

_PENALTY = 1.0
_OF_THE_USUAL = ("usual", "profile", "days")


class Counterfactuals(NamedTuple):
    """By horizon and entity. The first variant is the real case, and each takes one more circumstance away.

    The last circumstance is the departure.
    """

    columns: Ints
    """The input that counts most in each circumstance but the last."""
    excess: Floats
    """How far that input is from what is typical, in standard deviations."""
    changes: Floats
    """By variant: what the linear model makes of the difference from the real inputs."""
    variants: Variants

    @classmethod
    def none(cls, x: Floats) -> "Counterfactuals":
        shape = x.shape[:2]
        return cls(np.zeros((*shape, 0), np.int64), x[..., :0], np.zeros((*shape, 1)), Variants(x))


class Circumstances(Stored):
    """A circumstance is all the inputs that come from one measure, or one entailment.

    Most inputs move with the entity's usual value and its departure. A regression on those says what is
    typical of each, so a circumstance is credited only with what they do not already say.
    """

    stored = ("typical",)

    def __init__(self, columns: Columns, horizons: int, width: int, vocabulary: int) -> None:
        self.names: list[Column] = [*columns.shared, *columns.ahead]
        given = departures.USUAL_NOW, departures.USUAL_STEP, Column(departures.DEPARTURE)
        self._given = np.array([self.names.index(column) for column in given])
        self.departure = int(self._given[-1])
        self.first_term = width - vocabulary
        # The time and the profiles are part of what is usual.
        measures = [
            None
            if column.measure in ("", departures.USUAL) or column.form in _OF_THE_USUAL
            else column.measure
            for column in self.names
        ]
        groups = [*measures, *[None] * (self.first_term - len(measures)), *range(vocabulary)]
        members = [
            [column for column, own in enumerate(groups) if own == group]
            for group in dict.fromkeys(groups)
            if group is not None
        ]
        self._members, self._starts = np.concatenate(members), np.cumsum([0, *map(len, members)])
        self.typical = np.zeros((horizons, len(given) + 1, width), np.float32)
        self.typical[:, range(len(given)), self._given] = 1

    def refit(self, inputs: Sequence[Floats]) -> None:
        for horizon, x in enumerate(inputs):
            given = self._with_intercept(x)
            self.typical[horizon] = np.linalg.solve(
                given.T @ given + _PENALTY * np.eye(given.shape[1]), given.T @ x
            )
            self.typical[horizon][:, self._given] = np.eye(given.shape[1], len(self._given))

    def counterfactuals(
        self, x: Floats, coefficients: Floats, nameable: Bools, no_departure: float, count: int
    ) -> Counterfactuals:
        """Takes away the `count` circumstances that the linear model makes most of.

        `nameable` says, by entity, which entailments may be among them. `no_departure` is that input for 0.
        """
        columns, sizes, changes, excess, spans, departure = _counterfactuals(
            *(x, self.typical, self._given, self._members, self._starts),
            *(coefficients, nameable, no_departure, count),
        )
        removal = Removal(excess, self._members, spans, departure, self.typical[:, len(self._given) - 1])
        return Counterfactuals(columns, sizes, changes, Variants(x, removal))

    def _with_intercept(self, x: Floats) -> Floats:
        return np.concatenate([x[..., self._given], np.ones((*x.shape[:-1], 1), np.float32)], axis=-1)


@kernel
def _counterfactuals(
    x: PackedSingles3,
    typical: PackedSingles3,
    given: Longs1,
    members: Longs1,
    starts: Longs1,
    coefficients: PackedDoubles2,
    nameable: Flags2,
    no_departure: float,
    count: int,
) -> tuple[Ints, Floats, Floats, Floats, Ints, Floats]:
    """The inputs of circumstance n are `members[starts[n]:starts[n + 1]]`."""
    horizons, entities, width = x.shape
    columns = np.zeros((horizons, entities, count), np.int64)
    sizes, changes = np.zeros(columns.shape, np.float32), np.zeros((horizons, entities, count + 2))
    excesses, spans = np.empty(x.shape, np.float32), np.empty((horizons, entities, count, 2), np.int64)
    departure = np.empty((horizons, entities), np.float32)
    pulls, totals = np.empty(width), np.empty(len(starts) - 1)
    for horizon in range(horizons):
        with_departure, departure_pull = typical[horizon, len(given) - 1], 0.0
        for column in range(width):
            departure_pull += with_departure[column] * coefficients[horizon, column]
        own_coefficients = coefficients[horizon]
        for entity in range(entities):
            real, excess, change = x[horizon, entity], excesses[horizon, entity], changes[horizon, entity]
            _excess(real, typical[horizon], given, nameable[entity], excess)
            for column in range(width):
                pulls[column] = excess[column] * own_coefficients[column]
            for group in range(len(totals)):
                total = 0.0
                for member in range(starts[group], starts[group + 1]):
                    total += pulls[np.uint64(members[np.uint64(member)])]
                totals[group] = total
            for step in range(count):
                group = _strongest(totals)
                total, totals[group], named = totals[group], np.nan, members[starts[group]]
                spans[horizon, entity, step, 0] = starts[group]
                spans[horizon, entity, step, 1] = starts[group + 1]
                for column in members[starts[group] : starts[group + 1]]:
                    named = column if pulls[column] * total > pulls[named] * total else named
                columns[horizon, entity, step], sizes[horizon, entity, step] = named, excess[named]
                change[step + 1] = change[step] - total
            departure[horizon, entity] = real[given[-1]] - no_departure
            change[count + 1] = change[count] - departure[horizon, entity] * departure_pull
    return columns, sizes, changes, excesses, spans, departure


@helper
def _excess(inputs: Floats, typical: Floats, given: Ints, nameable: Bools, out: Floats) -> None:
    """Over what is typical. An entailment that may not be named has none."""
    for column in range(len(out)):
        out[column] = inputs[column] - typical[len(given), column]
    for n in range(len(given)):
        value, slopes = inputs[given[n]], typical[n]
        for column in range(len(out)):
            out[column] -= value * slopes[column]
    terms = out[len(out) - len(nameable) :]
    for term in range(len(terms)):
        terms[term] *= np.float32(nameable[term])


@helper
def _strongest(totals: Floats) -> int:
    """The first of the greatest size, passing over NaN."""
    found, greatest = 0, -1.0
    for group in range(len(totals)):
        if abs(totals[group]) > greatest:
            found, greatest = group, abs(totals[group])
    return found
