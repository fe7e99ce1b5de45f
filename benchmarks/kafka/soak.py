"""Kills a worker at random over a Beijing replay, and compares its output with `backtest`'s.

    python -m benchmarks.kafka.soak --data DATA/beijing

The worker has default settings. After each kill -9 another is started at once, as a supervisor would.
"""

import argparse
import json
import random
import statistics
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from benchmarks.kafka.tail import Tail
from tests.kafka.broker import LocalKafka
from tests.kafka.deployment import EXACTLY_ONCE, Deployment, streamapp

RECOVERY_KILLS = 0.2


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--until", default="2013-06-01T00:00+08:00")
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    data = ["--domain", "beijing", "--data", options.data, "--until", options.until]

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        streamapp("backtest", *data, "--out", folder, timeout=None).check_returncode()
        expected = {name: (folder / f"{name}.jsonl").read_bytes().splitlines() for name in EXACTLY_ONCE}
        with (
            LocalKafka(folder / "kafka") as kafka,
            Deployment(kafka.address, "beijing", folder) as deployment,
        ):
            streamapp("replay", *data, *deployment.flags).check_returncode()
            delays = soak(deployment, len(expected["snapshots"]), options.kills, random.Random(options.seed))
            outcome = sum(
                (compare(deployment, name, expected[name]) for name in EXACTLY_ONCE), Counter[str]()
            )

    faults = {fault: outcome[fault] for fault in ("lost", "repeated", "differing")}
    resumed = {"median": round(statistics.median(delays), 1), "max": round(max(delays), 1)}
    print(json.dumps({"kills": options.kills, "records": outcome["records"], **faults, "resumed_s": resumed}))
    sys.exit(any(faults.values()))


def soak(deployment: Deployment, windows: int, kills: int, rng: random.Random) -> list[float]:
    """Returns the seconds from each kill to the next new snapshot, unless another kill came first."""
    tail, delays = Tail(deployment, "snapshots"), []
    worker, killed_at = deployment.start_worker(session=None), None

    def wait_for_output() -> None:
        if killed_at:
            next(record for record in tail if record.timestamp()[1] / 1000 > killed_at)
            delays.append(time.time() - killed_at)

    for number, target in enumerate(sorted(rng.sample(range(1, windows * 9 // 10), kills)), start=1):
        in_recovery, wait_s = rng.random() < RECOVERY_KILLS, rng.uniform(0, 0.5)
        if in_recovery:
            worker.wait_for_log("Assigned partitions: 0")
        else:
            wait_for_output()
            tail.wait_for(target)
        time.sleep(wait_s)
        assert tail.count < windows, "the data ran out before the kills did; give a later --until"
        worker.kill()
        killed_at = time.time()
        worker = deployment.start_worker(session=None)
        when = "in recovery" if in_recovery else "at work"
        print(f"kill {number}, {when}, at window {tail.count} of {windows}", file=sys.stderr)
    wait_for_output()
    tail.wait_for(windows)
    worker.stop()
    return delays


def compare(deployment: Deployment, name: str, expected: list[bytes]) -> Counter[str]:
    wanted = dict(map(_identified, expected))
    found = list(map(_identified, deployment.read(name)))
    ids = {identity for identity, _ in found}
    return Counter(
        records=len(expected),
        lost=len(wanted.keys() - ids),
        repeated=len(found) - len(ids),
        differing=sum(wanted.get(identity) != content for identity, content in found),
    )


def _identified(value: bytes) -> tuple[object, object]:
    record = json.loads(value)
    if "origin" not in record:
        return record["id"], value
    # A dead letter's id depends on its topic's name, which a backtest does not know.
    return (record["source"], record["origin"]["offset"], record["index"]), (
        record["reason"],
        record["payload"],
    )


if __name__ == "__main__":
    main()
