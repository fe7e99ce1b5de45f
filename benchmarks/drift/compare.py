"""Our drift detector beside River's ADWIN and Page-Hinkley, each tuned to one false-alarm rate.

    python -m benchmarks.drift.compare DATA [beijing] [dublin] [simulator]

Every alarm on the unchanged data counts as false, though real data holds real changes too.
docs/drift.md describes the method and holds the results.
"""

import argparse
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory

from river import drift

from benchmarks.drift.planting import SHAPES, Planted, plant, target_values
from streamapp.domains import Pack
from streamapp.domains.domain import Domain
from streamapp.drift import DriftMonitor
from streamapp.drift.shifts import ShiftMonitor
from streamapp.drift.sudden.surprise import SurpriseMeter
from streamapp.records import Drift, Episode, Origin, Snapshot
from streamapp.sources.files import read_messages
from streamapp.sources.simulator import Simulator
from streamapp.usual import KnownAhead, Outlooks
from streamapp.windowing import Ingest, Lifter

FALSE_ALARMS = 0.05
SURPRISES = 0.8
"""Their share of our false alarms."""
RESTLESS = {"dublin": 0.5}
"""That share where entities often jump by themselves, so that significance finds a group's step sooner."""
TUNING_STEPS = 9
WARM_UP = 288
SIMULATED_WINDOWS = 3_000
SIMULATED_AMOUNT = 480

Alarms = dict[int, list[str]]
"""For the index of each snapshot with an alarm, the entities that were named, the most suspect first."""
Detect = Callable[[Sequence[Snapshot]], Alarms]


@dataclass(frozen=True)
class RealData:
    scored_from: str
    amount: float
    group: int
    seeds: int


REAL = {
    "beijing": RealData("2015-03-01T00:00+08:00", amount=150, group=4, seeds=1),
    "dublin": RealData("2025-07-18T00:00Z", amount=600, group=15, seeds=4),
}


def windowed(pack: Pack, messages) -> list[Snapshot]:
    ingest, origin = Ingest(pack), Origin("benchmark", 0, 0)
    records = (
        record for message in messages for record in ingest.feed(message.source, message.payload, origin)
    )
    return [record for record in records if isinstance(record, Snapshot)]


def outlooks(domain: Domain, snapshots: Sequence[Snapshot]):
    """The arguments of DriftMonitor.step for each snapshot, made as the pipeline makes them."""
    known_ahead, lifter = KnownAhead(domain.pack), Lifter(domain.pack)
    usual = Outlooks(domain, known_ahead)
    shifts = ShiftMonitor(domain, domain.pack.name, usual)
    for snapshot in snapshots:
        known_ahead.learn(snapshot)
        lifted = lifter.lift(snapshot, known_ahead.at(int(snapshot.window_start.timestamp())))
        closure = domain.reasoner.materialise(lifted.assertions)
        outlook = usual.step(lifted, closure, snapshot.holidays)
        shifts.step(snapshot, lifted, closure, outlook)
        yield lifted, closure, snapshot.stale, outlook


def verdicts(domain: Domain, snapshots: Sequence[Snapshot]):
    monitor = DriftMonitor(domain, domain.pack.name)
    return (monitor.step(*window) for window in outlooks(domain, snapshots))


def semantic(domain: Domain, snapshots: Sequence[Snapshot]) -> Alarms:
    return {
        index: record.entities
        for index, verdict in enumerate(verdicts(domain, snapshots))
        for record in verdict.records
        if isinstance(record, Drift)
    }


def numeric(pack: Pack, make: Callable, per_entity: bool, snapshots: Sequence[Snapshot]) -> Alarms:
    """One River detector on the mean of the target, or one for each entity."""
    detectors, alarms = {}, Alarms()
    for index, snapshot in enumerate(snapshots):
        values = target_values(pack, snapshot)
        for key, value in (values if per_entity or not values else {"": mean(values.values())}).items():
            detector = detectors[key] = detectors.get(key) or make()
            detector.update(value)
            if detector.drift_detected:
                alarms.setdefault(index, []).extend([key] if key else [])
    return alarms


def ours_tuned(name: str | Path, snapshots: Sequence[Snapshot], counted: list[int]) -> Domain:
    """Surprises get their share of the false alarms first, and significance gets the rest."""
    seen = [outlook for *_, outlook in outlooks(Domain.load(name), snapshots)]
    loud, quiet, share = 1.0, 33.0, RESTLESS.get(str(name), SURPRISES)
    for _ in range(TUNING_STEPS):
        least = (loud + quiet) / 2
        meter = SurpriseMeter(Domain.load(name, {"drift": {"min_surprise": least}}))
        surprising = [bool(outlook and meter.update(outlook).largest >= least) for outlook in seen]
        too_many = sum(surprising[index] for index in counted) > share * FALSE_ALARMS * len(counted)
        loud, quiet = (least, quiet) if too_many else (loud, least)
    settings = {"min_surprise": quiet, "min_significance": 1.0}
    found = list(verdicts(Domain.load(name, {"drift": settings}), snapshots))
    loudest = sorted((math.inf if found[i].drifted else found[i].significance for i in counted), reverse=True)
    settings["min_significance"] = loudest[int(FALSE_ALARMS * len(counted))] + 1e-6
    return Domain.load(name, {"drift": settings})


