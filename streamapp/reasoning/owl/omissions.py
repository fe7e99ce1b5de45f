"""The axioms that the reasoner leaves out, and a summary of them."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

_KINDS = {
    "allValuesFrom": '"only" restrictions',
    "unionOf": "unions",
    "disjointUnionOf": "unions",
    "complementOf": "complements",
    "datatypeComplementOf": "complements",
    "oneOf": "enumerations",
    "inverseOf": "inverse properties",
    "Functional": "functional object properties",
    "InverseFunctional": "inverse functional properties",
    "Symmetric": "symmetric properties",
    "Asymmetric": "asymmetric properties",
    "Irreflexive": "irreflexive properties",
    "propertyDisjointWith": "disjoint properties",
    "AllDisjointProperties": "disjoint properties",
    "Imp": "SWRL rules",
}


class Omission(NamedTuple):
    text: str
    """The axiom, with the reason."""
    construct: str = ""
    """OWL's name for the part of it that is outside the profile, if one is."""
    names: frozenset[str] = frozenset()
    """The IRIs that it mentions."""

    @property
    def kind(self) -> str:
        if self.construct.lower().endswith("cardinality"):
            return "cardinalities"
        return _KINDS.get(self.construct, "other axioms")


def summarise(omissions: Iterable[Omission]) -> str:
    """
    >>> summarise([Omission("a", "unionOf"), Omission("b", "cardinality"), Omission("c", "minCardinality")])
    'cardinalities (2), unions (1)'
    """
    kinds = Counter(sorted(omission.kind for omission in omissions))
    return ", ".join(f"{kind} ({count:,})" for kind, count in kinds.most_common())
