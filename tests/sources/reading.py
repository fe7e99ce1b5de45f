"""A small pack, and what its files turn into."""

import json

from streamapp.domains import load_pack
from streamapp.sources.files import read_messages

PACK = """
format = 1
name = "plant"
ontology = ["ontology.ttl"]
namespace = "https://plant.example/#"
window.size = "1h"
target = { kind = "machine", measure = "speed", levels = ["Slow", "Fast"], horizons = ["1h"] }

[sources.sensors]
key = "machine"
class = "Machine"
fields.speed = { unit = "km/h" }
fields.temp_c = { unit = "°C" }
fields.state = { type = "text", values = ["on", "off"] }
measures.speed = { property = "speed" }
files = { pattern = "*.*", time = "time", columns = { machine = "machine", speed = "speed" } }

[sources.quiet]
key = "room"
class = "Room"
"""


class Plant:
    def __init__(self, folder):
        self.folder = folder
        (folder / "pack.toml").write_text(PACK, encoding="utf-8")

    def pack(self, limits=None, source=None, **files):
        sensors = {**(source or {}), "files": files}
        return load_pack(self.folder, {"sources": {"sensors": sensors}, "limits": limits or {}})

    def write(self, content, name="rows.csv"):
        path = self.folder / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def read(self, content, name="rows.csv", **files):
        return readings(read_messages(self.pack(**files), self.write(content, name)))

    def times(self, *texts, **files):
        rows = "".join(f'"{text}",a,1\n' for text in texts)
        return [row.get("time") for row in self.read("time,machine,speed\n" + rows, **files)]

    def speeds(self, *texts, separator=",", **files):
        lines = ["time,machine,speed".replace(",", separator)]
        lines += [separator.join(["2025-01-01T00:00Z", "a", f'"{text}"']) for text in texts]
        return [row.get("speed", "refused") for row in self.read("\n".join(lines), **files)]


def readings(messages, source=None):
    chosen = (message for message in messages if message.readings and source in (None, message.source))
    return [reading for message in chosen for reading in json.loads(message.payload)]
