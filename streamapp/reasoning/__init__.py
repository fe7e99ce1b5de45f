"""An explaining OWL 2 EL reasoner for streams of snapshots. docs/reasoning.md is its manual."""

from streamapp.reasoning.explain.explanations import Explanation
from streamapp.reasoning.owl.ontology import Ontology, load_ontology, parse_ontology
from streamapp.reasoning.owl.rdf import parse_assertions, to_graph
from streamapp.reasoning.reasoner import Changes, Materialisation, Reasoner, changes
from streamapp.reasoning.unions.index import UnionIndex

__all__ = [
    "Changes",
    "Explanation",
    "Materialisation",
    "Ontology",
    "Reasoner",
    "UnionIndex",
    "changes",
    "load_ontology",
    "parse_assertions",
    "parse_ontology",
    "to_graph",
]
