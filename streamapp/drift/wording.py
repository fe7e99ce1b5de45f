"""Plain sentences about drift, made from the ontology's labels."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from streamapp.domains.domain import Domain
from streamapp.facts import Entailment, Type
from streamapp.reasoning import Explanation, Ontology
from streamapp.records import Clash

NAMED = 3


def readable_clash(explanation: Explanation, ontology: Ontology) -> Clash:
    return Clash(list(explanation.axioms), [ontology.describe(fact) for fact in explanation.assertions])


def listing(names: Sequence[str]) -> str:
    """The first few, in alphabetical order.

    >>> listing(["a"]), listing(["b", "a"]), listing(["e", "d", "c", "b", "a"])
    ('a', 'a and b', 'c, d, e and 2 more')
    """
    shown = (
        sorted(names) if len(names) <= NAMED + 1 else [*sorted(names[:NAMED]), f"{len(names) - NAMED} more"]
    )
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))


def summary(new: Sequence[Entailment], clashes: Mapping[Entailment, Explanation], domain: Domain) -> str:
    """The commonest new conclusion that clashes, the commonest other one, and what the first contradicts."""
    ontology = domain.ontology
    by_class: dict[str, list[Type]] = defaultdict(list)
    for fact in new:
        if isinstance(fact, Type):
            by_class[fact.cls].append(fact)
    commonest = sorted(by_class, key=lambda cls: -len(by_class[cls]))
    clashing = [cls for cls in commonest if any(fact in clashes for fact in by_class[cls])]
    # A class that follows from a more specific new one adds nothing.
    telling = [
        cls
        for cls in commonest
        if cls not in clashing
        and not any(other != cls and domain.reasoner.subsumes(cls, other) for other in by_class)
    ]
    chosen = (clashing[:1] + telling)[:2]
    by_subjects: dict[frozenset[str], list[str]] = defaultdict(list)
    for cls in chosen:
        by_subjects[frozenset(fact.subject for fact in by_class[cls])].append(cls)
    clauses = [
        _clause([ontology.label(fact.subject) for fact in by_class[same[0]]], [*map(ontology.label, same)])
        for same in by_subjects.values()
    ] or [ontology.describe(new[0])]
    sentence = "; ".join(clauses) + "."
    for fact in [*(by_class[clashing[0]] if clashing else ()), *clashes]:
        earlier = [other for other in clashes[fact].assertions if other != fact] if fact in clashes else []
        if earlier:
            described = listing([ontology.describe(other) for other in earlier])
            return f"{sentence} “{ontology.describe(fact)}” contradicts the earlier “{described}”."
    return sentence


def _clause(subjects: Sequence[str], classes: Sequence[str]) -> str:
    """
    >>> _clause(["15", "46A"], ["Stopped", "falling behind"])
    '15 and 46A are now Stopped, and falling behind'
    """
    return f"{listing(subjects)} {'is' if len(subjects) == 1 else 'are'} now {', and '.join(classes)}"
