"""A small simulated network, and what an undisturbed run makes of it."""

from collections import defaultdict

from streamapp.domain import Domain
from streamapp.evaluation.backtest import run_messages
from streamapp.sources.messages import Message
from streamapp.sources.simulator import Simulator

ROUTES = 8
WINDOWS = 48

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
            for number in range(2, WINDOWS, 5):
                bad = b'{"stream": "%s", "time": "window %d", "route": "S1"}' % (stream.encode(), number)
                self._windows[number].insert(0, Message("bus", stream, bad, 0, 1, 0))
        self.expected = undisturbed(self.domain, self.messages())
        assert all(self.expected[name] for name in ("drift", "predictions", "dead-letter"))

    def messages(self, start=0, stop=WINDOWS):
        return [message for window in self._windows[start:stop] for message in window]

    def play(self, deployment, start, stop):
        """Sends some windows, and waits for their snapshots."""
        deployment.send(self.messages(start, stop))
        deployment.wait_for("snapshots", stop * len(self.streams))
