"""What has lately begun or ended around each entity, as the likely cause of a shift."""

from collections import Counter
from collections.abc import Sequence

from streamapp.domains.domain import Domain
from streamapp.facts import Role
from streamapp.state.arrays import Stored
from streamapp.usual import Outlook
from streamapp.usual.wording import Wording
from streamapp.windowing import LiftedWindow

DAYS_BEFORE = 2
REMEMBERED_DAYS = 30
MOST_PER_ENTITY = 20


class Surroundings(Stored):
    """Each entity's situations, and its links to individuals of other sources, such as an incident."""

    stored = ("spells",)

    def __init__(self, domain: Domain) -> None:
        self._pack, self._words = domain.pack, Wording(domain)
        measures = [measure for source in self._pack.sources.values() for measure in source.measures.values()]
        self._links = {self._pack.iri(measure.property) for measure in measures if measure.link}
        self.spells: dict[str, dict[str, list[int]]] = {}
        """By entity and what held: its first day, its last day, and whether it holds still."""

    def add(self, day: int, lifted: LiftedWindow, outlook: Outlook) -> None:
        situations, said = outlook.moments[0].situations, self._words.situation
        pairs = zip(outlook.entities, situations, strict=True)
        held = {entity: [f"is {label}" for label in said(own)] for entity, own in pairs if own}
        links = self._links
        for fact in (
            [f for f in lifted.assertions if isinstance(f, Role) and f.property in links] if links else ()
        ):
            kind, key = lifted.individuals.get(fact.subject, ("", ""))
            if kind == self._pack.target.kind:
                held.setdefault(key, []).append(self._words.predicate(fact))
        for entity, sightings in zip(outlook.entities, outlook.sightings.tolist(), strict=True):
            if not (entity in held or entity in self.spells):
                continue
            now = held.get(entity, [])
            spells = self.spells.pop(entity, {})
            # What holds when an entity is first seen did not begin then.
            for what in now:
                first, _, holding = spells.pop(what, (0, 0, False))
                spells[what] = [first if holding or sightings == 1 else day, day, True]
            recent = [
                (what, [*days[:2], what in now])
                for what, days in spells.items()
                if days[1] > day - REMEMBERED_DAYS
            ]
            if recent:
                self.spells[entity] = dict(recent[-MOST_PER_ENTITY:])
        while len(self.spells) > self._pack.limits.entities:
            del self.spells[next(iter(self.spells))]

    def changes(self, entities: Sequence[str], since: int) -> list[str]:
        """What began for at least half of them since shortly before that day, or else what ended."""
        start, found = since - DAYS_BEFORE, Counter[str]()
        for entity in entities:
            for what, (first, last, holding) in self.spells.get(entity, {}).items():
                if holding and first >= start:
                    found[f"now {what.removeprefix('is ')}"] += 1
                elif not holding and first < start <= last:
                    found[f"no longer {what.removeprefix('is ')}"] += 1
        common = sorted(what for what, count in found.items() if 2 * count >= len(entities))
        return [what for what in common if what.startswith("now ")] or common
