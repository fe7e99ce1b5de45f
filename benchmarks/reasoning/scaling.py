"""Times a snapshot at scale 1 and scale 10, in turns, each in its own process.

python -m benchmarks.reasoning.scaling
"""

import argparse
import gc
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from statistics import mean

from benchmarks.reasoning.workload import Workload, timed

TARGET = 13


@cache
def prepared(scale):
    workload = Workload(scale)
    reasoner = workload.reasoner()
    gc.collect()  # Or a snapshot would be charged for clearing up after the parser.
    return workload, reasoner


def measure(scale, numbers):
    workload, reasoner = prepared(scale)
    return [timed(reasoner.materialise, workload.snapshot(number))[1] for number in numbers]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--snapshots", type=int, default=100)
    options = parser.parse_args()

    times = {1: [], 10: []}
    with ProcessPoolExecutor(1) as small, ProcessPoolExecutor(1) as large:
        for first in range(0, options.snapshots, 10):
            for scale, process in ((1, small), (10, large)):
                times[scale] += process.submit(measure, scale, range(first, first + 10)).result()
    for scale, spent in times.items():
        print(f"scale {scale:2}  {mean(spent):7.1f} ms a snapshot (mean of {len(spent)})")
    growth = mean(times[10]) / mean(times[1])
    print(f"growth    {growth:7.1f}    (target at most {TARGET})")
    return int(growth > TARGET)


if __name__ == "__main__":
    sys.exit(main())
