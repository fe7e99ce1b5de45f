"""Feeds an Ingest by hand."""

import json

from streamapp.domains import load_pack
from streamapp.records import DeadLetter, Origin, Snapshot
from streamapp.state import decode_state, encode_state
from streamapp.times import to_iso
from streamapp.windowing import Ingest

T0 = 1_752_480_000  # 2025-07-14T08:00Z
WINDOW = 600
SOURCES = ("bus", "weather", "incident")


def bus(seconds, delay=100, route="46A", **more):
    return {"time": to_iso(T0 + seconds), "route": route, "delay_s": delay, **more}


def weather(seconds, code=3):
    return {"time": to_iso(T0 + seconds), "zone": "centre", "weather_code": code}


class Feeder:
    def __init__(self, overrides=None, **options):
        self.pack = load_pack("dublin", overrides)
        self.ingest = Ingest(self.pack, **options)
        self.records = []
        self.offset = 0

    def send(self, source, message, **options):
        payload = message if isinstance(message, bytes | None) else json.dumps(message).encode()
        self.records += self.ingest.feed(
            source, payload, Origin(f"dublin.{source}", 0, self.offset), **options
        )
        self.offset += 1

    def watermark(self, seconds, sources=SOURCES, **more):
        for source in sources:
            self.send(source, {"watermark": to_iso(T0 + seconds), **more})

    def restart(self):
        saved, self.ingest = encode_state(self.ingest.state()), Ingest(self.pack)
        self.ingest.restore(decode_state(saved))

    def tick(self, now, caught_up=SOURCES):
        self.records += self.ingest.tick(now, caught_up)

    @property
    def snapshots(self):
        return [record for record in self.records if isinstance(record, Snapshot)]

    @property
    def dead(self):
        return [record for record in self.records if isinstance(record, DeadLetter)]

    def delays(self, route="46A"):
        """The route's mean delay by window number."""
        return {
            (snapshot.window_start.timestamp() - T0) // WINDOW: snapshot.observations["bus"][route]["delay"]
            for snapshot in self.snapshots
            if route in snapshot.observations["bus"]
        }
