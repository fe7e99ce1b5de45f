"""OWL 2 EL, reduced to a few class expressions and the statements made of them."""

from collections.abc import Iterator
from typing import TypeAlias

from msgspec import Struct

from streamapp.reasoning.owl.datatypes import Values


class And(Struct, frozen=True):
    parts: tuple["Expression", ...]


class Some(Struct, frozen=True):
    property: str
    filler: "Expression"


class One(Struct, frozen=True):
    individual: str


class HasSelf(Struct, frozen=True):
    property: str


class SomeValue(Struct, frozen=True):
    property: str
    values: Values


Expression: TypeAlias = str | And | Some | One | HasSelf | SomeValue


class Inclusion(Struct, frozen=True):
    sub: Expression
    sup: Expression


class Disjoint(Struct, frozen=True):
    parts: tuple[Expression, ...]


class Chain(Struct, frozen=True):
    """A chain of one link is a subproperty."""

    links: tuple[str, ...]
    sup: str


class DomainOf(Struct, frozen=True):
    property: str
    cls: Expression


class Range(Struct, frozen=True):
    property: str
    cls: Expression


class ValueRange(Struct, frozen=True):
    property: str
    values: Values


class Functional(Struct, frozen=True):
    """Of a data property."""

    property: str


class Key(Struct, frozen=True):
    cls: Expression
    properties: tuple[str, ...]


Statement: TypeAlias = Inclusion | Disjoint | Chain | DomainOf | Range | ValueRange | Functional | Key


class Axiom(Struct, frozen=True, cache_hash=True):
    """One axiom as its author wrote it, and what it says."""

    text: str
    statements: tuple[Statement, ...]


def subexpressions(expression: Expression) -> Iterator[Expression]:
    yield expression
    if isinstance(expression, And):
        for part in expression.parts:
            yield from subexpressions(part)
    elif isinstance(expression, Some):
        yield from subexpressions(expression.filler)


def conditions(statement: Statement) -> tuple[Expression, ...]:
    """The expressions that a statement tests for."""
    match statement:
        case Inclusion(cls, _) | Key(cls, _):
            return (cls,)
        case Disjoint(parts):
            return parts
    return ()


def conclusions(statement: Statement) -> tuple[Expression, ...]:
    """The expressions that a statement makes true."""
    match statement:
        case Inclusion(_, cls) | DomainOf(_, cls) | Range(_, cls):
            return (cls,)
    return ()
