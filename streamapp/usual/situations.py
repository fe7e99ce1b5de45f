"""Which of the pack's situations hold for an entity, now or at a time to come."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from functools import lru_cache
from typing import TypeAlias

from streamapp.domains.domain import Domain
from streamapp.domains.pack import CALENDAR, Pack
from streamapp.domains.references import Mistake, unknown
from streamapp.errors import StreamappError
from streamapp.facts import Fact, Type
from streamapp.reasoning import Materialisation, Ontology
from streamapp.windowing import Lifter
from streamapp.windowing.lifting import Observations

Situation: TypeAlias = tuple[str, ...]
"""The IRIs of the classes that hold, the most general first. The empty one is the ordinary situation.

A situation backs off by dropping its last class.
"""

_MOST_CACHED = 500_000


def situation_mistakes(pack: Pack, ontology: Ontology) -> Iterator[Mistake]:
    for name in pack.usual.situations:
        if pack.iri(name) not in ontology.classes:
            yield unknown(
                "usual.situations", "class", name, [c.removeprefix(pack.namespace) for c in ontology.classes]
            )


class Situations:
    """A situation holds for an entity if it is entailed of the entity, of a group or of the calendar."""

    def __init__(self, domain: Domain) -> None:
        pack, self._reasoner = domain.pack, domain.reasoner
        if mistakes := list(situation_mistakes(pack, domain.ontology)):
            raise StreamappError("\n".join(f"{pack.path}: {mistake}" for mistake in mistakes))
        self._pack, self._lifter = pack, Lifter(pack)
        named = list(dict.fromkeys(map(pack.iri, pack.usual.situations)))
        # A class comes after those that subsume it, and otherwise in the pack's order.
        self._classes = list(
            dict.fromkeys(
                cls
                for own in named
                for cls in sorted(
                    self._generalisations(own, named), key=lambda c: len(self._generalisations(c, named))
                )
            )
        )
        self._context = [pack.individual(kind, kind) for kind in (*pack.groups, CALENDAR)]
        self._individual = lru_cache(2 * pack.limits.entities)(pack.individual)
        self._known: dict[tuple[frozenset[Fact], str], Situation] = {}

    def now(self, closure: Materialisation, entities: Sequence[str]) -> list[Situation]:
        if not self._classes:
            return [()] * len(entities)
        wanted, held = set(self._classes), dict[str, set[str]]()
        for fact in closure.entailments:
            if isinstance(fact, Type) and fact.cls in wanted:
                held.setdefault(fact.subject, set()).add(fact.cls)

        def classes_of(iri: str) -> frozenset[str]:
            return self._reasoner.static_types(iri).union(held.get(iri, ()))

        around = frozenset[str]().union(*map(classes_of, self._context))
        own = (classes_of(self._individual(self._pack.target.kind, entity)) | around for entity in entities)
        return [tuple(cls for cls in self._classes if cls in classes) for classes in own]

    def ahead(
        self, time: int, entities: Sequence[str], announced: Observations, holidays: Mapping[date, str]
    ) -> list[Situation]:
        """From the calendar and the facts known ahead alone. Few of those differ, so answers are kept."""
        if not self._classes:
            return [()] * len(entities)
        if len(self._known) > _MOST_CACHED:
            self._known.clear()
        facts = self._reasoner.essence(self._lifter.lift_ahead(time, (), announced, holidays).assertions)
        # Whom else the window holds must not matter, or an answer would depend on what was asked before.
        for entity in entities:
            if (facts, entity) not in self._known:
                lifted = self._lifter.lift_ahead(time, [entity], announced, holidays)
                [self._known[facts, entity]] = self.now(
                    self._reasoner.materialise(lifted.assertions), [entity]
                )
        return [self._known[facts, entity] for entity in entities]

    def _generalisations(self, cls: str, named: list[str]) -> list[str]:
        return [other for other in named if self._reasoner.subsumes(other, cls)]
