"""The numeric features of each entity in a window, as the pack declares them."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from zoneinfo import ZoneInfo

import msgspec
import numpy as np

from streamapp.domains import Pack
from streamapp.domains.learning import Features, Learning
from streamapp.domains.pack import CALENDAR
from streamapp.domains.references import Mistake, unknown
from streamapp.domains.resolved import Settings, declared_features, numeric_measures, resolved_settings
from streamapp.errors import StreamappError
from streamapp.facts import Role
from streamapp.learning.features.columns import Column, Columns, still_meant
from streamapp.learning.features.history import MeasureHistory, Slots
from streamapp.learning.features.scaling import compress
from streamapp.state import State
from streamapp.state.arrays import Floats, Stored
from streamapp.state.versions import StageFormat
from streamapp.times import Duration
from streamapp.windowing import LiftedWindow

LONGEST_LAG = 2016


def feature_mistakes(pack: Pack) -> Iterator[Mistake]:
    known = sorted(numeric_measures(pack))
    known += [f"{pack.target.kind}.{name}" for name in known if "." not in name]
    known += [f"{CALENDAR}.{name}" for name in ("hour", "weekday", "month", "day_of_year")]
    size = pack.window.size
    for group, features in pack.learning.features.items():
        key = f"learning.features.{group}"
        for name in features.measures:
            if name not in known:
                yield unknown(f"{key}.measures", "numeric measure", name, known)
        for lag in features.lags:
            if lag % size or lag > LONGEST_LAG * size:
                yield Mistake(
                    f"{key}.lags", f"make {lag} a multiple of {size}, at most {LONGEST_LAG} times it"
                )


class FeatureMaker(Stored):
    """Uses nothing later than the window that it is given."""

    format = StageFormat(
        "features",
        version=2,
        depends_on=("measures", "learning"),
        harmless=tuple(f"learning.{name}*" for name in Learning.__struct_fields__ if name != "features"),
    )
    stored = ("slots",)

    def __init__(self, pack: Pack) -> None:
        if mistakes := list(feature_mistakes(pack)):
            raise StreamappError("\n".join(f"{pack.path}: {mistake}" for mistake in mistakes))
        self._pack, self.settings = pack, resolved_settings(pack)
        self._zone = ZoneInfo(pack.timezone)
        self._groups = declared_features(pack)
        self._histories = {name: self._history(features) for name, features in self._groups.items()}
        self._cycles = np.array(pack.learning.cycles, float)
        links = {(s.key, m.link) for s in pack.sources.values() for m in s.measures.values() if m.link}
        self._linked = {b if a == pack.target.kind else a for a, b in links if pack.target.kind in (a, b)}
        self.slots = Slots(pack.limits.entities)
        self._timed = 2 * len(self._cycles) + 1 if len(self._cycles) else 0
        waves = [Column("").derived(form, cycle) for form in ("sin", "cos") for cycle in pack.learning.cycles]
        weekend = [Column("").derived("weekend")] if waves else []
        self.columns = Columns(waves + weekend, weekend)
        """In the order in which `make` returns them."""
        for history in self._histories.values():
            shared, ahead = history.columns()
            self.columns = Columns(self.columns.shared + shared, self.columns.ahead + ahead)

    def make(self, lifted: LiftedWindow, entities: Sequence[str]) -> tuple[Floats, Floats]:
        """Features by entity, and those about the time forecast, by entity and horizon. NaN is missing."""
        start, count = lifted.window_start, len(entities)
        clock = [self._local(start + offset) for offset in (0, *self._pack.target.horizons)]
        angles = 2 * np.pi * (clock[0][0] % self._cycles) / self._cycles
        time = np.array([*np.sin(angles), *np.cos(angles), clock[0][1]])[: self._timed]
        shared: list[Floats] = [np.tile(time, (count, 1))]
        weekends = np.array([[weekend] for _, weekend in clock[1:]], float)[:, : bool(self._timed)]
        ahead: list[Floats] = [np.tile(weekends, (count, 1, 1))]

        slots, fresh = self.slots.assign(entities)
        for features, history in zip(self._groups.values(), self._histories.values(), strict=True):
            if fresh:
                history.forget(fresh)
            values: Floats = np.empty((count, len(features.measures)))
            for column, name in enumerate(features.measures):
                values[:, column] = self._read(lifted, entities, name)
            if features.above:
                values = np.heaviside(values[..., None] - features.above, 0).reshape(count, -1)
            values = compress(values.clip(-1e30, 1e30), features.knee)
            now, later = history.derive(slots, values, start // self._pack.window.size, clock)
            shared += now
            ahead += later
        return np.concatenate(shared, axis=1), np.concatenate(ahead, axis=2)

    def state(self) -> State:
        return super().state() | {"histories": {name: own.state() for name, own in self._histories.items()}}

    def restore(self, state: State) -> None:
        super().restore(state)
        for name, history in self._histories.items():
            history.restore(state["histories"][name])

    def adapt(self, state: State, before: Settings) -> None:
        super().restore(state)
        earlier = {}
        for name, saved in state["histories"].items():
            settings = before["learning"]["features"][name]
            history = self._history(
                msgspec.convert(settings, Features, dec_hook=lambda _, t: Duration.parse(t))
            )
            history.restore(saved)
            earlier[name] = history, still_meant(history.values, before, self.settings)
        for name, history in self._histories.items() if self.slots.entities else ():
            history.forget(list(self.slots.entities.values()))
            history.take_over([earlier[other] for other in sorted(earlier, key=lambda other: other == name)])

    def _history(self, features: Features) -> MeasureHistory:
        return MeasureHistory(features, self._pack.window.size, len(self._pack.target.horizons))

    def _local(self, time: int) -> tuple[float, bool]:
        local = datetime.fromtimestamp(time, self._zone)
        offset = local.utcoffset()
        return time + (
            offset.total_seconds() if offset else 0
        ), local.isoweekday() in self._pack.learning.weekend

    def _read(self, lifted: LiftedWindow, entities: Sequence[str], name: str) -> list[float] | float:
        kind, _, measure = name.rpartition(".")
        rows = lifted.measures.get(kind or self._pack.target.kind, {})
        if not kind:
            return [rows[entity].get(measure, np.nan) for entity in entities]
        if kind not in self._linked:
            return _mean([row[measure] for row in rows.values() if measure in row])
        linked: dict[str, list[float]] = {}
        for fact in lifted.assertions:
            if isinstance(fact, Role):
                ends = [lifted.individuals.get(iri, ("", "")) for iri in (fact.subject, fact.object)]
                for (own, entity), (other, key) in (ends, ends[::-1]):
                    if (own, other) == (self._pack.target.kind, kind) and measure in rows.get(key, ()):
                        linked.setdefault(entity, []).append(rows[key][measure])
        return [_mean(linked.get(entity, [])) for entity in entities]


def _mean(values: list[float]) -> float:
    return sum(values) / len(values) if values else np.nan
