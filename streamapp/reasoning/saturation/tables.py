"""Where derived facts are kept. Each has a mask: the set of worlds in which it holds."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any, Protocol, TypeAlias, TypeVar

from streamapp.facts import Role
from streamapp.reasoning.normalise.rules import FORWARD

ALWAYS = -1


Key = TypeVar("Key")
Nodes: TypeAlias = dict[str, int]
Edges: TypeAlias = dict[Role, int]
Row: TypeAlias = dict[Any, int]

_SCANS_PER_INDEX = 4


class Closure(Protocol):
    """Facts that a saturation can build on."""

    def select(self, concept: str, nodes: Collection[str]) -> Nodes:
        """Those of the nodes that are in the concept."""

    def neighbours(self, role: str, direction: str, nodes: Collection[str]) -> Mapping[str, Nodes]:
        """Where the role leads from each of the nodes, and maybe from others."""

    def values_of(self, node: str) -> Row:
        """By data property and set of values, for the properties whose values are tracked."""

    def concepts(self) -> Iterable[str]: ...

    def roles(self) -> Iterable[str]: ...


def gather(derivations: Iterable[tuple[Key, int]], worlds: int) -> dict[Key, int]:
    """A fact holds in every world in which one of its derivations does."""
    if worlds == ALWAYS:
        return dict(derivations)
    found: dict[Key, int] = {}
    for key, mask in derivations:
        found[key] = found[key] | mask if key in found else mask
    return found


def absorb(table: dict[Key, int], batch: dict[Key, int]) -> None:
    if not table or table.keys().isdisjoint(batch.keys()):
        table.update(batch)
    else:
        for key, mask in batch.items():
            old = table.get(key)
            table[key] = old | mask if old else mask


def joined(batches: list[dict[Key, int]]) -> dict[Key, int]:
    """Rules share batches, so none is changed."""
    if len(batches) == 1:
        return batches[0]
    found: dict[Key, int] = {}
    for batch in batches:
        absorb(found, batch)
    return found


def beyond(batch: dict[Key, int], known: dict[Key, int]) -> dict[Key, int]:
    """The facts of the batch that hold in some world in which they are not yet known to."""
    if not known or known.keys().isdisjoint(batch.keys()):
        return batch
    return {key: mask for key, mask in batch.items() if (old := known.get(key)) is None or old | mask != old}


class Relation:
    """The edges of one role. Most are searched once or twice, so an index is built only after that."""

    def __init__(self) -> None:
        self.edges: Edges = {}
        self._indexes: dict[str, dict[str, Nodes]] = {}
        self._scans = 0

    def add(self, batch: Edges) -> None:
        absorb(self.edges, batch)
        for direction, index in self._indexes.items():
            self._group(batch, direction, index)

    def neighbours(self, direction: str, nodes: Collection[str]) -> Mapping[str, Nodes]:
        if direction not in self._indexes:
            self._scans += 1
            if self._scans <= _SCANS_PER_INDEX:
                if direction == FORWARD:
                    return self._group([edge for edge in self.edges if edge.subject in nodes], direction, {})
                return self._group([edge for edge in self.edges if edge.object in nodes], direction, {})
        return self.index(direction)

    def index(self, direction: str) -> dict[str, Nodes]:
        if direction not in self._indexes:
            self._indexes[direction] = self._group(self.edges, direction, {})
        return self._indexes[direction]

    def _group(self, edges: Iterable[Role], direction: str, rows: dict[str, Nodes]) -> dict[str, Nodes]:
        for edge in edges:
            start, end = (edge.subject, edge.object) if direction == FORWARD else (edge.object, edge.subject)
            rows.setdefault(start, {})[end] = self.edges[edge]
        return rows


class Tables:
    """A closure held in dictionaries."""

    def __init__(self) -> None:
        self.members: dict[str, Nodes] = {}
        self.relations: dict[str, Relation] = {}
        self.values: dict[str, Row] = {}

    def select(self, concept: str, nodes: Collection[str]) -> Nodes:
        members = self.members.get(concept)
        if not members:
            return {}
        if len(members) < len(nodes):
            return {node: mask for node, mask in members.items() if node in nodes}
        return {node: members[node] for node in nodes if node in members}

    def neighbours(self, role: str, direction: str, nodes: Collection[str]) -> Mapping[str, Nodes]:
        return self.relations[role].neighbours(direction, nodes) if role in self.relations else {}

    def values_of(self, node: str) -> Row:
        return self.values.get(node, {})

    def concepts(self) -> Iterable[str]:
        return self.members

    def roles(self) -> Iterable[str]:
        return self.relations


def premise(edge: Role) -> tuple[str, str, str]:
    """How a trace refers to the edge."""
    return edge.subject, edge.property, edge.object
