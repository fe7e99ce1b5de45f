"""Tries a pack on files: reads and windows them, but learns nothing."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from streamapp.authoring.checks import Finding
from streamapp.domains import Pack
from streamapp.records import Origin, Snapshot
from streamapp.sources.files import read_messages
from streamapp.times import to_iso
from streamapp.windowing import Ingest


@dataclass
class TrialRun:
    pack: Pack
    readings: Counter[str] = field(default_factory=Counter)
    refused: Counter[str] = field(default_factory=Counter)
    reasons: dict[str, str] = field(default_factory=dict)
    """By source, the first."""
    windows: list[int] = field(default_factory=list)
    levels: Counter[str] = field(default_factory=Counter)
    measured: set[tuple[str, str]] = field(default_factory=set)

    def summary(self) -> str:
        levels = ", ".join(f"{level} {self.levels[level]:,}" for level in self.pack.target.levels)
        end = self.windows[-1] + self.pack.window.size
        return (
            f"{self.readings.total():,} readings fill {len(self.windows):,} windows, "
            f"from {to_iso(self.windows[0])} to {to_iso(end)}.\nLevels: {levels}."
        )

    def findings(self) -> Iterator[Finding]:
        path = self.pack.path
        for name, count in self.readings.items():
            if refused := self.refused[name]:
                text = f"{refused:,} of {count:,} readings are refused. The first: {self.reasons[name]}"
                yield Finding(f"{path}: sources.{name}: {text}", serious=2 * refused > count)
            for measure in self.pack.sources[name].measures:
                if (name, measure) not in self.measured:
                    text = "the data never gives it a value"
                    yield Finding(f"{path}: sources.{name}.measures.{measure}: {text}", serious=False)
        if not self.levels:
            yield Finding(f"{path}: target.measure: the data gives no {self.pack.target.measure} to forecast")
        elif absent := [level for level in self.pack.target.levels if not self.levels[level]]:
            text = f"the data never reaches {', '.join(absent)}; look at the thresholds and the units"
            yield Finding(f"{path}: target.levels: {text}", serious=False)


def try_files(pack: Pack, bounds: Sequence[float], data: Path, progress: Callable[[float], None]) -> TrialRun:
    trial, ingest = TrialRun(pack), Ingest(pack)
    for offset, message in enumerate(read_messages(pack, data)):
        trial.readings += Counter({message.source: message.readings})
        for record in ingest.feed(message.source, message.payload, Origin(message.source, 0, offset)):
            if isinstance(record, Snapshot):
                _count(trial, record, bounds)
            else:
                trial.refused[record.source] += 1
                trial.reasons.setdefault(record.source, record.reason)
        progress(message.progress)
    return trial


def _count(trial: TrialRun, snapshot: Snapshot, bounds: Sequence[float]) -> None:
    pack = trial.pack
    trial.windows.append(int(snapshot.window_start.timestamp()))
    for one in snapshot.announcements:
        trial.measured.update((one.source, measure) for measure in one.observation or ())
    for source, observations in snapshot.observations.items():
        for observation in observations.values():
            trial.measured.update((source, measure) for measure in observation)
            value = observation.get(pack.target.measure)
            if isinstance(value, float) and pack.sources[source].key == pack.target.kind:
                trial.levels[pack.target.levels[bisect_left(bounds, value)]] += 1
