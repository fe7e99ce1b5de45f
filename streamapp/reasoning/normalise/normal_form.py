"""Axioms to completion rules, after Baader, Brandt and Lutz, "Pushing the EL envelope".

Each complex expression gets a made-up concept. Rules that recognise it are written only where some
axiom tests for it, and rules that unfold it only where some axiom concludes it.
"""

from collections.abc import Iterable
from functools import cached_property
from itertools import combinations, count

from streamapp.reasoning.normalise.rules import Kind, Rule, Source
from streamapp.reasoning.normalise.values import DataSchema
from streamapp.reasoning.owl.axioms import (
    And,
    Axiom,
    Chain,
    Disjoint,
    DomainOf,
    Expression,
    Functional,
    HasSelf,
    Inclusion,
    Key,
    One,
    Range,
    Some,
    SomeValue,
    Statement,
    ValueRange,
)
from streamapp.reasoning.owl.datatypes import Values
from streamapp.reasoning.owl.vocabulary import BOTTOM_PROPERTIES, NOTHING, SAME_AS, THING, TOP_ROLE, UNNAMED

SOMETHING = UNNAMED + "something"
"""An individual of which nothing is said. No world is empty, so it always exists."""

_TO_HUB = UNNAMED + "to hub"
_FROM_HUB = UNNAMED + "from hub"
_HUB = UNNAMED + "hub"
_MOST_DISJOINT_PAIRWISE = 32


