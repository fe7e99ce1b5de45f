"""Compares the reasoner with HermiT on random ontologies, each with a random snapshot.

python -m benchmarks.reasoning.hermit --jars JARS [--count 500]
"""

import argparse
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from streamapp.facts import Role, Type
from tests.reasoning.random_owl import RandomOwl
from tests.reasoning.turtle import document, reasoner_for, statement


def ask_hermit(jars, files):
    """For each file, a verdict and the entailments."""
    program = Path(__file__).with_name("Hermit.java")
    command = ["java", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", f"{jars}/*", program, *files]
    for line in subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.splitlines():
        _, verdict, *rest = line.split("\t")
        facts = [] if verdict == "failed" else [fact.split() for fact in rest]
        yield verdict, {Type(*parts) if len(parts) == 2 else Role(*parts) for parts in facts}


def judge(owl, snapshot, verdict, expected):
    if verdict == "failed":
        return "HermiT gave no answer"
    reasoner = reasoner_for(*owl.statements())
    if not reasoner.consistent(snapshot):
        return "agree: inconsistent" if verdict == "inconsistent" else "WRONG: a clash that HermiT lacks"
    found = reasoner.static | reasoner.materialise(snapshot).entailments
    if verdict == "consistent" and found == expected:
        return "agree: consistent"
    if verdict == "consistent" and found - expected:
        return "WRONG: entailments that HermiT lacks"
    if reasoner.ontology.unsupported or reasoner.caveats(snapshot):
        return "incomplete, and says so"
    return "WRONG: incomplete"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jars", type=Path, required=True, help="a folder with HermiT and the OWL API")
    parser.add_argument("--count", type=int, default=500)
    parser.add_argument("--seed", type=int, default=0, help="of the first ontology")
    options = parser.parse_args()

    cases = {seed: RandomOwl(seed) for seed in range(options.seed, options.seed + options.count)}
    snapshots = {seed: owl.snapshot(owl.random.randint(2, 7)) for seed, owl in cases.items()}
    tally = Counter()
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, f"{seed}.ttl") for seed in cases]
        for (seed, owl), file in zip(cases.items(), files, strict=True):
            file.write_text(document(*owl.statements(), *map(statement, snapshots[seed])))
        for (seed, owl), answer in zip(cases.items(), ask_hermit(options.jars, files), strict=True):
            outcome = judge(owl, snapshots[seed], *answer)
            tally[outcome] += 1
            if not outcome.startswith("agree"):
                print(f"seed {seed}: {outcome}")
    for outcome, count in tally.most_common():
        print(f"{count:5} {outcome}")
    return int(any(outcome.startswith("WRONG") for outcome in tally))


if __name__ == "__main__":
    sys.exit(main())
