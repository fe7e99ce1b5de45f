"""The paper's running example: the ontology of its Figure 1 and the streams P, Q and R of its Figure 2.

The paper asserts complex classes such as ∃travel.OK. Here each has a name, so that it can be asserted
and entailed. ClearedRoad and DisruptedRoad are disjoint, which the paper's examples assume.
"""

from streamapp.facts import Role, Type
from streamapp.reasoning import Reasoner, parse_ontology

NS = "http://example.org/paper#"

TBOX = f"""
@prefix : <{NS}> .
@prefix owl: <http://www.w3.org/2002/07/owl#> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .

:TravelOK owl:equivalentClass [ owl:onProperty :travel ; owl:someValuesFrom :OK ] .
:TravelLong owl:equivalentClass [ owl:onProperty :travel ; owl:someValuesFrom :Long ] .
:TypePoetry owl:equivalentClass [ owl:onProperty :type ; owl:someValuesFrom :Poetry ] .
:ImpactLimited owl:equivalentClass [ owl:onProperty :impact ; owl:someValuesFrom :Limited ] .
:DisruptionLow owl:equivalentClass [ owl:onProperty :disruption ; owl:someValuesFrom :Low ] .
:DisruptionHigh owl:equivalentClass [ owl:onProperty :disruption ; owl:someValuesFrom :High ] .

[ owl:intersectionOf ( :SocialEvent :TypePoetry ) ]
    rdfs:subClassOf [ owl:intersectionOf ( :Event :DisruptionLow ) ] .
[ owl:intersectionOf ( :Road [ owl:onProperty :adj ; owl:someValuesFrom
    [ owl:onProperty :occur ; owl:someValuesFrom :DisruptionHigh ] ] ) ] rdfs:subClassOf :DisruptedRoad .
[ owl:intersectionOf ( :Road [ owl:onProperty :adj ; owl:someValuesFrom
    [ owl:onProperty :occur ; owl:someValuesFrom :DisruptionLow ] ] ) ] rdfs:subClassOf :ClearedRoad .
[ owl:intersectionOf ( :BusRoad :TravelLong ) ] rdfs:subClassOf :DisruptedRoad .
[ owl:intersectionOf ( :BusRoad :TravelOK ) ] rdfs:subClassOf :ClearedRoad .
[ owl:intersectionOf ( :Road [ owl:onProperty :with ; owl:someValuesFrom :Bus ] ) ] rdfs:subClassOf :BusRoad .
:Long owl:disjointWith :OK .
"""
DISJOINTNESS = ":ClearedRoad owl:disjointWith :DisruptedRoad .\n"
ABOX = ":r0 a :Road ; :adj :r1, :r2 . :r1 a :Road . :r2 a :Road . :b0 a :Bus .\n"
ONTOLOGY = TBOX + DISJOINTNESS + ABOX


def is_a(subject, cls):
    return Type(NS + subject, NS + cls)


def link(subject, role, target):
    return Role(NS + subject, NS + role, NS + target)


# Each stream is its snapshots at times 0 to 3.
P = [
    [is_a("e3", "Incident"), is_a("e3", "ImpactLimited"), link("r1", "occur", "e3")],
    [is_a("e1", "SocialEvent"), is_a("e1", "TypePoetry"), link("r2", "occur", "e1")],
    [is_a("e2", "Event"), is_a("e2", "DisruptionHigh"), link("r2", "occur", "e2")],
    [is_a("e2", "Event"), is_a("e2", "DisruptionHigh"), link("r2", "occur", "e2")],
]
Q = [
    [is_a("r1", "Road"), is_a("r1", "TravelOK")],
    [is_a("r2", "Road"), is_a("r2", "TravelOK")],
    [is_a("r2", "Road"), is_a("r2", "TravelLong")],
    [is_a("r2", "Road"), is_a("r2", "TravelLong")],
]
R = [[link(road, "with", "b0")] for road in ("r1", "r2", "r2", "r2")]


def union(*streams):
    return [[fact for snapshot in snapshots for fact in snapshot] for snapshots in zip(*streams, strict=True)]


def paper_reasoner():
    return Reasoner(parse_ontology(ONTOLOGY))
