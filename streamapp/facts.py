"""Assertions and entailments about named individuals. Every name is a full IRI."""

from collections.abc import Iterable
from typing import TypeAlias

from msgspec import Struct


class Type(Struct, frozen=True, gc=False, array_like=True, tag="type"):
    """The subject is an instance of a named class."""

    subject: str
    cls: str


class Role(Struct, frozen=True, gc=False, array_like=True, tag="role"):
    """An object property joins two individuals."""

    subject: str
    property: str
    object: str


class Value(Struct, frozen=True, gc=False, array_like=True, tag="value"):
    """A data property gives the subject a number, a text or a truth value."""

    subject: str
    property: str
    value: bool | int | float | str


Entailment: TypeAlias = Type | Role
Fact: TypeAlias = Type | Role | Value


def name_of(fact: Fact) -> str:
    """Its class or property."""
    return fact.cls if isinstance(fact, Type) else fact.property


def sort_key(fact: Fact) -> tuple[str, str, str]:
    """An order that is the same in every process, which the order of a set is not."""
    if isinstance(fact, Type):
        return fact.subject, "", fact.cls
    return fact.subject, fact.property, fact.object if isinstance(fact, Role) else repr(fact.value)


def individuals_of(facts: Iterable[Fact]) -> dict[str, None]:
    """In order of first mention."""
    found: dict[str, None] = {}
    for fact in facts:
        found[fact.subject] = None
        if isinstance(fact, Role):
            found[fact.object] = None
    return found
