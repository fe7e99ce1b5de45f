"""Short ways to write OWL in Turtle."""

import json

from streamapp.facts import Role, Type, Value
from streamapp.reasoning import Reasoner, parse_ontology

NS = "http://example.org/test#"
PREFIXES = f"""\
@prefix : <{NS}> .
@prefix owl: <http://www.w3.org/2002/07/owl#> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
@prefix xsd: <http://www.w3.org/2001/XMLSchema#> .
"""


def document(*statements):
    return PREFIXES + "".join(f"{statement} .\n" for statement in statements)


def reasoner_for(*statements):
    return Reasoner(parse_ontology(document(*statements)))


def restriction(name, kind, target):
    return f"[ a owl:Restriction ; owl:onProperty {name} ; owl:{kind} {target} ]"


def some(name, filler):
    return restriction(name, "someValuesFrom", filler)


def has_value(name, target):
    return restriction(name, "hasValue", target)


def has_self(name):
    return restriction(name, "hasSelf", "true")


def both(*parts):
    return f"[ a owl:Class ; owl:intersectionOf ( {' '.join(parts)} ) ]"


def one(individual):
    return f"[ a owl:Class ; owl:oneOf ( {individual} ) ]"


def numbers(datatype="decimal", **bounds):
    facets = " ".join(f"[ xsd:{facet} {bound} ]" for facet, bound in bounds.items())
    return f"[ a rdfs:Datatype ; owl:onDatatype xsd:{datatype} ; owl:withRestrictions ( {facets} ) ]"


def denial(subject, name, target):
    kind = "targetIndividual" if str(target).startswith(":") else "targetValue"
    return (
        f"[] a owl:NegativePropertyAssertion ; owl:sourceIndividual {subject} ; "
        f"owl:assertionProperty {name} ; owl:{kind} {target}"
    )


def is_a(subject, cls):
    return Type(NS + subject, NS + cls)


def link(subject, name, target):
    return Role(NS + subject, NS + name, NS + target)


def value(subject, name, datum):
    return Value(NS + subject, NS + name, datum)


def statement(fact):
    if isinstance(fact, Type):
        return f"<{fact.subject}> a <{fact.cls}>"
    target = f"<{fact.object}>" if isinstance(fact, Role) else json.dumps(fact.value)
    return f"<{fact.subject}> <{fact.property}> {target}"
