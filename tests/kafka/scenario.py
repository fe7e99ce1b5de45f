"""A small simulated network, and what an undisturbed run makes of it."""

import itertools
import json
from collections import defaultdict

from streamapp.domains.domain import Domain
from streamapp.sources.messages import Message
from streamapp.sources.simulator import Simulator
from tests.offline import run_messages

ROUTES = 8
WINDOWS = 48
FAULTS = (
    {"time": "noon", "__faust": {"ns": "a.Model"}},
    {"time": "2099-01-01T00:00Z"},
    {"time": "1970-01-01T00:00Z"},
    {"delay_s": -1_694_765_000},
    {"route": "x" * 600_000},
)

# No source is passed as idle just because a test is slow.
SETTINGS = """
[window]
idle_after = "1h"
quiet_after = "1h"

[target]
horizons = ["10min", "30min"]
"""
PLUG_IN = """
[learning]
model = "river.naive_bayes.GaussianNB"
refit = 7
"""


def write_pack(folder, settings=SETTINGS):
    Simulator(routes=ROUTES).write_pack(folder)
    with (folder / "pack.toml").open("a") as pack:
        pack.write(settings)
    return folder


def undisturbed(domain, messages):
    """Each output topic's values, from the same classes run without Kafka."""
    outputs = defaultdict(list)
    for record in run_messages(Domain.load(domain), messages):
        outputs[record.topic].append(record.to_json())
    return outputs


class Scenario:
    def __init__(self, folder, streams=("dublin",), settings=SETTINGS):
        self.domain = write_pack(folder, settings)
        self.streams = streams
        self._windows = [[] for _ in range(WINDOWS)]
        for seed, stream in enumerate(streams):
            for message in Simulator(seed, routes=ROUTES, stream=stream).messages(WINDOWS):
                self._windows[round(message.progress * WINDOWS) - 1].append(message)
            for number, fault in zip(range(2, WINDOWS, 5), itertools.cycle(FAULTS)):
                reading = {"stream": stream, "time": "2025-03-04T00:00Z", "route": "S1", "delay_s": number}
                bad = Message("bus", stream, json.dumps(reading | fault).encode(), 0, 1, 0)
                self._windows[number].insert(0, bad)
        self.expected = undisturbed(self.domain, self.messages())
        assert self.expected["drift"]
        assert len(self.expected["snapshots"]) == WINDOWS * len(streams)
        assert len(self.expected["dead-letter"]) == 10 * len(streams)

    def messages(self, start=0, stop=WINDOWS):
        return [message for window in self._windows[start:stop] for message in window]

    def play(self, deployment, start, stop):
        """Sends some windows, and waits for their snapshots."""
        deployment.send(self.messages(start, stop))
        deployment.wait_for("snapshots", stop * len(self.streams))