class NormalForm:
    def __init__(self, axioms: Iterable[Axiom]) -> None:
        self.rules: list[Rule] = []
        self.schema = DataSchema()
        self.memberships: list[tuple[str, str, Source]] = []
        """The individual, its concept, and the axiom that says so."""
        self.individuals: dict[str, None] = {SOMETHING: None}
        self.existential_values: dict[str, SomeValue] = {}
        """The concepts that say there is a value in some set."""
        self._numbers = count()
        self._names: dict[Expression, str] = {}
        self._tested: set[Expression] = set()
        self._concluded: set[Expression] = set()
        self._subroles: list[tuple[str, str, Axiom]] = []
        for name in BOTTOM_PROPERTIES:
            self._domain(name, NOTHING, None)
        for axiom in axioms:
            for statement in axiom.statements:
                self._state(statement, axiom)
        self._inherit_selves()
        self._unfold_values()

    def _state(self, statement: Statement, axiom: Axiom) -> None:
        match statement:
            case Inclusion(One(individual), sup):
                self.individuals[individual] = None
                self.memberships.append((individual, self._conclude(sup), axiom))
            case Inclusion(And(parts), sup):
                self._all_of([self._test(part) for part in parts], self._conclude(sup), axiom)
            case Inclusion(sub, sup):
                self._implies(self._test(sub), self._conclude(sup), axiom)
            case Disjoint(parts):
                self._disjoint([self._test(part) for part in parts], axiom)
            case Chain(links, sup):
                self._chain(links, sup, axiom)
            case DomainOf(name, cls):
                self._domain(name, self._conclude(cls), axiom)
            case Range(name, cls):
                self.rules.append(Rule(Kind.RANGE, (name,), (self._conclude(cls),), axiom))
                self._implies(_successor(name), self._conclude(cls), axiom)
            case ValueRange(name, values):
                self.schema.ranges[name].append(values)
                self.schema.axioms[name].append(axiom)
            case Functional(name):
                self.schema.functional.add(name)
                self.schema.axioms[name].append(axiom)
            case Key(cls, names):
                self.rules.append(Rule(Kind.KEY, (self._test(cls), *names), (SAME_AS,), axiom))
                self.schema.keys.update(names)

    def _fresh(self) -> str:
        return f"{UNNAMED}#{next(self._numbers)}"

    def _name(self, expression: Expression) -> str:
        if isinstance(expression, str):
            return expression
        if expression not in self._names:
            self._names[expression] = self._fresh()
        return self._names[expression]

    def _implies(self, sub: str, sup: str, source: Source = None) -> None:
        if sup not in (sub, THING):
            self.rules.append(Rule(Kind.IMPLIES, (sub,), (sup,), source))

    def _test(self, expression: Expression) -> str:
        """A concept that is derived wherever the expression holds."""
        name = self._name(expression)
        if expression in self._tested:
            return name
        self._tested.add(expression)
        match expression:
            case And(parts):
                self._all_of([self._test(part) for part in parts], name)
            case Some(role, filler) if role == TOP_ROLE:
                self._anywhere(self._test(filler), name)
            case Some(role, filler) if filler == THING:
                self.rules.append(Rule(Kind.DOMAIN, (role,), (name,)))
            case Some(role, filler):
                self.rules.append(Rule(Kind.SOME, (role, self._test(filler)), (name,)))
            case One(individual):
                self.individuals[individual] = None
                self.memberships.append((individual, name, None))
            case HasSelf(role):
                self.rules.append(Rule(Kind.SELF, (role,), (name,)))
            case SomeValue(data_property, values):
                self.schema.tests[data_property].append((values, name))
        return name

    def _conclude(self, expression: Expression) -> str:
        """A concept from which all that the expression says is derived."""
        name = self._name(expression)
        if expression in self._concluded:
            return name
        self._concluded.add(expression)
        match expression:
            case And(parts):
                for part in parts:
                    self._implies(name, self._conclude(part))
            case Some(role, One(individual)):
                self.individuals[individual] = None
                self.rules.append(Rule(Kind.LINK, (name,), (role,), node=individual))
            case Some(role, filler):
                concluded = (role, self._conclude(filler), _successor(role))
                self.rules.append(Rule(Kind.WITNESS, (name,), concluded, node=self._fresh()))
            case One(individual):
                self.individuals[individual] = None
                self.rules.append(Rule(Kind.EQUALS, (name,), (SAME_AS,), node=individual))
            case HasSelf(role):
                self.rules.append(Rule(Kind.LOOP, (name,), (role,)))
                self._implies(name, _successor(role))
            case SomeValue():
                self.existential_values[name] = expression
        return name

    def _all_of(self, concepts: list[str], name: str, source: Source = None) -> None:
        so_far, *rest = [concept for concept in concepts if concept != THING] or [THING]
        if not rest:
            self._implies(so_far, name, source)
        for number, concept in enumerate(rest, 1):
            joined = name if number == len(rest) else self._fresh()
            self.rules.append(Rule(Kind.BOTH, (so_far, concept), (joined,), source))
            so_far = joined

    @cached_property
    def _through_hub(self) -> tuple[str, str]:
        """Two roles that, one after the other, lead from anything to anything: owl:topObjectProperty."""
        self.rules.append(Rule(Kind.LINK, (THING,), (_TO_HUB,), node=_HUB))
        self.rules.append(Rule(Kind.BACKLINK, (THING,), (_FROM_HUB,), node=_HUB))
        return _TO_HUB, _FROM_HUB

    def _anywhere(self, concept: str, name: str) -> None:
        """If anything is in `concept`, everything is in `name`: it marks a hub that all link to."""
        to_hub, _ = self._through_hub
        marks, marked = self._fresh(), self._fresh()
        self.rules.append(Rule(Kind.LINK, (concept,), (marks,), node=_HUB))
        self.rules.append(Rule(Kind.RANGE, (marks,), (marked,)))
        self.rules.append(Rule(Kind.SOME, (to_hub, marked), (name,)))

    def _disjoint(self, concepts: list[str], axiom: Axiom) -> None:
        if len(concepts) <= _MOST_DISJOINT_PAIRWISE:
            self.rules += [Rule(Kind.BOTH, pair, (NOTHING,), axiom) for pair in combinations(concepts, 2)]
            return
        # Any two positions differ in some binary digit, so n log n rules do the work of n².
        for digit in range(len(concepts).bit_length()):
            sides = (self._fresh(), self._fresh())
            self.rules.append(Rule(Kind.BOTH, sides, (NOTHING,), axiom))
            for position, concept in enumerate(concepts):
                self._implies(concept, sides[position >> digit & 1], axiom)

    def _domain(self, name: str, concept: str, axiom: Axiom | None) -> None:
        # Files often leave a property undeclared, so it gets the rules of both kinds of property.
        self.rules.append(Rule(Kind.DOMAIN, (name,), (concept,), axiom))
        self.schema.tests[name].append((Values(), concept))
        if axiom:
            self.schema.axioms[name].append(axiom)

    def _chain(self, links: tuple[str, ...], sup: str, axiom: Axiom) -> None:
        so_far, *rest = [
            step for link in links for step in (self._through_hub if link == TOP_ROLE else [link])
        ]
        if not rest:
            self.rules.append(Rule(Kind.SUBROLE, links, (sup,), axiom))
            self._implies(_successor(so_far), _successor(sup), axiom)
            self._subroles.append((so_far, sup, axiom))
            self.schema.parents[so_far].append(sup)
            self.schema.axioms[so_far].append(axiom)
        for number, link in enumerate(rest, 1):
            joined = sup if number == len(rest) else self._fresh()
            self.rules.append(Rule(Kind.CHAIN, (so_far, link), (joined,), axiom))
            so_far = joined

    def _inherit_selves(self) -> None:
        """A loop on a witness may join two of the things it stands for, so Self is inherited as a concept."""
        if any(isinstance(expression, HasSelf) for expression in self._tested):
            for sub, sup, axiom in self._subroles:
                self._implies(self._name(HasSelf(sub)), self._name(HasSelf(sup)), axiom)

    def _unfold_values(self) -> None:
        properties = self.schema.properties()
        for name, existential in self.existential_values.items():
            data = properties.get(existential.property)
            if data and data.tracked:
                # Two values may clash, so this rule counts among those that lead to owl:Nothing.
                self.rules.append(Rule(Kind.VALUE, (name,), (NOTHING,), None, data.name, existential.values))
            elif data:
                for concept in data.concepts_of_set(existential.values):
                    self._implies(name, concept, data.axioms)


def _successor(role: str) -> str:
    """The concept of whatever the role leads to. It carries the role's ranges to a witness."""
    return f"{UNNAMED}successor {role}"
