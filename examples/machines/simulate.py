"""Writes simulated sensor readings of eight machines as CSV. No real machine is behind them.

Load follows the shifts. Every few days the cooling fails: four machines heat up at once, and then shake.
"""

import argparse
import csv
import math
import random
import sys
from collections.abc import Iterator
from datetime import datetime, timedelta

MACHINES = [f"press-{number}" for number in range(1, 9)]
START = datetime.fromisoformat("2025-01-06")
STEPS_PER_DAY = 144


def rows(days: int) -> Iterator[list[object]]:
    rng = random.Random(0)
    wear = {machine: rng.uniform(0.8, 1.2) for machine in MACHINES}
    heat = dict.fromkeys(MACHINES, 55.0)
    for step in range(days * STEPS_PER_DAY):
        time = START + timedelta(minutes=10 * step)
        shift = 55 - 30 * math.cos(2 * math.pi * (step % STEPS_PER_DAY - 12) / STEPS_PER_DAY)
        cooling_off = (step // STEPS_PER_DAY) % 3 == 1 and 3 <= time.hour < 6
        for index, machine in enumerate(MACHINES):
            load = min(100, max(0, rng.gauss(shift, 3)))
            heat[machine] += 0.5 * (40 + 0.3 * load + 60 * (cooling_off and index < 4) - heat[machine])
            shaking = wear[machine] * (1 + 0.035 * load) + 0.2 * max(0, heat[machine] - 65)
            values = (rng.gauss(shaking, 0.12), rng.gauss(heat[machine], 0.5), load)
            yield [time, machine, *(round(value, 2) for value in values)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=8)
    writer = csv.writer(sys.stdout)
    writer.writerow(["Time", "Machine", "Vibration", "Temperature", "Load"])
    writer.writerows(rows(parser.parse_args().days))
