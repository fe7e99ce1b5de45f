"""Finds where a pack and its ontology do not fit, beyond what stops them from loading."""

from collections.abc import Iterator
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

from streamapp.authoring.dead_rules import DeadRule, dead_rules, uses
from streamapp.authoring.situations import idle_situations
from streamapp.domains.levels import level_bounds
from streamapp.domains.mapping_references import mapping_mistakes
from streamapp.domains.pack import Pack
from streamapp.domains.references import Mistake, unknown
from streamapp.errors import StreamappError
from streamapp.facts import Type
from streamapp.reasoning import Ontology, Reasoner
from streamapp.reasoning.owl.axioms import And, One, SomeValue
from streamapp.reasoning.owl.datatypes import NUMBER


class Finding(NamedTuple):
    text: str
    serious: bool = True
    """A finding that is not serious is worth knowing, and may well be meant."""


def check_pack(pack: Pack, reasoner: Reasoner) -> list[Finding]:
    ontology = reasoner.ontology
    files = ", ".join(pack.ontology)
    findings = [Finding(f"{pack.path}: {mistake}") for mistake in (*_names(pack, ontology), *_settings(pack))]
    findings += [Finding(f"{files}: {axiom}; rewrite it within OWL 2 EL") for axiom in ontology.unsupported]
    if clash := reasoner.explain(None, ()):
        return [
            *findings,
            Finding(f"{files}: the ontology is inconsistent; remove one of:{_list(clash.axioms)}"),
        ]
    findings += _unsatisfiable(pack, reasoner)
    # What follows would mostly repeat those mistakes in other words.
    if not findings:
        findings += _levels(pack, reasoner)
        findings += [_dead(pack, ontology, rule) for rule in dead_rules(pack, ontology)]
        findings += [
            Finding(f"{pack.path}: {found}", serious) for found, serious in idle_situations(pack, ontology)
        ]
    return findings + [Finding(f"{files}: {caveat}", serious=False) for caveat in reasoner.caveats()]


def _names(pack: Pack, ontology: Ontology) -> Iterator[Mistake]:
    known = {
        "class": ontology.classes,
        "object property": ontology.object_properties,
        "data property": ontology.data_properties,
        "class or property": ontology.classes | ontology.object_properties,
    }
    named = [(use.key, use.kind, use.name) for use in uses(pack)]
    named += [("target.levels", "class", level) for level in pack.target.levels]
    named += [("usual.situations", "class", name) for name in pack.usual.situations]
    named += [("drift.ignore", "class or property", name) for name in pack.drift.ignore]
    for key, kind, name in named:
        if pack.iri(name) in known[kind]:
            continue
        actual = next((other for other, names in known.items() if pack.iri(name) in names), None)
        if actual:
            yield Mistake(key, f"this needs a {kind}, but the ontology's {name} is a {actual}; name another")
        elif elsewhere := [iri for iri in sorted(known[kind]) if iri.endswith((f"#{name}", f"/{name}"))]:
            yield Mistake(
                key, f'the ontology has {elsewhere[0]}; set namespace = "{elsewhere[0][: -len(name)]}"'
            )
        else:
            yield unknown(key, kind, name, [_short(pack, iri) for iri in known[kind]])


def _settings(pack: Pack) -> Iterator[Mistake]:
    size = pack.window.size
    for name, source in pack.sources.items():
        key = f"sources.{name}"
        for place, layout in (source.files.layouts(f"{key}.files") if source.files else {}).items():
            yield from mapping_mistakes(place, layout, source)
        if source.topic:
            yield from mapping_mistakes(f"{key}.topic", source.topic, source)
        if 0 < source.carry_forward < size:
            yield Mistake(
                f"{key}.carry_forward", f"this never reaches the next window; make it {size} or more"
            )
        for measure_name, measure in source.measures.items():
            low, high = measure.admitted(source.fields[measure.of or measure_name])
            if low > high:
                yield Mistake(
                    f"{key}.measures.{measure_name}.between",
                    "no valid value lies in it; give [low, high] within the field's min and max",
                )
            if measure.clip and measure.clip[0] > measure.clip[1]:
                yield Mistake(f"{key}.measures.{measure_name}.clip", "give the low bound first")


def _unsatisfiable(pack: Pack, reasoner: Reasoner) -> Iterator[Finding]:
    for cls in sorted(reasoner.ontology.classes):
        if not reasoner.satisfiable(cls):
            why = reasoner.explain(None, [Type(pack.individual("any", "one"), cls)])
            yield Finding(
                f"{_file_of(pack, cls)}: {_short(pack, cls)}: nothing can be of this class; "
                f"loosen or remove one of:{_list(why.axioms if why else ())}"
            )


def _levels(pack: Pack, reasoner: Reasoner) -> Iterator[Finding]:
    levels = pack.target.levels
    overlapping = [pair for pair in combinations(levels, 2) if not reasoner.disjoint(*map(pack.iri, pair))]
    if overlapping:
        members = " ".join(f"<{level}>" if ":" in level else f":{level}" for level in levels)
        yield Finding(
            f"{pack.path}: target.levels: {' and '.join(overlapping[0])} are not disjoint, so a change of "
            f"level is no clash; add to {_file_of(pack, pack.iri(levels[0]))}: "
            f"[ a owl:AllDisjointClasses ; owl:members ( {members} ) ] ."
        )
    try:
        level_bounds(pack, reasoner)
    except StreamappError as error:
        yield Finding(str(error))


def _dead(pack: Pack, ontology: Ontology, rule: DeadRule) -> Finding:
    start = f"{_file_of(pack, rule.conclusion)}: {_short(pack, rule.conclusion)}: a rule can never fire"
    condition = rule.condition
    assert not isinstance(condition, And | One)
    name = condition if isinstance(condition, str) else condition.property
    given = [use for use in uses(pack) if pack.iri(use.name) == name]
    if given:
        ranges = [
            f"{values.low:g} to {values.high:g}" if values.kind == NUMBER else values.only or "text"
            for values in given[0].values
        ]
        return Finding(
            f"{start}: {given[0].key} gives {_short(pack, name)} only {', '.join(ranges)}; "
            "mend the rule's value, or the field's valid values"
        )
    kind = "class" if name in ontology.classes else "data property"
    if isinstance(condition, str | SomeValue):
        known = {use.name for use in uses(pack) if use.kind == kind}
        known |= {_short(pack, cls) for cls in ontology.defined_classes if kind == "class"}
        advice = unknown("", kind, _short(pack, name), known).message.partition("; ")[2]
        return Finding(f"{start}: nothing asserts or entails the {kind} {_short(pack, name)}; {advice}")
    return Finding(
        f"{start}: nothing asserts {_short(pack, name)}; link individuals to use it", serious=False
    )


def _short(pack: Pack, iri: str) -> str:
    return iri.removeprefix(pack.namespace)


def _file_of(pack: Pack, iri: str) -> Path:
    """The last ontology file that mentions a name."""
    name = _short(pack, iri).encode()
    return next(
        (path for path in pack.ontology_paths[::-1] if name in path.read_bytes()), pack.ontology_paths[0]
    )


def _list(axioms: tuple[str, ...]) -> str:
    return "".join(f"\n    {axiom}" for axiom in axioms)
