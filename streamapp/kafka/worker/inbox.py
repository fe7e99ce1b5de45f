"""Messages of one input partition that have been fetched and not yet windowed."""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple, Protocol

_LOW_WATER_MESSAGES = 1000
_LOW_WATER_BYTES = 4 * 2**20


class InputRecord(Protocol):
    offset: int
    value: bytes | None
    timestamp: int


class Want(NamedTuple):
    offset: int
    has_room: bool


class Fetched(NamedTuple):
    """The records from start up to end. Offsets between them may be unused."""

    start: int
    end: int
    records: Sequence[InputRecord]
    log_end: int | None
    in_contact: bool


class Inbox:
    """Takes only the fetch that follows on from the last, so none is skipped or taken twice."""

    def __init__(self, topic: str, offset: int) -> None:
        self.topic = topic
        self.in_contact = False
        self._records: deque[InputRecord] = deque()
        self._bytes = 0
        self._fetched_to = offset
        self._log_end: int | None = None

    def __len__(self) -> int:
        return len(self._records)

    def want(self) -> Want:
        return Want(self._fetched_to, len(self) < _LOW_WATER_MESSAGES and self._bytes < _LOW_WATER_BYTES)

    def receive(self, fetched: Fetched) -> None:
        self.in_contact = fetched.in_contact
        if fetched.log_end is not None:
            self._log_end = fetched.log_end
        if fetched.start == self._fetched_to:
            self._records.extend(fetched.records)
            self._bytes += sum(len(record.value or b"") for record in fetched.records)
            self._fetched_to = fetched.end

    def take(self) -> InputRecord:
        record = self._records.popleft()
        self._bytes -= len(record.value or b"")
        return record

    @property
    def offset(self) -> int:
        """Of the next message to window."""
        return self._records[0].offset if self._records else self._fetched_to

    @property
    def lag(self) -> int:
        return max(0, (self._log_end or 0) - self.offset)

    @property
    def caught_up(self) -> bool:
        """Known to be read to its end. Not so during an outage, or behind a producer's open transaction."""
        return self.in_contact and not self.lag
