"""Three-week runs of the whole pipeline, each from nothing, at twelve points of Beijing's data.

python -m benchmarks.forecasting.cold_starts DATA/beijing
"""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.forecasting.outcomes import Outcomes, snapshots_of
from streamapp import Domain
from streamapp.pipeline import Pipeline

STARTS, WINDOWS = 12, 21 * 24


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    domain = Domain.load("beijing")
    snapshots = snapshots_of(domain, parser.parse_args().data)
    firsts = np.linspace(0, len(snapshots) - WINDOWS, STARTS).astype(int)
    runs = [
        Outcomes(Pipeline(domain, "beijing"), domain, snapshots[first : first + WINDOWS]) for first in firsts
    ]
    print("horizon  macro-F1  persistence  starts ahead  interval holds  expected outside")
    for horizon in domain.pack.target.horizons:
        ours, theirs = np.array([run.macro_f1(horizon) for run in runs]).T
        warm = [pair for run in runs for pair in run.pairs(horizon) if not pair[0].warming_up]
        holds = np.mean([p.interval[0] <= seen.value <= p.interval[1] for p, seen in warm])
        outside = np.mean([not p.interval[0] <= p.expected <= p.interval[1] for p, _ in warm])
        ahead = (ours >= theirs).sum()
        print(
            f"{horizon!s:>7} {ours.mean():9.3f} {theirs.mean():12.3f} {ahead:13}",
            f"{holds:15.3f} {outside:17.4f}",
        )


if __name__ == "__main__":
    main()
