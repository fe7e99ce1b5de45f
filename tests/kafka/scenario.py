"""A small simulated network, and what an undisturbed run makes of it."""

import itertools
import json
from collections import defaultdict

from streamapp.domains.domain import Domain
from streamapp.sources.messages import Message
from streamapp.sources.simulator import START, Simulator
from streamapp.times import to_iso
from tests.offline import run_messages

ROUTES = 8
WINDOWS = 48
WORKS = ((3, 12, 22, False), (14, 27, 44, False), (33, 38, 44, True))
"""Facts known ahead: the windows in which each is announced, begins and ends, and if it is a withdrawal."""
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


def window_start(number):
    return to_iso(START.timestamp() + 600 * number)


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
            for number, start, end, withdrawn in WORKS:
                period = {"valid_from": window_start(start), "valid_until": window_start(end)}
                works = {"stream": stream, "works": "bridge", "route": "S2", "withdrawn": withdrawn, **period}
                payload = json.dumps(works | {"time": window_start(number)}).encode()
                self._windows[number].insert(0, Message("planned", stream, payload, 0, 1, 0))
        self.expected = undisturbed(self.domain, self.messages())
        assert self.expected["drift"]
        assert any(json.loads(text)["situation"] for text in self.expected["predictions"])
        assert len(self.expected["snapshots"]) == WINDOWS * len(streams)
        assert len(self.expected["dead-letter"]) == 10 * len(streams)

    def messages(self, start=0, stop=WINDOWS):
        return [message for window in self._windows[start:stop] for message in window]

    def play(self, deployment, start, stop):
        """Sends some windows, and waits for their snapshots."""
        deployment.send(self.messages(start, stop))
        deployment.wait_for("snapshots", stop * len(self.streams))
