"""Event time is seconds since the epoch inside the pipeline, and ISO 8601 outside it."""

import re
from datetime import UTC, datetime

_UNITS = {"d": 86_400, "h": 3_600, "min": 60, "s": 1}


class Duration(int):
    """Whole seconds, spelled in packs and messages like ``90s``, ``10min``, ``6h`` or ``2d``.

    >>> Duration.parse("1.5 h") + 0, str(Duration(600))
    (5400, '10min')
    """

    @classmethod
    def parse(cls, text: object) -> "Duration":
        match = re.fullmatch(r"\s*(\d{1,9}(?:\.\d+)?)\s*(d|h|min|s)\s*", str(text).lower())
        if not match:
            raise ValueError(f'{text!r} is not a duration; write it like "90s", "10min", "6h" or "2d"')
        return cls(round(float(match[1]) * _UNITS[match[2]]))

    def __str__(self) -> str:
        unit, size = next((unit, size) for unit, size in _UNITS.items() if self % size == 0)
        return f"{self // size}{unit}"


def to_datetime(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def to_seconds(time: datetime) -> int:
    return int(time.timestamp())


def to_iso(seconds: float) -> str:
    """
    >>> to_iso(86_400)
    '1970-01-02T00:00:00Z'
    """
    return to_datetime(seconds).isoformat().replace("+00:00", "Z")
