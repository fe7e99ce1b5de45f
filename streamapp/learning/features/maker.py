"""The numeric features of each entity in a window, as the pack declares them."""

import math
from collections.abc import Iterator, Sequence
from datetime import datetime
from zoneinfo import ZoneInfo

import msgspec
import numpy as np

from streamapp.domains import Pack
from streamapp.domains.learning import Features, Learning
from streamapp.domains.pack import CALENDAR
from streamapp.domains.references import Mistake, unknown
from streamapp.domains.resolved import (
    Settings,
    declared_features,
    measures_ahead,
    numeric_measures,
    plain,
    resolved_settings,
)
from streamapp.errors import StreamappError
from streamapp.facts import Role
from streamapp.learning.features import departures
from streamapp.learning.features.ahead import AheadFeatures
from streamapp.learning.features.columns import Column, Columns, still_meant
from streamapp.learning.features.history import MeasureHistory
from streamapp.state import State
from streamapp.state.arrays import Floats, Stored, carry_over, matching, median
from streamapp.state.slots import Slots
from streamapp.state.versions import StageFormat
from streamapp.times import Duration
from streamapp.usual import KnownAhead, Outlook
from streamapp.usual.scales import Tamer, compress
from streamapp.windowing import LiftedWindow

LONGEST_LAG = 2016


