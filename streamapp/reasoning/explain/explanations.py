"""Minimal reasons for an entailment or a clash.

A traced saturation gives one proof. Its axioms and assertions are then dropped one at a time, for as
long as the rest still suffice.
"""

from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache

from msgspec import Struct

from streamapp.facts import Entailment, Fact, Role, Type, individuals_of, sort_key
from streamapp.reasoning.normalise.normal_form import NormalForm
from streamapp.reasoning.normalise.rules import FORWARD, RuleIndex
from streamapp.reasoning.owl.axioms import Axiom
from streamapp.reasoning.owl.ontology import Ontology
from streamapp.reasoning.owl.vocabulary import SAME_AS, THING, TOP_ROLE, local_name
from streamapp.reasoning.saturation.engine import Saturation
from streamapp.reasoning.saturation.overlay import Why
from streamapp.reasoning.saturation.tables import ALWAYS, premise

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
    for node, concept, source in form.memberships:
        closure.add_members(concept, {node: ALWAYS}, traced and {node: source})
    return closure.tell(facts)


def _derive(goal: Entailment | None, static: Saturation, facts: Sequence[Fact], traced: bool) -> Saturation:
    state = Saturation(static.rules, static.own, traced=traced)
    state.clashes, state.clash_traces = static.clashes, list(static.clash_traces)
    state.introduce(individuals_of([goal] if goal else []))
    return state.tell(facts)


def _holds(goal: Entailment | None, state: Saturation) -> bool:
    if isinstance(goal, Role):
        found = state.neighbours(goal.property, FORWARD, (goal.subject,))
        return any(goal.object in rows.get(goal.subject, ()) for rows in found)
    return goal is not None and bool(state.select(goal.cls, (goal.subject,)))


def _follows(goal: Entailment | None, static: Saturation, facts: Sequence[Fact]) -> bool:
    """Everything follows from a clash."""
    state = _derive(goal, static, facts, traced=False)
    return bool(state.clashes) or _holds(goal, state)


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
        state = _derive(goal, self._static, facts, traced=True)
        if goal and _holds(goal, state):
            root = premise(goal) if isinstance(goal, Role) else (goal.subject, goal.cls)
        elif state.clashes:
            root = state.clash_traces[0]
        else:
            return None
        return self._minimal(goal, *self._leaves(root, state), set(facts))

    def contradictions(self, assertions: Iterable[Fact]) -> list[Explanation]:
        """Minimal clashes, until the assertions that are in none of them are consistent."""
        facts = sorted(assertions, key=sort_key)
        found: list[Explanation] = []
        while (state := _derive(None, self._static, facts, traced=True)).clashes:
            # Setting aside what the ontology asserts too would settle nothing.
            given, blamed = set(facts).difference(self._ontology.facts), set[Fact]()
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
        own, static = state.trace, self._static.trace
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
            if _follows(goal, closure, [facts[other] for other in fewer]):
                kept = fewer
        needed = [facts[position] for position in kept]
        for axiom in axioms:
            others = tuple(other for other in axioms if other is not axiom)
            if _follows(goal, self._closure_of(others), needed):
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
