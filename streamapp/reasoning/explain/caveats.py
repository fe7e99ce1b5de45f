"""Finds where an answer may be incomplete.

"Over 10" and "at most 10" cover every number between them, so something known only to have a value
between 0 and 20 is in one class or the other. Completion rules do not reason by cases.
"""

from collections.abc import Sequence

from streamapp.facts import Fact, Value
from streamapp.reasoning.normalise.normal_form import NormalForm
from streamapp.reasoning.owl.datatypes import Values, single
from streamapp.reasoning.owl.vocabulary import UNNAMED, local_name
from streamapp.reasoning.saturation.engine import Saturation


def open_ranges(form: NormalForm, static: Saturation, facts: Sequence[Fact]) -> list[str]:
    state = Saturation(static.rules, static.own).tell(facts)
    about: dict[str, list[tuple[str, Values]]] = {}
    for fact in facts:
        if isinstance(fact, Value):
            about.setdefault(fact.subject, []).append((fact.property, single(fact.value)))
    for concept, existential in form.existential_values.items():
        for node in (*static.own.members.get(concept, ()), *state.own.members.get(concept, ())):
            about.setdefault(node, []).append((existential.property, existential.values))
    found = set()
    for node, known in about.items():
        decided = [
            (form.schema.lineage(name), data.clip(values) or values)
            for name, values in known
            if (data := static.rules.data.get(name)) and not data.undecided(values)
        ]
        for name, values in known:
            if name in static.rules.data and not any(
                name in lineage and values.includes(narrower) for lineage, narrower in decided
            ):
                who = "something unnamed" if node.startswith(UNNAMED) else local_name(node)
                found.add(
                    f"{who} has a range for {local_name(name)} but no value, so the answer may be incomplete"
                )
    return sorted(found)
