"""Times the materialisation of a snapshot beside rustdl and incremental ELK, and compares the answers.

python -m benchmarks.reasoning.peers --jars JARS

rustdl only reads files, so the time of a call that loads the file and does no reasoning is taken off.
It has one call for types and one for roles. ELK gives no roles, and is timed on types alone. It
does not apply a range to a property assertion, so it is not expected to find the one class that needs it.
"""

import argparse
import subprocess
import sys
import tempfile
from collections import defaultdict
from functools import cache
from pathlib import Path
from statistics import median

import rdflib
import rustdl

from benchmarks.reasoning.workload import NS, Workload, timed
from streamapp.facts import Role, Type

TARGETS = {"rustdl, types and roles": 10, "rustdl, types alone": 10, "ELK, types alone": 20}
REPEATS = 3
BY_RANGE_ONLY = NS + "Operated"


def start_elk(jars, static_file):
    program = Path(__file__).with_name("Elk.java")
    command = [
        "java",
        "-Dorg.slf4j.simpleLogger.defaultLogLevel=error",
        "-cp",
        f"{jars}/*",
        program,
        static_file,
    ]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def ask_elk(elk, file):
    print(file, file=elk.stdin, flush=True)
    spent, *types = elk.stdout.readline().rstrip("\n").split("\t")
    return {Type(*fact.split()) for fact in types}, float(spent)


def ask_rustdl(file):
    """Most specific types, roles, and the time of each. Repeats steady the differences."""
    calls = (rustdl.dropped_axioms, rustdl.realize, rustdl.materialize_inferred_property_assertions)
    rounds = [[timed(call, str(file)) for call in calls] for _ in range(REPEATS)]
    loading, types_time, roles_time = (min(spent for _, spent in call) for call in zip(*rounds, strict=True))
    dropped, types, roles = (answer for answer, _ in rounds[0])
    if dropped:
        sys.exit(f"rustdl left out axioms: {dropped}")
    return types, {Role(*role) for role in roles}, types_time - loading, roles_time - loading


def with_superclasses(reasoner, direct_types):
    @cache
    def above(cls):
        return [general for general in reasoner.ontology.classes if reasoner.subsumes(general, cls)]

    return {
        Type(x, general) for x, classes in direct_types.items() for cls in classes for general in above(cls)
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jars", type=Path, required=True, help="a folder with ELK and the OWL API")
    parser.add_argument("--snapshots", type=int, default=7)
    parser.add_argument("--warm-up", type=int, default=20, help="snapshots that let Java compile ELK first")
    options = parser.parse_args()

    workload = Workload()
    reasoner = workload.reasoner()
    static = workload.static_statements()
    declarations = [statement for statement in static if statement.endswith("a owl:ObjectProperty")]
    times = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        static_file, snapshot_file, whole_file = (Path(folder, name) for name in ("a.ttl", "b.ttl", "c.rdf"))
        static_file.write_text(workload.turtle(static))
        static_graph = rdflib.Graph().parse(static_file)
        with start_elk(options.jars, static_file) as elk:
            for number in range(options.warm_up + options.snapshots):
                snapshot_file.write_text(workload.turtle(declarations + workload.snapshot_statements(number)))
                elk_types, elk_time = ask_elk(elk, snapshot_file)
                if number < options.warm_up:
                    continue
                (static_graph + rdflib.Graph().parse(snapshot_file)).serialize(whole_file, format="xml")
                direct_types, rustdl_roles, types_time, roles_time = ask_rustdl(whole_file)
                runs = [timed(reasoner.materialise, workload.snapshot(number)) for _ in range(REPEATS)]
                ours = reasoner.static | runs[0][0].entailments
                if ours != with_superclasses(reasoner, direct_types) | rustdl_roles:
                    sys.exit(f"snapshot {number}: rustdl's answer differs")
                if elk_types != {f for f in ours if isinstance(f, Type) and f.cls != BY_RANGE_ONLY}:
                    sys.exit(f"snapshot {number}: ELK's answer differs")
                times["streamapp"].append(min(spent for _, spent in runs))
                for name, spent in zip(TARGETS, (types_time + roles_time, types_time, elk_time), strict=True):
                    times[name].append(spent)

    print(f"The answers agree on {options.snapshots} snapshots. Medians:")
    ours = median(times["streamapp"])
    print(f"{'streamapp, types and roles':28}{ours:7.1f} ms")
    ratios = {name: median(times[name]) / ours for name in TARGETS}
    for name, target in TARGETS.items():
        print(f"{name:28}{median(times[name]):7.1f} ms {ratios[name]:6.1f} times as long (target {target})")
    return int(any(ratios[name] < target for name, target in TARGETS.items()))


if __name__ == "__main__":
    sys.exit(main())
