"""Applies the completion rules, a batch of facts at a time, until nothing more follows."""

from collections import defaultdict
from collections.abc import Sequence

from streamapp.errors import StreamappError
from streamapp.facts import Fact, Role, Type, Value, individuals_of
from streamapp.reasoning.owl.axioms import Axiom
from streamapp.reasoning.owl.datatypes import single
from streamapp.reasoning.owl.vocabulary import DIFFERENT_FROM, SAME_AS
from streamapp.reasoning.saturation import identity, inferences
from streamapp.reasoning.saturation.overlay import Overlay
from streamapp.reasoning.saturation.tables import (
    Edges,
    joined,
)


class Saturation(Overlay):
    def tell(self, facts: Sequence[Fact]) -> "Saturation":
        """Adds assertions, which hold in every world, and all that follows."""
        worlds, data, wanted = self.worlds, self.rules.data, self.rules.wanted
        edges: dict[str, Edges] = defaultdict(dict)
        stated: dict[str, dict[str, Fact]] = defaultdict(dict)
        for fact in facts:
            if type(fact) is Role:
                edges[fact.property][fact] = worlds
            elif type(fact) is Type:
                stated[fact.cls][fact.subject] = fact
            elif type(fact) is Value and (rules := data.get(fact.property)):
                if rules.tracked:
                    self.pending_values.append((fact.subject, rules.name, single(fact.value), worlds, fact))
                else:
                    for concept in rules.concepts_of(fact.value):
                        stated[concept].setdefault(fact.subject, fact)
        if SAME_AS in edges or DIFFERENT_FROM in edges:
            raise StreamappError("owl:sameAs and owl:differentFrom belong in the ontology, not in a snapshot")
        for concept, by in stated.items():
            self.restated += [by[x] for x in self.static.select(concept, by)]
            if wanted is None or concept in wanted:
                whys = self.traced and {x: (fact, self._data_axioms(fact)) for x, fact in by.items()}
                self.add_members(concept, dict.fromkeys(by, worlds), whys)
        for role, batch in edges.items():
            if role in self.static.relations:
                self.restated += batch.keys() & self.static.relations[role].edges.keys()
            self.add_edges(role, batch, self.traced and {edge: edge for edge in batch})
        if self.rules.universal:
            self.introduce(individuals_of(facts))
        self._run()
        return self

    def _data_axioms(self, fact: Fact) -> tuple[Axiom, ...]:
        return self.rules.data[fact.property].axioms if isinstance(fact, Value) else ()

    def _run(self) -> None:
        while self.traced or self.clashes != self.worlds:
            if self.pending_values:
                identity.add_value(self, *self.pending_values.popleft())
            elif self._pending_members or self._pending_edges:
                members, self._pending_members = self._pending_members, {}
                for concept, nodes in members.items():
                    inferences.from_members(self, concept, joined(nodes))
                edges, self._pending_edges = self._pending_edges, {}
                for role, batches in edges.items():
                    inferences.from_edges(self, role, joined(batches))
            else:
                break
