"""Times one snapshot against a full history: in one pass, and pair by pair. Compares the answers.

python -m benchmarks.reasoning.unions [--fresh]
"""

import argparse
import sys
from statistics import mean

from benchmarks.reasoning.workload import Workload, timed

TARGET = 500
WARM_UP = 100
PASSES_PER_QUERY = 30


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--history", type=int, default=1500)
    parser.add_argument("--queries", type=int, default=1, help="how many are also checked pair by pair")
    parser.add_argument("--fresh", action="store_true")
    options = parser.parse_args()

    workload = Workload(fresh=options.fresh)
    reasoner = workload.reasoner()
    index = reasoner.union_index()
    passes, upkeep, pairwise = [], [], []
    number = max(0, options.history - WARM_UP)
    for past in range(number):
        index.add(past, workload.snapshot(past))
    # As in a stream, each snapshot is checked and then takes the place of the oldest.
    while len(pairwise) < options.queries:
        snapshot = workload.snapshot(number)
        found, spent = timed(index.clashes, snapshot)
        if number >= options.history:
            passes.append(spent)
            if len(passes) % PASSES_PER_QUERY == 0:
                checks = {
                    past: timed(reasoner.consistent, workload.snapshot(past), snapshot)
                    for past in range(number - options.history, number)
                }
                if found != {past for past, (consistent, _) in checks.items() if not consistent}:
                    sys.exit(f"snapshot {number}: the answers differ")
                pairwise.append(sum(spent for _, spent in checks.values()))
                print(f"snapshot {number}: both ways find the same {len(found)} clashes")
            upkeep.append(
                timed(index.remove, number - options.history)[1] + timed(index.add, number, snapshot)[1]
            )
        else:
            index.add(number, snapshot)
        number += 1

    ratio = mean(pairwise) / mean(passes)
    print(f"one pass      {mean(passes):9.1f} ms (mean of {len(passes)})")
    print(f"pair by pair  {mean(pairwise):9.1f} ms (mean of {len(pairwise)})")
    print(f"ratio         {ratio:9.0f}    (target {TARGET})")
    print(f"add + remove  {mean(upkeep):9.1f} ms")
    return int(ratio < TARGET)


if __name__ == "__main__":
    sys.exit(main())
