"""All that an ontology entails, as text, JSON or RDF."""

import json
from collections.abc import Sequence
from typing import Any

import msgspec

from streamapp.errors import StreamappError
from streamapp.facts import Entailment, Role, Type, sort_key
from streamapp.reasoning.explain.explanations import Explanation
from streamapp.reasoning.owl.ontology import Ontology
from streamapp.reasoning.owl.rdf import to_graph
from streamapp.reasoning.owl.vocabulary import local_name
from streamapp.reasoning.reasoner import Reasoner

_RDFLIB_FORMATS = {"turtle": "turtle", "n-triples": "nt", "rdf-xml": "xml", "json-ld": "json-ld"}


class Answer:
    def __init__(self, ontology: Ontology, about: Sequence[str] = (), explain: bool = False) -> None:
        """Keeps the entailments that mention every name in `about`."""
        self._ontology = ontology
        self._reasoner = reasoner = Reasoner(ontology)
        self._consistent = reasoner.consistent()
        self._caveats = reasoner.caveats() if self._consistent else []
        self._filters = [self._resolve(name) for name in about]
        entailed = reasoner.static if self._consistent else frozenset()
        self._facts = sorted(filter(self._is_wanted, entailed), key=sort_key)
        self._explains = explain
        self._explanations: dict[Entailment | None, Explanation | None] = {}
        if explain:
            asserted = set(ontology.facts)
            goals = [fact for fact in self._facts if fact not in asserted] if self._consistent else [None]
            self._explanations = {goal: reasoner.explain(goal) for goal in goals}

    def _resolve(self, name: str) -> set[str]:
        ontology = self._ontology
        known = [*ontology.individuals, *ontology.classes, *ontology.object_properties]
        found = {iri for iri in known if name in (iri, local_name(iri), ontology.label(iri))}
        if not found:
            raise StreamappError(f"no individual, class or object property is called {name!r}")
        return found

    def _is_wanted(self, fact: Entailment) -> bool:
        return all(not names.isdisjoint(sort_key(fact)) for names in self._filters)

    def _reasons(self, goal: Entailment | None) -> tuple[str, ...]:
        explanation = self._explanations.get(goal)
        return explanation.axioms if explanation else ()

    def warnings(self) -> list[str]:
        left_out = [f"Left out: {axiom}" for axiom in self._ontology.unsupported]
        return left_out + [f"Note: {caveat}" for caveat in self._caveats]

    def as_text(self) -> str:
        if self._consistent:
            lines = [f"Consistent. Entailments: {len(self._facts):,}"]
        else:
            lines = [
                "Inconsistent, because:" if self._explains else "Inconsistent. Add --explain to see why."
            ]
        for fact in [None, *self._facts]:
            lines += [self._ontology.describe(fact)] if fact else []
            lines += [f"    {axiom}" for axiom in self._reasons(fact)]
        return "\n".join(lines + self.warnings())

    def as_json(self) -> str:
        listed = self._ontology.individuals if self._consistent and not self._filters else ()
        types: dict[str, list[str]] = {individual: [] for individual in listed}
        for fact in self._facts:
            if isinstance(fact, Type):
                types.setdefault(fact.subject, []).append(fact.cls)
        answer: dict[str, Any] = {
            "consistent": self._consistent,
            "types": types,
            "roles": [sort_key(fact) for fact in self._facts if isinstance(fact, Role)],
            "unsupported": self._ontology.unsupported,
            "incomplete": self._caveats,
        }
        if self._explains:
            answer["explanations"] = [
                {
                    "fact": msgspec.to_builtins(goal),
                    "text": self._ontology.describe(goal) if goal else "inconsistent",
                    "axioms": self._reasons(goal),
                }
                for goal in self._explanations
            ]
        return json.dumps(answer, indent=1)

    def as_rdf(self, format: str) -> str:
        if not self._consistent:
            raise StreamappError("the ontology is inconsistent, so it entails everything; --explain says why")
        graph = to_graph(self._facts)
        try:
            text = graph.serialize(format=_RDFLIB_FORMATS[format])
        except Exception as error:  # rdflib raises a bare Exception for a name that the format cannot spell.
            raise StreamappError(f"cannot write {format}: {error}") from None
        return "\n".join(sorted(text.splitlines())) if format == "n-triples" else text
