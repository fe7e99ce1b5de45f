"""Completion rules, indexed by the concept or role that sets them off."""

from collections import defaultdict
from collections.abc import Iterable
from enum import Enum, auto
from typing import TypeAlias

from msgspec import Struct

from streamapp.reasoning.normalise.values import DataSchema
from streamapp.reasoning.owl.axioms import Axiom
from streamapp.reasoning.owl.datatypes import Values
from streamapp.reasoning.owl.vocabulary import NOTHING, SAME_AS, THING

FORWARD, BACKWARD = "subject", "object"
"""A direction, named by the end of an edge that one starts from."""

Source: TypeAlias = Axiom | tuple[Axiom, ...] | None
"""The axioms behind a rule. One that only defines a made-up concept has none."""


class Kind(Enum):
    """Each kind of rule, with its premises and conclusions in order. `n` is the rule's node."""

    IMPLIES = auto()  # A(x) → B(x)
    BOTH = auto()  # A(x), B(x) → C(x)
    SOME = auto()  # r(x, y), A(y) → B(x)
    WITNESS = auto()  # A(x) → r(x, n), B(n), C(n), where n stands for every such successor
    LINK = auto()  # A(x) → r(x, n)
    BACKLINK = auto()  # A(x) → r(n, x)
    LOOP = auto()  # A(x) → r(x, x)
    EQUALS = auto()  # A(x) → sameAs(x, n)
    VALUE = auto()  # A(x) → x has a value of property n in the rule's set
    DOMAIN = auto()  # r(x, y) → A(x)
    RANGE = auto()  # r(x, y) → A(y), unless y is a witness
    SELF = auto()  # r(x, x) → A(x), unless x is a witness
    SUBROLE = auto()  # r(x, y) → s(x, y)
    CHAIN = auto()  # r(x, y), s(y, z) → t(x, z)
    KEY = auto()  # A(x), A(y), and r(x, v), r(y, v) for each further premise r → sameAs(x, y)


class Rule(Struct, frozen=True):
    kind: Kind
    premises: tuple[str, ...]
    conclusions: tuple[str, ...]
    source: Source = None
    node: str = ""
    values: Values = Values()


class ConceptRules(Struct):
    implies: list[tuple[str, Source]] = []
    both: dict[str, list[tuple[str, Source]]] = {}
    """By the other premise."""
    fills: list[tuple[str, str]] = []
    """The role, and the concept concluded."""
    others: list[Rule] = []


class RoleRules(Struct):
    fillers: dict[str, str] = {}
    domains: list[tuple[str, Source]] = []
    ranges: list[tuple[str, Source]] = []
    selves: list[str] = []
    parents: list[tuple[str, Source]] = []
    starts: list[tuple[str, str, Source]] = []
    """The role that follows this one in a chain, and the role concluded."""
    ends: list[tuple[str, str, Source]] = []
    keys: list[Rule] = []


class RuleIndex:
    """With `wanted`, just the rules that conclude one of those concepts and roles."""

    def __init__(self, rules: list[Rule], schema: DataSchema, wanted: set[str] | None = None) -> None:
        self.wanted = wanted
        self.concepts: dict[str, ConceptRules] = defaultdict(ConceptRules)
        self.roles: dict[str, RoleRules] = defaultdict(RoleRules)
        self.data = schema.properties(wanted)
        self.witnesses = frozenset(rule.node for rule in rules if rule.kind is Kind.WITNESS)
        self.equality = any(SAME_AS in rule.conclusions for rule in rules)
        for rule in rules:
            if wanted is None or not wanted.isdisjoint(rule.conclusions):
                self._add(rule)
        self.concepts, self.roles = dict(self.concepts), dict(self.roles)
        self.universal = THING in self.concepts
        """Whether something holds of every individual, however little is said of it."""

    def directions(self, role: str) -> list[str]:
        """Those in which some rule follows the role."""
        rules = self.roles.get(role, RoleRules())
        uses = {FORWARD: rules.ends, BACKWARD: rules.starts or rules.fillers}
        return [direction for direction, used in uses.items() if used or rules.keys or self.equality]

    def _add(self, rule: Rule) -> None:
        first, last, result = rule.premises[0], rule.premises[-1], rule.conclusions[0]
        match rule.kind:
            case Kind.IMPLIES:
                self.concepts[first].implies.append((result, rule.source))
            case Kind.BOTH:
                self.concepts[first].both.setdefault(last, []).append((result, rule.source))
                self.concepts[last].both.setdefault(first, []).append((result, rule.source))
            case Kind.SOME:
                self.roles[first].fillers[last] = result
                self.concepts[last].fills.append((first, result))
            case Kind.DOMAIN:
                self.roles[first].domains.append((result, rule.source))
            case Kind.RANGE:
                self.roles[first].ranges.append((result, rule.source))
            case Kind.SELF:
                self.roles[first].selves.append(result)
            case Kind.SUBROLE:
                self.roles[first].parents.append((result, rule.source))
            case Kind.CHAIN:
                self.roles[first].starts.append((last, result, rule.source))
                self.roles[last].ends.append((first, result, rule.source))
            case Kind.KEY:
                self.concepts[first].others.append(rule)
                for role in rule.premises[1:]:
                    self.roles[role].keys.append(rule)
            case _:
                self.concepts[first].others.append(rule)


def leading_to_clash(rules: Iterable[Rule]) -> set[str]:
    """The concepts and roles from which some sequence of rules reaches owl:Nothing."""
    needs: dict[str, list[str]] = defaultdict(list)
    for rule in rules:
        for conclusion in rule.conclusions:
            needs[conclusion].extend(rule.premises)
    found = {NOTHING, SAME_AS}
    pending = list(found)
    while pending:
        fresh = set(needs.pop(pending.pop(), ())) - found
        found |= fresh
        pending.extend(fresh)
    return found
