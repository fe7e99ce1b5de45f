"""What each circumstance adds to a forecast, found by forecasting again without it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streamapp.learning.features import departures
from streamapp.learning.features.columns import Column, Columns
from streamapp.state.arrays import Bools, Floats, Ints, Stored

_PENALTY = 1.0
_OF_THE_USUAL = ("usual", "profile", "days")


class Counterfactuals(NamedTuple):
    """By horizon and entity. Each step takes one more circumstance away, and the last is the departure."""

    columns: Ints
    """The input that counts most in each circumstance but the last."""
    excess: Floats
    """How far that input is from what is typical, in standard deviations."""
    changes: Floats
    """By step, then horizon, entity and input: how far the inputs are then from the real ones."""


class Circumstances(Stored):
    """A circumstance is all the inputs that come from one measure, or one entailment.

    Most inputs move with the entity's usual value and its departure. A regression on those says what is
    typical of each, so a circumstance is credited only with what they do not already say.
    """

    stored = ("typical",)

    def __init__(self, columns: Columns, horizons: int, width: int, vocabulary: int) -> None:
        self.names: list[Column] = [*columns.shared, *columns.ahead]
        given = departures.USUAL_NOW, departures.USUAL_STEP, Column(departures.DEPARTURE)
        self._given = [self.names.index(column) for column in given]
        self.departure = self._given[-1]
        self.first_term = width - vocabulary
        # The time and the profiles are part of what is usual.
        measures = [
            None
            if column.measure in ("", departures.USUAL) or column.form in _OF_THE_USUAL
            else column.measure
            for column in self.names
        ]
        groups = [*measures, *[None] * (self.first_term - len(measures)), *range(vocabulary)]
        distinct = [group for group in dict.fromkeys(groups) if group is not None]
        self._members = np.array([[own == group for group in distinct] for own in groups], np.float32)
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
        excess = x - self._with_intercept(x) @ self.typical
        excess[..., self.first_term :] *= nameable
        pulls = excess * coefficients[:, None].astype(np.float32)
        strongest = np.argsort(-np.abs(pulls @ self._members), axis=-1, kind="stable")[..., :count]
        members = self._members.T[np.moveaxis(strongest, -1, 0)]
        own = members * pulls
        columns = np.moveaxis((own * np.sign(own.sum(-1, keepdims=True))).argmax(-1), 0, -1)
        departure = (x[..., self.departure, None] - no_departure) * self.typical[
            :, None, len(self._given) - 1
        ]
        steps = np.concatenate([members * excess, departure[None]], dtype=np.float32)
        return Counterfactuals(columns, np.take_along_axis(excess, columns, -1), -steps.cumsum(0))

    def _with_intercept(self, x: Floats) -> Floats:
        return np.concatenate([x[..., self._given], np.ones((*x.shape[:-1], 1), np.float32)], axis=-1)
