"""Follows the resident size of a process whose history of snapshots is full of one-off individuals.

python -m benchmarks.reasoning.memory      (Linux only)
"""

import argparse
import re
import sys
from pathlib import Path

from benchmarks.reasoning.workload import Workload

TARGET_MB = 500
FLAT = 1.02


def megabytes(field):
    return int(re.search(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())[1]) * 1024 / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--history", type=int, default=1500)
    parser.add_argument("--snapshots", type=int, default=4500)
    options = parser.parse_args()

    workload = Workload(fresh=True)
    reasoner = workload.reasoner()
    index = reasoner.union_index()
    once_full = []
    for number in range(options.snapshots):
        snapshot = workload.snapshot(number)
        reasoner.materialise(snapshot)
        index.clashes(snapshot)
        if number >= options.history:
            index.remove(number - options.history)
            once_full.append(megabytes("VmRSS"))
        index.add(number, snapshot)
        if (number + 1) % 500 == 0:
            print(f"{number + 1:6} snapshots  {megabytes('VmRSS'):4.0f} MB", flush=True)

    half = len(once_full) // 2
    growth = max(once_full[half:]) / max(once_full[:half])
    print(f"peak {megabytes('VmHWM'):.0f} MB (target under {TARGET_MB})")
    print(f"once full, the second half of the run reaches {growth:.3f} times the first")
    return int(megabytes("VmHWM") >= TARGET_MB or growth > FLAT)


if __name__ == "__main__":
    sys.exit(main())
