"""What every source yields: the very bytes that go to an input topic."""

from datetime import datetime
from typing import NamedTuple

import msgspec

from streamapp.times import to_iso

MAX_LEAD_S = 86_400
"""A reading that is further ahead of the wall clock is taken for a mistake."""


class Message(NamedTuple):
    source: str
    stream: str
    payload: bytes
    time: float
    """Event time, by which a replay is paced."""
    readings: int
    progress: float
    """The share of the whole that has been read, or 0 if there is no end."""


def watermark(source: str, stream: str, time: float, progress: float = 0) -> Message:
    payload = msgspec.json.encode({"watermark": to_iso(time), "stream": stream})
    return Message(source, stream, payload, time, 0, progress)


def first_time(message: Message) -> float | None:
    """That of a batch's first reading. None for a watermark, or for rows that could not be read."""
    time = msgspec.json.decode(message.payload)[0].get("time") if message.readings else None
    return datetime.fromisoformat(time).timestamp() if time else None
