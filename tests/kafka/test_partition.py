"""A partition's bookkeeping, without a broker."""

import json
import random
from collections import defaultdict
from types import SimpleNamespace

import pytest

from streamapp.domains.domain import Domain
from streamapp.kafka.worker.inbox import Fetched, Inbox
from streamapp.kafka.worker.partition import MAX_LEAD, Partition
from streamapp.sources.messages import Message, watermark
from streamapp.sources.simulator import START
from streamapp.times import to_iso


class Rig:
    """Stands where the consumer and the agents do. Offsets go up in twos, as if between markers."""

    def __init__(self, domain, messages):
        self.partition = Partition(Domain.load(domain), 0, 1)
        self.partition.inboxes = {
            source: Inbox(source, 0) for source in ("bus", "weather", "incident", "planned")
        }
        self.logs = {
            source: [m.payload for m in messages if m.source == source] for source in self.partition.inboxes
        }
        self.outputs = defaultdict(list)

    def fetch(self, source, count):
        want, log = self.partition.inboxes[source].want(), self.logs[source]
        first = want.offset // 2
        values = log[first : first + count * want.has_room]
        records = [
            SimpleNamespace(offset=2 * n, value=value, timestamp=-1) for n, value in enumerate(values, first)
        ]
        return {source: Fetched(want.offset, want.offset + 2 * len(records), records, 2 * len(log), True)}

    def work(self):
        self.partition.window()
        while self.partition.closed:
            self.partition.learn(self.partition.closed.popleft())
        commit = self.partition.cut()
        for record in commit.records:
            self.outputs[record.topic].append(record.to_json())
        return commit

    def run(self, turns):
        for _ in range(turns):
            for source in self.logs:
                self.partition.receive(self.fetch(source, 500))
            commit = self.work()
        return commit

    @property
    def done(self):
        return all(
            inbox.offset == 2 * len(self.logs[source]) for source, inbox in self.partition.inboxes.items()
        )


def weather(stream, windows):
    times = [START.timestamp() + 600 * number for number in range(windows)]
    rows = [{"time": to_iso(time), "stream": stream, "zone": "north", "temp_c": 8} for time in times]
    return [Message("weather", stream, json.dumps(row).encode(), 0, 1, 0) for row in rows]


@pytest.mark.parametrize("seed", range(2))
def test_fetches_that_are_dropped_repeated_or_interleaved_change_nothing(scenario, seed):
    rng, rig, earlier = random.Random(seed), Rig(scenario.domain, scenario.messages()), []
    while not rig.done:
        earlier.append(rig.fetch(rng.choice(list(rig.logs)), rng.randint(0, 30)))
        rig.partition.receive(rng.choice(earlier[-3:]))
        rig.work()
    for name in ("snapshots", "predictions", "drift"):
        assert rig.outputs[name] == scenario.expected[name]
    assert len(rig.outputs["dead-letter"]) == len(scenario.expected["dead-letter"])


def test_a_source_a_month_ahead_is_neither_windowed_nor_fetched(scenario):
    rig = Rig(scenario.domain, weather("dublin", 30 * 144))
    commit = rig.run(turns=20)
    assert MAX_LEAD <= rig.partition.ingest.lead("weather") < 40
    assert len(rig.partition.inboxes["weather"]) < 1500
    assert commit.offsets["weather"] < 2 * 40
    assert not rig.partition.busy


def test_streams_that_wait_for_each_others_sources_do_not_deadlock(scenario):
    def buses(stream):
        return [
            message._replace(
                source="bus",
                payload=message.payload.replace(b'"zone"', b'"route"').replace(b"temp_c", b"delay_s"),
            )
            for message in weather(stream, 40)
        ]

    ends = [
        watermark(source, stream, START.timestamp() + 86_400)
        for stream in "ab"
        for source in ("incident", "planned")
    ]
    rig = Rig(scenario.domain, [*ends, *weather("a", 40), *weather("b", 40), *buses("b"), *buses("a")])
    rig.run(turns=60)
    assert rig.done
    assert len(rig.outputs["snapshots"]) > 70


def test_an_inbox_is_not_caught_up_in_an_outage_or_behind_an_open_transaction():
    inbox = Inbox("bus", 5)
    assert not inbox.caught_up
    for log_end, in_contact, caught_up in [(5, True, True), (5, False, False), (9, True, False)]:
        inbox.receive(Fetched(5, 5, [], log_end, in_contact))
        assert inbox.caught_up == caught_up
