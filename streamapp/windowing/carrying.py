"""Keeps a slow source's last word valid for a stated time."""

from collections.abc import Container

import msgspec

from streamapp.facts import Fact, sort_key
from streamapp.records import Observation


class Carried(msgspec.Struct):
    """Each observation and assertion, with the start of the window that it came in."""

    observations: dict[str, tuple[int, Observation]] = {}
    facts: list[tuple[int, Fact]] = []

    def advance(
        self, start: int, carry_s: int, observations: dict[str, Observation], facts: set[Fact]
    ) -> None:
        """Move to a window. What it says of an individual replaces all that was carried for it."""
        kept = {key: item for key, item in self.observations.items() if start - item[0] <= carry_s}
        kept |= {key: (start, observation) for key, observation in observations.items()}
        self.observations = dict(sorted(kept.items()))
        subjects = {fact.subject for fact in facts}
        self.facts = [
            (since, fact)
            for since, fact in self.facts
            if start - since <= carry_s and fact.subject not in subjects
        ] + [(start, fact) for fact in sorted(facts, key=sort_key)]

    def only(self, measures: Container[str]) -> "Carried":
        observations = {
            key: (since, {name: value for name, value in observation.items() if name in measures})
            for key, (since, observation) in self.observations.items()
        }
        return Carried(observations, self.facts)
