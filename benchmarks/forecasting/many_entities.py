"""The CPU time of a window with 1,000 and with 10,000 entities, beside that of an earlier release.

    git worktree add ../earlier 81d33f0
    python -m benchmarks.forecasting.many_entities --earlier ../earlier

The pack is Dublin's, and the routes are simulated. A window's time runs from its messages' bytes to its
records as JSON. Each release and size has a process of its own, and they take turns, window by window.
"""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from pathlib import Path

import msgspec
import numpy as np

from streamapp import Domain, LocalPipeline, Prediction

SIZES = (1_000, 10_000)
START = datetime(2025, 7, 14, 6, tzinfo=UTC)
WINDOW = timedelta(minutes=10)
BATCH = 2_000
YOUNG_WINDOWS = 120
"""With a few hundred routes, so that every horizon has its full number of samples before the clock runs."""
YOUNG_ROUTES = 200
SETTLING_WINDOWS = 2


def messages(sizes: list[int], polls: int) -> Iterator[list[tuple[str, bytes]]]:
    """For each window. A route's delay wanders about its own mean, and each poll sees it with noise."""
    random = np.random.default_rng(0)
    means, departures = random.gamma(2, 80, max(sizes)), np.zeros(max(sizes))
    for number, routes in enumerate(sizes):
        start, window = START + number * WINDOW, []
        departures = 0.9 * departures + random.normal(0, 50, len(means))
        for poll in range(polls):
            at = start + WINDOW * (poll + 0.9) / polls
            delays = (means + departures + random.normal(0, 40, len(means)))[:routes].round().tolist()
            rows = [{"time": at, "route": f"R{n}", "trip": "1", "delay_s": d} for n, d in enumerate(delays)]
            window += [("bus", rows[first : first + BATCH]) for first in range(0, routes, BATCH)]
        window.append(("weather", {"time": start, "zone": "centre", "temp_c": 15, "weather_code": 1}))
        window += [(source, {"watermark": start + WINDOW}) for source in ("bus", "weather", "incident")]
        yield [(source, msgspec.json.encode(message)) for source, message in window]


def serve(routes: int, windows: int, polls: int) -> None:
    """For each line of input, does a window and prints its CPU seconds."""
    domain = Domain.load("dublin")
    pipeline, sizes = LocalPipeline(domain), [YOUNG_ROUTES] * YOUNG_WINDOWS
    sizes += [routes] * (SETTLING_WINDOWS + windows)
    for number, window in enumerate(messages(sizes, polls)):
        if timed := number >= len(sizes) - windows:
            input()
        forecasts, began = 0, time.process_time()
        for source, payload in window:
            for record in pipeline.feed(source, payload):
                record.to_json()
                forecasts += isinstance(record, Prediction)
        seconds = time.process_time() - began
        assert forecasts == sizes[number] * len(domain.pack.target.horizons)
        if timed:
            print(seconds, flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--earlier", type=Path, help="a checkout of the release to compare with")
    parser.add_argument("--windows", type=int, default=6, help="how many are timed; 6 hold one refit")
    parser.add_argument("--polls", type=int, default=10, help="readings of each route in a window")
    parser.add_argument("--serve", type=int, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.serve:
        serve(options.serve, options.windows, options.polls)
        return 0

    runs = [("this", Path(__file__).parents[2], size) for size in SIZES]
    runs += [("earlier", options.earlier, SIZES[-1])] if options.earlier else []
    seconds = dict.fromkeys([(name, size) for name, _, size in runs], 0.0)
    with ExitStack() as stack:
        servers = [
            stack.enter_context(
                subprocess.Popen(
                    [sys.executable, "-P", __file__, *sys.argv[1:], f"--serve={size}"],
                    env=os.environ | {"PYTHONPATH": str(tree.resolve())},
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    bufsize=0,
                )
            )
            for _, tree, size in runs
        ]
        for _ in range(options.windows):
            for run, server in zip(seconds, servers, strict=True):
                server.stdin.write(b"\n")
                seconds[run] += float(server.stdout.readline()) / options.windows
    for (name, size), mean in seconds.items():
        print(f"{name} release, {size:,} entities: {mean:.3f} s a window")
    growth = seconds["this", SIZES[1]] / seconds["this", SIZES[0]]
    print(f"Ten times the entities take {growth:.1f} times as long.")
    if options.earlier:
        print(f"Ratio to the earlier release: {seconds['this', SIZES[1]] / seconds['earlier', SIZES[1]]:.2f}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
