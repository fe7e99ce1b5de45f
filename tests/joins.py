"""The built-in ontologies' conclusions that join two sources or individuals."""

from rdflib import RDFS, Graph, URIRef

from streamapp import Domain
from streamapp.domains import load_pack

JOINS = {
    "beijing": [
        "AboutToClear",
        "CleanAirUpwind",
        "CleanPocket",
        "LocalHotspot",
        "PollutionUpwind",
        "StagnantAir",
        "Washout",
        "WinterSmog",
    ],
    "dublin": ["CaughtInCongestion", "IsolatedDelay", "LateInRain", "RushHourBuildUp"],
}


def without_joins(name, folder, overrides):
    pack = load_pack(name)
    graph = Graph().parse(pack.ontology_paths[0])
    for cls in JOINS[name]:
        axioms = (None, RDFS.subClassOf, URIRef(pack.iri(cls)))
        assert axioms in graph
        graph.remove(axioms)
    graph.serialize(folder / "cut.ttl")
    return Domain.load(name, overrides | {"ontology": [str(folder / "cut.ttl")]})
