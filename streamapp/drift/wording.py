"""Plain sentences about drift, made from the ontology's labels."""

from collections import defaultdict
from collections.abc import Sequence

from streamapp.facts import Entailment, Type
from streamapp.reasoning import Explanation, Ontology
from streamapp.records import Clash

NAMED = 3
CLAUSES = 2


def readable_clash(explanation: Explanation, ontology: Ontology) -> Clash:
    return Clash(list(explanation.axioms), [ontology.describe(fact) for fact in explanation.assertions])


def listing(names: Sequence[str]) -> str:
    """
    >>> listing(["a"]), listing(["a", "b"]), listing(["a", "b", "c", "d", "e"])
    ('a', 'a and b', 'a, b, c and 2 more')
    """
    shown = list(names) if len(names) <= NAMED + 1 else [*names[:NAMED], f"{len(names) - NAMED} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))


def summary(new: Sequence[Entailment], clashes: dict[Entailment, Explanation], ontology: Ontology) -> str:
    """The conclusions that most individuals have newly come to, and one thing that they contradict."""
    subjects: dict[str, list[str]] = defaultdict(list)
    for fact in new:
        if isinstance(fact, Type):
            subjects[fact.cls].append(ontology.label(fact.subject))
    commonest = sorted(subjects, key=lambda cls: -len(subjects[cls]))[:CLAUSES]
    clauses = [
        f"{listing(subjects[cls])} {'is' if len(subjects[cls]) == 1 else 'are'} now {ontology.label(cls)}"
        for cls in commonest
    ]
    sentence = "; ".join(clauses or [ontology.describe(new[0])]) + "."
    for fact, explanation in clashes.items():
        if earlier := [ontology.describe(other) for other in explanation.assertions if other != fact]:
            return f"{sentence} “{ontology.describe(fact)}” contradicts the earlier “{listing(earlier)}”."
    return sentence
