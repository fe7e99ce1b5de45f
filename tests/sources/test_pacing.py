from types import SimpleNamespace

from streamapp.domains import load_pack
from streamapp.records import Origin
from streamapp.sources import pacing
from streamapp.sources.simulator import Simulator
from streamapp.windowing import Ingest


def test_a_slow_replay_keeps_time_and_no_window_closes_early(monkeypatch):
    pack, messages = load_pack("dublin"), list(Simulator(routes=4).messages(3))
    ingest, records, now = Ingest(pack), [], 2e9

    def sleep(seconds):
        nonlocal now
        records.extend(ingest.tick(now, pack.sources))
        now += seconds
        records.extend(ingest.tick(now, pack.sources))

    monkeypatch.setattr(pacing, "time", SimpleNamespace(monotonic=lambda: now, sleep=sleep))
    for message in pacing.paced(pack, messages, speed=0.5):
        records += ingest.feed(message.source, message.payload, Origin(message.source, 0, 0))

    assert now == 2e9 + 2 * 1800
    assert [record.topic for record in records] == ["snapshots"] * 3
    assert sum(record.readings for record in records) == sum(message.readings for message in messages)