def feature_mistakes(pack: Pack) -> Iterator[Mistake]:
    known = sorted(numeric_measures(pack))
    known += [f"{pack.target.kind}.{name}" for name in known if "." not in name]
    known += [f"{CALENDAR}.{name}" for name in ("hour", "weekday", "month", "day_of_year")]
    size = pack.window.size
    for name in pack.learning.ahead or ():
        if name not in measures_ahead(pack):
            yield unknown("learning.ahead", "numeric measure known ahead", name, measures_ahead(pack))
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
    """Uses nothing that was not known by the end of the window that it is given."""

    format = StageFormat(
        "features",
        version=2,
        depends_on=("measures", "learning"),
        harmless=tuple(
            f"learning.{name}*" for name in Learning.__struct_fields__ if name not in ("features", "ahead")
        ),
    )
    stored = ("slots", "tamer")

    def __init__(self, pack: Pack, known_ahead: KnownAhead) -> None:
        if mistakes := list(feature_mistakes(pack)):
            raise StreamappError("\n".join(f"{pack.path}: {mistake}" for mistake in mistakes))
        self._pack, self.settings = pack, resolved_settings(pack)
        self._zone = ZoneInfo(pack.timezone)
        groups = declared_features(pack)
        self._measures = sorted({name for features in groups.values() for name in features.measures})
        parts = [(column, *name.rpartition(".")[::2]) for column, name in enumerate(self._measures)]
        self._own = {column: measure for column, kind, measure in parts if not kind}
        self._of_others = [(column, kind, measure) for column, kind, measure in parts if kind]
        groups[departures.DEPARTURE] = departures.departure_group(pack.window.size)
        self._histories = {name: self._history(features) for name, features in groups.items()}
        inputs = [*self._measures, departures.DEPARTURE, departures.OTHERS]
        self._places = [np.array([*map(inputs.index, group.measures)]) for group in groups.values()]
        self._ahead = AheadFeatures(pack, known_ahead)
        links = {(s.key, m.link) for s in pack.sources.values() for m in s.measures.values() if m.link}
        self._linked = {b if a == pack.target.kind else a for a, b in links if pack.target.kind in (a, b)}
        self.slots, self.tamer = Slots(pack.limits.entities), Tamer(len(self._measures))
        waves = [Column("").derived(form, cycle) for form in ("sin", "cos") for cycle in pack.learning.cycles]
        weekend = [Column("").derived("weekend")] if waves else []
        self._timed = len(waves + weekend)
        self.columns = Columns(
            waves + weekend + departures.SHARED, weekend + departures.AHEAD + self._ahead.columns
        )
        """In the order in which `make` returns them."""
        for history in self._histories.values():
            shared, ahead = history.columns()
            self.columns = Columns(self.columns.shared + shared, self.columns.ahead + ahead)

    def make(self, lifted: LiftedWindow, outlook: Outlook) -> tuple[Floats, Floats]:
        """Features by entity, and those about the time forecast, by entity and horizon. NaN is missing."""
        start, entities, count = lifted.window_start, outlook.entities, len(outlook.entities)
        clock = [(moment.second, moment.day_off) for moment in outlook.moments]
        local = self._local(start)
        angles = [2 * math.pi * (local % cycle) / cycle for cycle in self._pack.learning.cycles]
        time = [*map(math.sin, angles), *map(math.cos, angles), clock[0][1]][: self._timed]
        days_off = np.array([[[day_off] for _, day_off in clock[1:]]], float)[..., : bool(self._timed)]
        usual_now, usual_then = departures.usual_features(outlook)
        shared: list[Floats] = [np.array([time], float).repeat(count, 0), usual_now]
        ahead: list[Floats] = [days_off.repeat(count, 0), usual_then, self._ahead.make(start, entities)]

        measured = np.empty((count, len(self._measures) + 2))
        rows = lifted.measures[self._pack.target.kind]
        names, nan = self._own.values(), math.nan
        own = [row.get(name, nan) for row in map(rows.__getitem__, entities) for name in names]
        measured[:, [*self._own]] = np.fromiter(own, float, len(own)).reshape(count, -1)
        for column, kind, measure in self._of_others:
            measured[:, column] = self._read(lifted, entities, kind, measure)
        measured[:, :-2] = self.tamer.tame(measured[:, :-2])
        measured[:, -2] = own_departures = outlook.departures
        measured[:, -1] = median(own_departures)
        slots, fresh = self.slots.assign(entities)
        window = start // self._pack.window.size
        for history, places in zip(self._histories.values(), self._places, strict=True):
            features, values = history.features, measured.take(places, axis=1)
            if fresh:
                history.forget(fresh)
            if features.above:
                values = np.heaviside(values[..., None] - features.above, 0).reshape(count, -1)
            now, later = history.derive(slots, compress(values, features.knee), window, clock)
            shared += now
            ahead += later
        return np.concatenate(shared, axis=1), np.concatenate(ahead, axis=2)

    def target_profile(self) -> tuple[list[str], Floats, Floats] | None:
        """The entities, and the counts and sums of the target's daily profile, if a group keeps one."""
        wanted, rows = Column(self._pack.target.measure, knee=self._pack.learning.knee), self.slots.entities
        for history in self._histories.values():
            if history.features.profiles and wanted in history.values and rows:
                totals = history.profiles.totals[list(rows.values()), :, history.values.index(wanted)]
                return list(rows), totals[:, 1], totals[:, 0]
        return None

    def state(self) -> State:
        histories = {
            name: own.state() | {"features": plain(own.features)} for name, own in self._histories.items()
        }
        return super().state() | {"measures": self._measures, "histories": histories}

    def restore(self, state: State) -> None:
        super().restore(state)
        for name, history in self._histories.items():
            history.restore(state["histories"][name])

    def adapt(self, state: State, before: Settings) -> None:
        self.slots.restore(state["slots"])
        measures = still_meant(map(Column, state["measures"]), before, self.settings)
        for name, saved in state["tamer"].items():
            carry_over(getattr(self.tamer, name), saved, matching([*map(Column, self._measures)], measures))
        earlier = {}
        for name, saved in state["histories"].items():
            features = msgspec.convert(saved["features"], Features, dec_hook=lambda _, t: Duration.parse(t))
            history = self._history(features)
            history.restore(saved)
            earlier[name] = history, still_meant(history.values, before, self.settings)
        for name, history in self._histories.items() if self.slots.entities else ():
            history.forget(list(self.slots.entities.values()))
            history.take_over([earlier[other] for other in sorted(earlier, key=lambda other: other == name)])

    def _history(self, features: Features) -> MeasureHistory:
        return MeasureHistory(features, self._pack.window.size, len(self._pack.target.horizons))

    def _local(self, time: int) -> float:
        offset = datetime.fromtimestamp(time, self._zone).utcoffset()
        return time + (offset.total_seconds() if offset else 0)

    def _read(
        self, lifted: LiftedWindow, entities: Sequence[str], kind: str, measure: str
    ) -> list[float] | float:
        """A measure of another kind: its mean over those linked to each entity, or else over all."""
        rows = lifted.measures.get(kind, {})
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