def tuned(
    name: str | Path, snapshots: Sequence[Snapshot], excused: set[int], amount: float
) -> dict[str, Detect]:
    """Each detector at its most sensitive setting that keeps to the false-alarm rate on these snapshots."""
    domain = Domain.load(name)
    counted = [index for index in range(len(snapshots)) if index not in excused]
    detectors: dict[str, Detect] = {"streamapp": partial(semantic, ours_tuned(name, snapshots, counted))}

    # Each peer has one knob, from 0 (loud) to 1 (quiet), and tests at every value, as ours does.
    def adwin(knob: float) -> drift.ADWIN:
        return drift.ADWIN(delta=10 ** -(300**knob - 1), clock=1, min_window_length=1)

    def page_hinkley(knob: float) -> drift.PageHinkley:
        return drift.PageHinkley(min_instances=2, threshold=10 ** (5 * knob))

    def informed(knob: float) -> drift.PageHinkley:
        return drift.PageHinkley(min_instances=2, threshold=10 ** (5 * knob), delta=amount / 2, mode="up")

    peers = {
        "ADWIN on the mean": (adwin, False),
        "ADWIN per entity": (adwin, True),
        "Page-Hinkley on the mean": (page_hinkley, False),
        "Page-Hinkley per entity": (page_hinkley, True),
        "Page-Hinkley per entity, told the size": (informed, True),
    }
    for label, (make, per_entity) in peers.items():
        loud, quiet = 0.0, 1.0
        for _ in range(TUNING_STEPS):
            knob = (loud + quiet) / 2
            alarms = numeric(domain.pack, partial(make, knob), per_entity, snapshots)
            too_many = len(alarms.keys() - excused) > FALSE_ALARMS * len(counted)
            loud, quiet = (knob, quiet) if too_many else (loud, knob)
        detectors[label] = partial(numeric, domain.pack, partial(make, quiet), per_entity)
    return detectors


def row(runs: Sequence[tuple[Alarms, list[Planted]]]) -> str:
    """A miss counts as a delay of the disruption's whole length."""
    delays, found, right, named = [], [], [], []
    for alarms, disruptions in runs:
        for planted in disruptions:
            delay = next((d for d in range(planted.windows) if planted.first + d in alarms), None)
            delays.append(planted.windows if delay is None else delay)
            found.append(delay is not None)
            if delay is not None and (suspects := alarms[planted.first + delay][: len(planted.entities)]):
                right.append(len(planted.entities.intersection(suspects)) / len(suspects))
                named.append(len(planted.entities.intersection(suspects)) / len(planted.entities))
    naming = f"{mean(right):.0%} / {mean(named):.0%}" if right else "none"
    return f"{mean(delay < 2 for delay in delays):.0%} | {mean(found):.0%} | {mean(delays):.1f} | {naming}"


def compare_real(name: str, data: Path) -> None:
    domain, setup = Domain.load(name), REAL[name]
    everything = windowed(domain.pack, read_messages(domain.pack, data / name))
    scored_from = sum(one.window_start < datetime.fromisoformat(setup.scored_from) for one in everything)
    defaults = list(verdicts(domain, everything))[scored_from:]
    starts = sum(
        isinstance(r, Episode) and r.phase == "start" for verdict in defaults for r in verdict.records
    )
    days = len(defaults) * domain.pack.window.size / 86_400
    print(
        f"\n{name}, default settings, from {setup.scored_from}: {mean(v.drifted for v in defaults):.1%} of "
        f"{len(defaults)} windows drift, in {starts / days:.1f} episodes a day\n"
    )
    scored = everything[scored_from - WARM_UP :]
    detectors = tuned(name, scored, set(range(WARM_UP)), setup.amount)
    false = {
        label: sum(index >= WARM_UP for index in detect(scored)) / (len(scored) - WARM_UP)
        for label, detect in detectors.items()
    }
    for shape in SHAPES:
        group = 1 if shape == "single" else setup.group
        runs = [
            plant(domain.pack, scored, WARM_UP, shape, setup.amount, group, s) for s in range(setup.seeds)
        ]
        for label, detect in detectors.items():
            results = row([(detect(snapshots), planted) for snapshots, planted in runs])
            count = sum(len(planted) for _, planted in runs)
            print(f"| {name}, {shape} ({count}) | {label} | {false[label]:.1%} | {results} |", flush=True)


def simulated(seed: int, pack: Pack) -> tuple[list[Snapshot], list[Planted], set[int]]:
    """Also the windows where an alarm is not false: a disruption, and the two in which it fades."""
    simulator = Simulator(seed)
    snapshots = windowed(pack, simulator.messages(SIMULATED_WINDOWS))
    origin, size = snapshots[0].window_start.timestamp(), pack.window.size
    planted = [
        Planted(
            int((one.start - origin) // size),
            math.ceil((one.end - one.start) / size),
            frozenset([one.route, *(one.neighbours if one.severe else ())]),
        )
        for one in simulator.planted
    ]
    excused = {index for one in planted for index in range(one.first, one.first + one.windows + 2)}
    return snapshots, planted, excused


def compare_simulated() -> None:
    with TemporaryDirectory() as folder:
        name = Simulator().write_pack(Path(folder))
        pack = Domain.load(name).pack
        snapshots, planted, excused = simulated(2, pack)
        detectors = tuned(name, snapshots, excused, SIMULATED_AMOUNT)
    for label, detect in detectors.items():
        alarms = detect(snapshots)
        false = len(alarms.keys() - excused) / (len(snapshots) - len(excused))
        print(
            f"| simulator ({len(planted)}) | {label} | {false:.1%} | {row([(alarms, planted)])} |", flush=True
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder that holds beijing/ and dublin/")
    parser.add_argument("cases", nargs="*", default=[*REAL, "simulator"])
    args = parser.parse_args()
    print("| Case | Detector | False alarms | Within 2 windows | At all | Delay | Named: right / of all |")
    for case in args.cases:
        if case == "simulator":
            compare_simulated()
        else:
            compare_real(case, args.data)


if __name__ == "__main__":
    main()
