"""What one source has said in one open window."""

import math
from collections import defaultdict
from operator import attrgetter, itemgetter

import msgspec

from streamapp.domains.sources import Measure
from streamapp.facts import Fact, sort_key
from streamapp.records import Observation
from streamapp.state import State
from streamapp.windowing.aggregation import summarise, summarise_text
from streamapp.windowing.readings import Reading, ReadingType

key_of = attrgetter("key")


class Bucket:
    def __init__(self, reading_type: ReadingType) -> None:
        self._type = reading_type
        self._runs: list[tuple[float, list[Reading]]] = []
        self._seen: set[Reading] = set()
        self.keys: set[str] = set()
        self.facts: set[Fact] = set()
        self.readings = 0

    def __len__(self) -> int:
        return self.readings + len(self.facts)

    def add(self, time: float, readings: list[Reading]) -> None:
        """Keep readings that share a time, less any retries."""
        if self._type.identified(readings):
            readings = [reading for reading in dict.fromkeys(readings) if reading not in self._seen]
            self._seen.update(readings)
        elif len(readings) > 1 and self._type.source.identity:
            for reading in readings:
                self.add(time, [reading])
            return
        if self._runs and self._runs[-1][0] == time:
            self._runs[-1][1].extend(readings)
        else:
            self._runs.append((time, list(readings)))
        self.keys.update(map(key_of, readings))
        self.readings += len(readings)

    def before(self, time: float) -> "Bucket":
        """A copy without the readings from this time on."""
        earlier = Bucket(self._type)
        earlier.facts = self.facts
        for run in self._runs:
            if run[0] < time:
                earlier.add(*run)
        return earlier

    def observations(self, window_end: int) -> dict[str, Observation]:
        source = self._type.source
        observed: dict[str, Observation] = {key: {} for key in self.keys}
        for span in dict.fromkeys(measure.within_last for measure in source.measures.values()):
            measures = {
                name: measure for name, measure in source.measures.items() if measure.within_last == span
            }
            for key, readings in self._by_key(window_end - span if span else -math.inf).items():
                observed[key] |= observe(self._type, measures, readings)
        return {key: found for key, found in observed.items() if found or not source.measures}

    def _by_key(self, since: float) -> dict[str, list[Reading]]:
        by_key: dict[str, list[Reading]] = defaultdict(list)
        for time, readings in sorted(self._runs, key=itemgetter(0)):
            for reading in readings if time >= since else ():
                by_key[reading.key].append(reading)
        return by_key

    def state(self) -> State:
        return {
            "runs": msgspec.msgpack.encode(self._runs),
            "facts": msgspec.msgpack.encode(sorted(self.facts, key=sort_key)),
        }

    def restore(self, state: State, key: str) -> None:
        for time, readings in msgspec.msgpack.decode(state["runs"]):
            self.add(time, [self._type.accepted(reading, key) for reading in readings])
        self.facts = msgspec.msgpack.decode(state["facts"], type=set[Fact])


def observe(shape: ReadingType, measures: dict[str, Measure], readings: list[Reading]) -> Observation:
    columns = {name: list(map(shape.getter(name), readings)) for name in shape.measured}
    observation: Observation = {}
    for name, measure in measures.items():
        field = measure.of or name
        value: float | list[str] | None
        if shape.source.fields[field].type == "text" and measure.aggregate != "count":
            value = summarise_text(measure, columns[field])
        else:
            value = summarise(measure, columns[field], columns.get(measure.times, ()))
        if value is not None:
            observation[name] = value
    return observation
