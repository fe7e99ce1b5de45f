"""The names that RDF and OWL reserve, and the names that the reasoner makes up."""

from urllib.parse import unquote

OWL = "http://www.w3.org/2002/07/owl#"
RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
RDFS = "http://www.w3.org/2000/01/rdf-schema#"
XSD = "http://www.w3.org/2001/XMLSchema#"
SWRL = "http://www.w3.org/2003/11/swrl#"
RESERVED = (OWL, RDF, RDFS, XSD, SWRL)

TYPE = RDF + "type"
THING = OWL + "Thing"
NOTHING = OWL + "Nothing"
SAME_AS = OWL + "sameAs"
DIFFERENT_FROM = OWL + "differentFrom"
TOP_ROLE = OWL + "topObjectProperty"
TOP_DATA = OWL + "topDataProperty"
BOTTOM_PROPERTIES = (OWL + "bottomObjectProperty", OWL + "bottomDataProperty")
ANNOTATIONS = frozenset(
    [RDFS + name for name in ("label", "comment", "seeAlso", "isDefinedBy")]
    + [OWL + name for name in ("versionInfo", "versionIRI", "priorVersion", "deprecated", "imports")]
    + [OWL + "backwardCompatibleWith", OWL + "incompatibleWith"]
)

# No IRI starts like this. Blank nodes do, and all that the reasoner makes up, so none of it is reported.
UNNAMED = "_:"
PAST_UNNAMED = "_;"  # The first text to sort after all of those.
LITERAL_NODE = UNNAMED + "="


def local_name(iri: str) -> str:
    """The end of an IRI.

    >>> local_name("http://example.org/route/46%20A")
    '46 A'
    """
    return unquote(iri[max(iri.rfind("#"), iri.rfind("/")) + 1 :]) or iri
