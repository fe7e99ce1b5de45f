"""The synthetic stream that the speed and memory benchmarks share, and their clock."""

import time
from functools import cache

from benchmarks.reasoning import generator
from streamapp.facts import Role, Type
from streamapp.reasoning import Reasoner, parse_ontology

NS = "http://example.org/transit#"


class Workload:
    """Calls the generator's functions, so that 1,500 snapshots need not be written out and parsed."""

    def __init__(self, scale=1, fresh=False):
        self._roads, self._buses, self._fresh = 5000 * scale, 740 * scale, fresh

    def static_statements(self):
        return generator.tbox() + generator.static_facts(self._roads)

    def snapshot_statements(self, number):
        return generator.snapshot_facts(number, self._roads, self._buses, self._fresh)

    def turtle(self, statements):
        return generator.PREFIXES + "".join(f"{statement} .\n" for statement in statements)

    def reasoner(self):
        reasoner = Reasoner(parse_ontology(self.turtle(self.static_statements())))
        reasoner.materialise([])
        return reasoner

    def snapshot(self, number):
        """As from `parse_assertions`, each name is one string, which no other snapshot shares."""
        facts, iri = [], cache(lambda name: NS + name[1:])
        for statement in self.snapshot_statements(number):
            subject, predicate, target = map(iri, statement.split())
            facts.append(Type(subject, target) if predicate == NS else Role(subject, predicate, target))
        return facts


def timed(function, *arguments):
    """The result, and the lesser of wall and CPU milliseconds.

    So a contestant keeps what it gains from threads, and is not charged for other work on the machine.
    """
    wall, cpu = time.perf_counter(), time.process_time()
    result = function(*arguments)
    return result, 1000 * min(time.perf_counter() - wall, time.process_time() - cpu)
