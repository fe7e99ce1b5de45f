"""Finds situations that can never hold for an entity, or never at a time that is forecast."""

from collections.abc import Callable, Iterator

from streamapp.authoring.dead_rules import Reach, Use, uses
from streamapp.domains.pack import Pack
from streamapp.domains.references import Mistake
from streamapp.reasoning import Ontology


def idle_situations(pack: Pack, ontology: Ontology) -> Iterator[tuple[Mistake, bool]]:
    """Each with whether it is serious."""
    if any(source.rdf for source in pack.sources.values()):
        return
    nearby = {pack.target.kind, *pack.groups}

    def is_nearby(use: Use) -> bool:
        table, name, *_ = use.key.split(".")
        if table == "sources":
            return pack.sources[name].key in nearby or use.kind == "object property"
        return table != "trends" or pack.trends[name].kind in nearby

    def is_known_ahead(use: Use) -> bool:
        table, name, *_ = use.key.split(".")
        if table == "sources":
            return name in pack.known_ahead or use.key == f"sources.{pack.target_source_name}.class"
        return table == "calendar" or (table == "groups" and use.kind != "data property")

    def reach(wanted: Callable[[Use], bool]) -> tuple[Reach, Reach]:
        asserted = list(filter(wanted, uses(pack)))
        anyone = Reach(pack, ontology, asserted)
        return anyone, Reach(pack, ontology, filter(is_nearby, asserted), anyone)

    (anyone, now), (_, ahead) = reach(lambda _: True), reach(is_known_ahead)
    for name in pack.usual.situations:
        cls, key = pack.iri(name), "usual.situations"
        if anyone.obstacles(cls):
            yield Mistake(key, f"{name} can never hold: nothing that the pack asserts entails it"), True
        elif now.obstacles(cls):
            advice = f"entail it of the {pack.target.kind} itself, of a group or of the calendar"
            yield Mistake(key, f"{name} can never hold for a {pack.target.kind}; {advice}"), True
        elif ahead.obstacles(cls):
            yield Mistake(key, f"{name} follows only from readings, so forecasts cannot see it coming"), False
