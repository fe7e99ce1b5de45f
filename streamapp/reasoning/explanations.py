"""Minimal reasons for an entailment or a clash.

A traced saturation gives one proof. Its axioms and assertions are then dropped one at a time, for as
long as the rest still suffice.
"""

from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache

from msgspec import Struct

from streamapp.facts import Entailment, Fact, Role, Type, sort_key
from streamapp.reasoning.axioms import Axiom
from streamapp.reasoning.normal_form import NormalForm
from streamapp.reasoning.ontology import Ontology
from streamapp.reasoning.rules import RuleIndex, subjects_table
from streamapp.reasoning.saturation import ALWAYS, Saturation, Why, individuals_of
from streamapp.reasoning.vocabulary import SAME_AS, THING, TOP_ROLE, local_name

_REMEMBERED = 1024


class Explanation(Struct, frozen=True):
    """Together these entail the conclusion, and without any one of them the rest do not."""

    axioms: tuple[str, ...]
    """From the ontology, its own assertions included."""
    assertions: tuple[Fact, ...]
    """From the snapshot."""


def close(
    form: NormalForm,
    rules: RuleIndex,
    facts: Sequence[Fact] = (),
    individuals: Iterable[str] = (),
    traced: bool = False,
) -> Saturation:
    """The closure of an ontology by itself."""
    closure = Saturation(rules, traced=traced)
    closure.introduce([*form.individuals, *individuals])
    closure.pending_types += [(node, concept, ALWAYS, source) for node, concept, source in form.memberships]
    return closure.tell(facts)


def _follows(goal: Entailment | None, static: Saturation, facts: Sequence[Fact], traced: bool) -> Why | None:
    """The root of a proof, with the saturation that traced it. Everything follows from a clash."""
    state = Saturation(static.rules, [static], traced=traced)
    if static.clashes:
        return static.clash_traces[0], state
    state.introduce(individuals_of([goal] if goal else []))
    state.tell(facts)
    if isinstance(goal, Type) and goal.cls in state.types_of(goal.subject):
        return (goal.subject, goal.cls), state
    if isinstance(goal, Role):
        rows = [lookup(goal.object) or () for lookup in state.lookups(subjects_table(goal.property))]
        if any(goal.subject in row for row in rows):
            return (goal.subject, goal.property, goal.object), state
    return (state.clash_traces[0], state) if state.clashes else None


class Explainer:
    def __init__(self, ontology: Ontology, form: NormalForm, rules: RuleIndex) -> None:
        self._ontology, self._form, self._rules = ontology, form, rules
        # The same few axioms explain window after window.
        self._closure_of = lru_cache(_REMEMBERED)(_closure_of)
        self._shrink = lru_cache(_REMEMBERED)(self._shrink_uncached)

    @cached_property
    def _static(self) -> Saturation:
        return close(self._form, self._rules, self._ontology.facts, self._ontology.individuals, traced=True)

    def explain(self, goal: Entailment | None, assertions: Iterable[Fact]) -> Explanation | None:
        if goal and _is_tautology(goal):
            return Explanation((), ())
        facts = sorted(assertions, key=sort_key)
        proof = _follows(goal, self._static, facts, traced=True)
        return proof and self._minimal(goal, *self._leaves(*proof), set(facts))

    def contradictions(self, assertions: Iterable[Fact]) -> list[Explanation]:
        """Minimal clashes, until the assertions that are in none of them are consistent."""
        facts = sorted(assertions, key=sort_key)
        found: list[Explanation] = []
        while (state := Saturation(self._rules, [self._static], traced=True).tell(facts)).clashes:
            given, blamed = set(facts), set[Fact]()
            for root in state.clash_traces:
                axioms, used = self._leaves(root, state)
                if given.intersection(used) <= blamed:
                    continue
                explanation = self._minimal(None, axioms, used, given)
                if not blamed.issuperset(explanation.assertions):
                    blamed.update(explanation.assertions)
                    found.append(explanation)
            facts = [fact for fact in facts if fact not in blamed]
        return sorted(found, key=lambda explanation: [sort_key(fact) for fact in explanation.assertions])

    def _leaves(self, root: Why, state: Saturation) -> tuple[tuple[Axiom, ...], tuple[Fact, ...]]:
        own, static = state.trace or {}, self._static.trace or {}
        axioms: dict[Axiom, None] = {}
        facts: dict[Fact, None] = {}
        seen, pending = set(), [root]
        while pending:
            item = pending.pop()
            if isinstance(item, Axiom):
                axioms[item] = None
            elif isinstance(item, Struct):
                facts[item] = None  # type: ignore[index]
            elif item and not isinstance(item[0], str):
                pending.extend(item)
            elif item and item not in seen:
                seen.add(item)
                pending.append(own[item] if item in own else static[item])
        return tuple(sorted(axioms, key=lambda axiom: axiom.text)), tuple(sorted(facts, key=sort_key))

    def _minimal(
        self, goal: Entailment | None, axioms: tuple[Axiom, ...], facts: tuple[Fact, ...], given: set[Fact]
    ) -> Explanation:
        axioms, kept = self._shrink(goal, axioms, facts)
        # Facts are taken from the caller's own, since the cache cannot tell 1 from 1.0.
        used = [facts[position] for position in kept]
        stated = [_as_text(fact) for fact in used if fact not in given]
        return Explanation(
            (*(axiom.text for axiom in axioms), *stated), tuple(fact for fact in used if fact in given)
        )

    def _shrink_uncached(
        self, goal: Entailment | None, axioms: tuple[Axiom, ...], facts: tuple[Fact, ...]
    ) -> tuple[tuple[Axiom, ...], tuple[int, ...]]:
        kept = tuple(range(len(facts)))
        closure = self._closure_of(axioms)
        for position in reversed(kept):
            fewer = tuple(other for other in kept if other != position)
            if _follows(goal, closure, [facts[other] for other in fewer], traced=False):
                kept = fewer
        needed = [facts[position] for position in kept]
        for axiom in axioms:
            others = tuple(other for other in axioms if other is not axiom)
            if _follows(goal, self._closure_of(others), needed, traced=False):
                axioms = others
        return axioms, kept


def _closure_of(axioms: tuple[Axiom, ...]) -> Saturation:
    form = NormalForm(axioms)
    return close(form, RuleIndex(form.rules, form.schema))


def _is_tautology(goal: Entailment) -> bool:
    if isinstance(goal, Type):
        return goal.cls == THING
    return goal.property == TOP_ROLE or (goal.property == SAME_AS and goal.subject == goal.object)


def _as_text(fact: Fact) -> str:
    """One of the ontology's own assertions, which are types and roles."""
    if isinstance(fact, Type):
        return f"{local_name(fact.subject)} Type {local_name(fact.cls)}"
    target = local_name(fact.object) if isinstance(fact, Role) else repr(fact.value)
    return f"{local_name(fact.subject)} {local_name(fact.property)} {target}"
