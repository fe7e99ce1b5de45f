"""Seeded random ontologies and snapshots over a vocabulary small enough for axioms to interact.

Each ontology draws on a few of the FEATURES. All are within OWL 2 DL, so that HermiT accepts them.
"""

import random

from tests.reasoning.turtle import (
    both,
    denial,
    has_self,
    has_value,
    is_a,
    link,
    numbers,
    one,
    some,
    value,
)

CLASSES = "ABCDEF"
SIMPLE_ROLES, COMPOSITE_ROLES = "pq", "rs"
ROLES = SIMPLE_ROLES + COMPOSITE_ROLES
DATA = "uv"
INDIVIDUALS = "abcd"
FEATURES = ("chains", "ranges", "self", "nominals", "equality", "keys", "data", "functional", "top", "blanks")
DECLARATIONS = [
    "<http://example.org/test> a owl:Ontology",
    *(f":{name} a owl:Class" for name in CLASSES),
    *(f":{name} a owl:ObjectProperty" for name in ROLES),
    *(f":{name} a owl:DatatypeProperty" for name in DATA),
    *(f":{name} a owl:NamedIndividual" for name in INDIVIDUALS),
]


class RandomOwl:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.features = self.random.sample(FEATURES, self.random.randint(1, 5))
        if "functional" in self.features:
            self.features.append("data")
        self.axioms = [self._axiom() for _ in range(self.random.randint(6, 16))]
        self.axioms.append(self._disjointness())

    def statements(self):
        return DECLARATIONS + self.axioms

    def snapshot(self, size, strangers=""):
        """Strangers are individuals that the ontology does not name."""
        pick, people = self.random.choice, [*INDIVIDUALS, *strangers]
        makers = [
            lambda: is_a(pick(people), pick(CLASSES)),
            lambda: link(pick(people), pick(ROLES), pick(people)),
        ]
        if "data" in self.features or "keys" in self.features:
            makers.append(lambda: value(pick(people), pick(DATA), self._number()))
        return [pick(makers)() for _ in range(size)]

    def _name(self, names):
        return ":" + self.random.choice(names)

    def _number(self):
        return self.random.choice([-1, 0, 1, 1, 1.5, 2, 2.25, 3, 4])

    def _choose(self, options):
        """One of (feature, weight, maker), among the features in use."""
        usable = [(weight, maker) for feature, weight, maker in options if feature in (None, *self.features)]
        weights, makers = zip(*usable, strict=True)
        return self.random.choices(makers, weights)[0]()

    def _data_range(self):
        pick = self.random.choice
        if self.random.random() < 0.25:
            return pick(
                ["xsd:integer", "xsd:decimal", "xsd:nonNegativeInteger", "rdfs:Literal", "xsd:string"]
            )
        lower = {pick(["minInclusive", "minExclusive"]): pick([0, 1, 2])}
        upper = {pick(["maxInclusive", "maxExclusive"]): pick([1, 2, 3])}
        return numbers(pick(["decimal", "decimal", "integer"]), **pick([lower, upper, lower | upper]))

    def _class(self, depth=2):
        name = self._name
        if depth == 0 or self.random.random() < 0.4:
            return "owl:Thing" if self.random.random() < 0.04 else name(CLASSES)
        return self._choose(
            [
                (None, 2, lambda: both(name(CLASSES), self._class(depth - 1))),
                (None, 5, lambda: some(name(ROLES), self._class(depth - 1))),
                ("self", 2, lambda: has_self(name(SIMPLE_ROLES))),
                ("nominals", 2, lambda: one(name(INDIVIDUALS))),
                ("nominals", 1, lambda: has_value(name(ROLES), name(INDIVIDUALS))),
                ("data", 3, lambda: some(name(DATA), self._data_range())),
                ("data", 1, lambda: has_value(name(DATA), self._number())),
                ("top", 1, lambda: some("owl:topObjectProperty", self._class(depth - 1))),
                ("top", 0.2, lambda: some("owl:bottomObjectProperty", self._class(depth - 1))),
            ]
        )

    def _role_inclusion(self, length):
        """Roles only ever feed later ones, which keeps chains regular and the simple roles simple."""
        position = self.random.randrange(1 if length == 1 else len(SIMPLE_ROLES), len(ROLES))
        sup, links = ":" + ROLES[position], [self._name(ROLES[:position]) for _ in range(length)]
        if length == 1:
            return f"{links[0]} rdfs:subPropertyOf {sup}"
        if self.random.random() < 0.4:
            links[self.random.choice([0, -1])] = sup
        return f"{sup} owl:propertyChainAxiom ( {' '.join(links)} )"

    def _two(self, names):
        return [":" + name for name in self.random.sample(names, 2)]

    def _disjointness(self):
        return " owl:disjointWith ".join(self._two(CLASSES))

    def _axiom(self):
        name, cls, pick = self._name, self._class, self.random.choice
        return self._choose(
            [
                (None, 5, lambda: f"{cls()} rdfs:subClassOf {name(CLASSES)}"),
                (None, 4, lambda: f"{name(CLASSES)} rdfs:subClassOf {cls()}"),
                (None, 1, lambda: f"{name(CLASSES)} owl:equivalentClass {cls()}"),
                (None, 0.5, self._disjointness),
                (None, 1.5, lambda: f"{name(INDIVIDUALS)} a {cls()}"),
                (None, 1, lambda: f"{name(INDIVIDUALS)} {name(ROLES)} {name(INDIVIDUALS)}"),
                (None, 1, lambda: self._role_inclusion(1)),
                ("chains", 3, lambda: self._role_inclusion(pick([2, 2, 3]))),
                ("chains", 1, lambda: f"{name(COMPOSITE_ROLES)} a owl:TransitiveProperty"),
                ("ranges", 2, lambda: f"{name(ROLES)} rdfs:range {cls(1)}"),
                ("ranges", 1, lambda: f"{name(ROLES + DATA)} rdfs:domain {cls(1)}"),
                ("self", 0.7, lambda: f"{name(ROLES)} a owl:ReflexiveProperty"),
                ("equality", 1, lambda: " owl:sameAs ".join(self._two(INDIVIDUALS))),
                ("equality", 1, lambda: " owl:differentFrom ".join(self._two(INDIVIDUALS))),
                ("equality", 1, lambda: denial(name(INDIVIDUALS), name(SIMPLE_ROLES), name(INDIVIDUALS))),
                ("keys", 2, lambda: f"{name(CLASSES)} owl:hasKey ( {name(SIMPLE_ROLES + DATA)} )"),
                ("keys", 1, lambda: f"owl:Thing owl:hasKey ( {name(SIMPLE_ROLES + DATA)} )"),
                ("keys", 0.5, lambda: f"owl:Thing owl:hasKey ( {name(SIMPLE_ROLES)} {name(DATA)} )"),
                ("data", 0.7, lambda: ":u rdfs:subPropertyOf :v"),
                ("data", 0.5, lambda: f"{name(DATA)} rdfs:range {self._data_range()}"),
                ("data", 0.5, lambda: denial(name(INDIVIDUALS), name(DATA), self._number())),
                ("functional", 2, lambda: f"{name(DATA)} a owl:FunctionalProperty"),
                (
                    "top",
                    0.3,
                    lambda: f":s owl:propertyChainAxiom ( {name(SIMPLE_ROLES)} owl:topObjectProperty )",
                ),
                ("blanks", 2, lambda: f"{name(INDIVIDUALS)} {name(ROLES)} [ a {cls(1)} ]"),
            ]
        )
