"""Plants simulated disruptions in real snapshots."""

import random
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from streamapp.domains import Pack
from streamapp.domains.sources import WITHIN_READINGS
from streamapp.records import Snapshot

SHAPES = {
    "step": [1.0] * 12,
    "ramp": [min(1.0, (window + 1) / 12) for window in range(18)],
    "single": [1.0] * 12,
    "recurring": [1.0] * 4,
}
SPACING_WINDOWS = 72
RECURRENCES = 4


@dataclass(frozen=True)
class Planted:
    first: int
    """The index of its first snapshot."""
    windows: int
    entities: frozenset[str]


def target_values(pack: Pack, snapshot: Snapshot) -> dict[str, float]:
    measure = pack.target.measure
    observed = snapshot.observations[pack.target_source_name]
    return {key: value for key, found in observed.items() if isinstance(value := found.get(measure), float)}


def plant(
    pack: Pack, snapshots: Sequence[Snapshot], since: int, shape: str, amount: float, group: int, seed: int
) -> tuple[list[Snapshot], list[Planted]]:
    """Add `amount` to a random group of entities, again and again from the snapshot at `since`.

    A recurring jam strikes the same group on four days running.
    """
    rng, profile = random.Random(seed), SHAPES[shape]
    spacing = 86_400 // pack.window.size if shape == "recurring" else SPACING_WINDOWS + 1
    changed, planted = list(snapshots), list[Planted]()
    for first in range(since + rng.randrange(spacing), len(snapshots) - len(profile), spacing):
        present = sorted(target_values(pack, snapshots[first]))
        if len(present) < 2 * group:
            continue
        again = shape == "recurring" and len(planted) % RECURRENCES
        entities = planted[-1].entities if again else frozenset(rng.sample(present, group))
        planted.append(Planted(first, len(profile), entities))
        for index, share in enumerate(profile, first):
            changed[index] = _shifted(pack, changed[index], entities, share * amount)
    return changed, planted


def _shifted(pack: Pack, snapshot: Snapshot, entities: frozenset[str], amount: float) -> Snapshot:
    """As if every reading of the target's field had been that much higher."""
    source, measures = pack.target_source_name, pack.target_source.measures
    field = measures[pack.target.measure].of or pack.target.measure
    moved = {
        name for name, m in measures.items() if (m.of or name) == field and m.aggregate in WITHIN_READINGS
    }
    observed = dict(snapshot.observations[source])
    for key in entities & observed.keys():
        observed[key] = {
            name: value + amount if name in moved and isinstance(value, float) else value
            for name, value in observed[key].items()
        }
    return replace(snapshot, observations={**snapshot.observations, source: observed})
