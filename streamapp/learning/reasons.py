"""Puts a forecast's usual value, situation and effects into sentences."""

import math
from collections.abc import Sequence
from datetime import datetime
from functools import lru_cache
from zoneinfo import ZoneInfo

import numpy as np

from streamapp.domains.domain import Domain
from streamapp.learning.features import departures
from streamapp.learning.features.columns import Column
from streamapp.state.arrays import Floats, Ints
from streamapp.times import Duration
from streamapp.usual import Outlook, Outlooks
from streamapp.usual.situations import Situation
from streamapp.usual.values import HOLIDAY
from streamapp.usual.wording import Wording

_DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
REST = "What followed in like cases"
REST_OF_A_NEW_USUAL = "What followed in like cases, since its usual rests on few days"
FEW_DAYS = 2.5


class Narrator:
    def __init__(self, domain: Domain, outlooks: Outlooks) -> None:
        self._pack, self._outlooks = domain.pack, outlooks
        self._zone = ZoneInfo(domain.pack.timezone)
        self.words = Wording(domain)
        self._value, self._amount = lru_cache(4096)(self.words.value), lru_cache(4096)(self.words.amount)
        self._subject = lru_cache(2 * domain.pack.limits.entities)(self.words.subject)

    def presents(self, values: Floats, usual: Floats) -> list[str]:
        """By entity, such as "It is now 3 min above its usual". `usual` is NaN where it is not known."""
        said, departures = self._as_said(np.array([values, values - usual])).tolist()
        return [
            f"It is now {self._value(value) if math.isnan(departure) else self._departure(departure)}"
            for value, departure in zip(said, departures, strict=True)
        ]

    def main_effects(self, texts: Sequence[str], numbers: Ints, amounts: Floats) -> list[str]:
        """A sentence for each, with a space before it. It is empty where the amount rounds to 0."""
        amount = self._amount
        return [
            f" {texts[number]}, which {'adds' if size > 0 else 'takes off'} {amount(abs(size))}."
            if size
            else ""
            for number, size in zip(numbers.tolist(), self._as_said(amounts).tolist(), strict=True)
        ]

    def summaries(self, outlook: Outlook, usual: Floats, presents: list[str], mains: list[str]) -> list[str]:
        """By horizon and then entity, as `usual` and `mains` are."""
        subjects, now, value = (
            [*map(self._subject, outlook.entities)],
            outlook.moments[0].situations,
            self._value,
        )
        summaries, rest = [], iter(mains)
        for horizon, bases in enumerate(self._as_said(usual).tolist()):
            when, then = self._when(outlook, horizon), outlook.moments[horizon + 1].situations
            circumstances = {own: ", ".join([when, *self.words.situation(own)]) for own in set(then)}
            changes = [
                "" if own == now[row] else self._change(outlook, row, horizon) for row, own in enumerate(then)
            ]
            summaries += [
                f"{subject} has no usual value {when} yet. {present}{change}.{main}"
                if math.isnan(base)
                else f"{subject} is usually {value(base)} {circumstances[own]}. {present}{change}.{main}"
                for subject, base, own, present, change, main in zip(
                    subjects, bases, then, presents, changes, rest, strict=False
                )
            ]
        return summaries

    def _as_said(self, values: Floats) -> Floats:
        """Rounded as `Wording.amount` would. Few distinct values are left, so their words can be kept."""
        rounded = values.round(self.words.decimals)
        if self._pack.target.unit != "s":
            return rounded
        sizes = np.abs(values)
        steps = np.where(sizes < 600, 6, 60)
        return np.where(sizes < 90, rounded, np.rint(values / steps) * steps)

    def _when(self, outlook: Outlook, horizon: int) -> str:
        """The time that is forecast, such as "at 17:30 on a Tuesday" in local time."""
        moment = outlook.moments[horizon + 1]
        local = datetime.fromtimestamp(outlook.window_start + self._pack.target.horizons[horizon], self._zone)
        day = f"on a {_DAYS[local.weekday()]}"
        if moment.day == HOLIDAY:
            day = f"on a holiday ({name})" if (name := outlook.holidays[local.date()]) else "on a holiday"
        return f"at {local.hour:02}:{local.minute:02} {day}" if self._pack.window.size < 86_400 else day

    def _departure(self, amount: float) -> str:
        if not amount:
            return "at its usual"
        return f"{self._amount(abs(amount))} {'above' if amount > 0 else 'below'} its usual"

    def _change(self, outlook: Outlook, row: int, horizon: int) -> str:
        """How the entity's situation changes by the horizon, as a clause. It is empty if it does not."""
        now, then = outlook.moments[0].situations[row], outlook.moments[horizon + 1].situations[row]
        begun = self.words.situation(tuple(cls for cls in then if cls not in now))
        ended = self.words.situation(tuple(cls for cls in now if cls not in then))
        if not (begun or ended):
            return ""
        since = self._first_holding(outlook, row, horizon, then)
        time = f" from {datetime.fromtimestamp(since, self._zone):%H:%M}" if since else " by then"
        return (
            f", and will be {' and '.join(begun)}{time}"
            if begun
            else f", and will no longer be {' or '.join(ended)}{time}"
        )

    def _first_holding(self, outlook: Outlook, row: int, horizon: int, situation: Situation) -> int | None:
        """The announced time, within a day, from which it holds."""
        now, entity = outlook.window_start, [outlook.entities[row]]
        until = now + min(self._pack.target.horizons[horizon], 86_400)

        def holds(time: int) -> bool:
            return self._outlooks.situations_at(time, entity, outlook.holidays) == [situation]

        times: Sequence[int] = [int(time) for time in self._outlooks.known_ahead.changes(now, until)]
        return next((time for time in times if holds(time) and not holds(time - 1)), None)

    def circumstance(self, column: Column, higher: bool, positive: bool) -> str:
        """`higher` is against what is typical, and `positive` against 0."""
        high, span = "high" if higher else "low", Duration(column.span)
        # An average is kept as its distance from the present value.
        if column.measure in (departures.DEPARTURE, departures.OTHERS):
            others = f"The other {self._pack.target.kind}s"
            if column.form != "average":
                return f"{others} are {'above' if positive else 'below'} their usual"
            who = "it has" if column.measure == departures.DEPARTURE else f"{others.lower()} have"
            return f"Against the usual, {who} {'fallen' if positive else 'risen'} over the last {span}"
        name = self.words.measure(column.measure)
        if column.above is not None:
            own = column.measure == self._pack.target.measure
            bound = self.words.amount(column.above) if own else f"{column.above:g}"
            return (
                f"{name} has lately been above {bound} {'more' if higher else 'less'} often than is typical"
            )
        if column.form in ("lag", "change until then"):
            move = ("rise", "risen") if positive else ("fall", "fallen")
            how = "" if higher == positive else " less than is typical"
            return (
                f"{name} has {move[1]}{how} in the last {span}"
                if column.form == "lag"
                else f"{name} is forecast to {move[0]}{how}"
            )
        return {
            "average": f"{name} is {'below' if positive else 'above'} its average of the last {span}",
            "anomaly": f"{name} has lately run {high} for the time of day",
            "then": f"{name} is forecast to be {high} then",
            "until then": f"{name} is forecast to be {high} until then",
            "shortly before": f"{name} is forecast to be {high} shortly before then",
        }.get(column.form, f"{name} is {high}")
