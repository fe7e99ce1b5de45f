"""For each window: every entity's situation and usual value, now and at each horizon."""

from collections import deque
from collections.abc import Mapping, Sequence
from datetime import date, datetime
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from streamapp.domains.domain import Domain
from streamapp.domains.learning import Learning
from streamapp.domains.resolved import Settings
from streamapp.facts import Type
from streamapp.reasoning import Materialisation
from streamapp.state import State
from streamapp.state.arrays import Floats, Ints, or_zero
from streamapp.state.versions import StageFormat
from streamapp.usual.known_ahead import KnownAhead
from streamapp.usual.scales import Tamer, compress, expand, resolution
from streamapp.usual.situations import Situation, Situations
from streamapp.usual.values import HOLIDAY, Moment, Usual, UsualValues
from streamapp.windowing import LiftedWindow


class Outlook(NamedTuple):
    """Of the entities that have a level in one window. Moments are the present and then each horizon."""

    window_start: int
    entities: list[str]
    values: Floats
    scaled: Floats
    """The values on the scale of `usual`, with any wild one tamed."""
    moments: list[Moment]
    usual: Usual
    holidays: Mapping[date, str]
    sightings: Ints
    """The windows in which each entity has had a level, this one among them."""
    departures: Floats
    """From the usual, and 0 where nothing is known."""


class Outlooks:
    format = StageFormat(
        "usual",
        version=1,
        depends_on=("target", "learning"),
        harmless=(
            *(f"target.{name}" for name in ("levels", "bounds", "horizons", "unit")),
            *(f"learning.{name}*" for name in Learning.__struct_fields__ if name != "knee"),
        ),
        incompatible=("target.kind", "target.measure", "target.definition.*"),
    )

    def __init__(self, domain: Domain, known_ahead: KnownAhead) -> None:
        self._pack, self.settings, self.known_ahead = domain.pack, domain.settings, known_ahead
        self._zone = ZoneInfo(self._pack.timezone)
        self._situations = Situations(domain)
        self.values = UsualValues(self._pack, resolution(domain))
        self._tamer = Tamer(1)
        self._sightings: dict[str, int] = {}
        self._unlearned: deque[tuple[int, list[str], Moment, Floats]] = deque()

    def step(
        self, lifted: LiftedWindow, closure: Materialisation, holidays: Mapping[date, str]
    ) -> Outlook | None:
        """None if no entity has a level."""
        target, now = self._pack.target, lifted.window_start
        while self._unlearned and self._unlearned[0][0] < now - self.values.delay_s:
            self.values.learn(*self._unlearned.popleft()[1:])
        rows = lifted.measures.get(target.kind, {})
        entities = sorted(key for key, row in rows.items() if target.measure in row)
        if closure.set_aside:
            entities = [entity for entity in entities if self._has_level(entity, closure)]
        if not entities:
            return None
        values = np.array([rows[entity][target.measure] for entity in entities], float)
        scaled = compress(self._tamer.tame(values[:, None])[:, 0], self._pack.learning.knee)
        moments = [self._moment(now, self._situations.now(closure, entities), holidays)]
        moments += [
            self._moment(now + s, self.situations_at(now + s, entities, holidays), holidays)
            for s in target.horizons
        ]
        self._unlearned.append((now, entities, moments[0], scaled))
        usual, sightings = self.values.read(entities, moments), self._count(entities)
        return Outlook(
            now,
            entities,
            values,
            scaled,
            moments,
            usual,
            holidays,
            sightings,
            or_zero(scaled - usual.value[0]),
        )

    def situations_at(
        self, time: int, entities: Sequence[str], holidays: Mapping[date, str]
    ) -> list[Situation]:
        return self._situations.ahead(time, entities, self.known_ahead.at(time), holidays)

    def catch_up(self, entities: Sequence[str], departures: Floats) -> None:
        """Moves the entities' usual values by departures that have lasted, in the situation last seen."""
        last = {
            entity: own
            for _, names, moment, _ in self._unlearned
            for entity, own in zip(names, moment.situations, strict=True)
        }
        self.values.move(entities, [last.get(entity, ()) for entity in entities], departures)

    def know(self, entities: Sequence[str], windows: int) -> None:
        """Counts these entities as seen in so many windows."""
        self._count(entities, windows)

    def learn_from(self, windows: Ints, entities: Sequence[str], scaled: Floats) -> None:
        """Takes in past values, each with its window's number, as if all were of the ordinary situation."""
        order = np.argsort(windows, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(windows[order])) + 1) if len(order) else ():
            moment = self._moment(int(windows[rows[0]]) * self._pack.window.size, [()] * len(rows), {})
            self.values.learn([entities[row] for row in rows], moment, scaled[rows])

    def state(self) -> State:
        return {
            "values": self.values.state(),
            "tamer": self._tamer.state(),
            "sightings": dict(self._sightings),
            "unlearned": list(self._unlearned),
        }

    def restore(self, state: State) -> None:
        self.values.restore(state["values"])
        self._tamer.restore(state["tamer"])
        self._sightings = dict(state["sightings"])
        for time, entities, (*day, situations), scaled in state["unlearned"]:
            self._unlearned.append((time, entities, Moment._make([*day, [*map(tuple, situations)]]), scaled))

    def adapt(self, state: State, before: Settings) -> None:
        self.restore(state)
        old, new = before["learning"]["knee"], self._pack.learning.knee
        if old != new:
            self._unlearned.clear()
            self.values.rescale(lambda means: compress(expand(means, old), new))

    def _count(self, entities: Sequence[str], windows: int = 1) -> Ints:
        counts = [self._sightings.pop(entity, 0) + windows for entity in entities]
        self._sightings.update(zip(entities, counts, strict=True))
        while len(self._sightings) > self._pack.limits.entities:
            del self._sightings[next(iter(self._sightings))]
        return np.array(counts)

    def _moment(self, time: int, situations: Sequence[Situation], holidays: Mapping[date, str]) -> Moment:
        local = datetime.fromtimestamp(time, self._zone)
        holiday = local.date() in holidays
        second = local.hour * 3600 + local.minute * 60 + local.second
        day_off = holiday or local.isoweekday() in self._pack.learning.weekend
        return Moment(second, HOLIDAY if holiday else local.weekday(), day_off, situations)

    def _has_level(self, entity: str, closure: Materialisation) -> bool:
        """Not if a contradiction has set its reading aside."""
        pack = self._pack
        iri = pack.individual(pack.target.kind, entity)
        return any(Type(iri, pack.iri(level)) in closure.entailments for level in pack.target.levels)
