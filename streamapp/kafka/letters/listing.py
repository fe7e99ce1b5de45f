"""Reads the dead letters that have not been sent again, and writes them as a file that can be edited."""

import base64
import json
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any

import msgspec
from confluent_kafka import KafkaException, Message
from confluent_kafka.admin import AdminClient

from streamapp.errors import StreamappError
from streamapp.kafka.client.reading import PartitionLog
from streamapp.kafka.client.settings import KafkaSettings
from streamapp.kafka.client.topics import RESENT, partition_counts
from streamapp.records import DeadLetter


class Mailbox:
    def __init__(self, settings: KafkaSettings, admin: AdminClient) -> None:
        self._settings, self._admin = settings, admin
        if not partition_counts(admin, [topic := settings.topic(DeadLetter.topic)]):
            raise StreamappError(f"there is no topic {topic}; has a worker run under this --prefix?")

    def resent(self) -> set[str]:
        return {(record.key() or b"").decode() for record in self.records(RESENT)}

    def unsent(self, since: datetime | None = None) -> Iterator[DeadLetter]:
        """Each once, though a worker that has read its input again publishes them again."""
        seen = self.resent()
        for record in self.records(DeadLetter.topic, since):
            with suppress(msgspec.DecodeError):
                letter = msgspec.json.decode(record.value() or b"", type=DeadLetter)
                if letter.id not in seen:
                    seen.add(letter.id)
                    yield letter

    def records(self, name: str, since: datetime | None = None, last: int | None = None) -> Iterator[Message]:
        topic = self._settings.topic(name)
        for number in range(partition_counts(self._admin, [topic]).get(topic, 0)):
            log = PartitionLog(self._settings, self._admin, topic, number)
            start, end = log.offset_at(since) if since else log.start(), log.end()
            yield from log.read(max(start, end - last) if last else start, end)

    def line(self, letter: DeadLetter) -> bytes:
        """The refused bytes stand under `reading` if they are JSON, else under `text` or `base64`."""
        payload, fields = self._whole(letter), dict[str, Any]()
        fields |= {name: getattr(letter, name) for name in ("id", "stream", "source", "cause", "reason")}
        try:
            msgspec.json.decode(payload)
            fields["reading"] = msgspec.Raw(msgspec.json.format(payload, indent=0))
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            try:
                fields["text"] = payload.decode()
            except UnicodeDecodeError:
                fields["base64"] = base64.b64encode(payload).decode()
        return msgspec.json.format(msgspec.json.encode(fields), indent=0) + b"\n"

    def _whole(self, letter: DeadLetter) -> bytes:
        """A long payload was cut short. Its input topic may still have all of it."""
        origin = letter.origin
        if letter.truncated and origin.partition >= 0:
            with suppress(KafkaException, ValueError, LookupError, RecursionError):
                log = PartitionLog(self._settings, self._admin, origin.topic, origin.partition)
                for record in log.read(origin.offset, min(origin.offset + 1, log.end())):
                    message = record.value() or b""
                    return (
                        message
                        if letter.index is None
                        else json.dumps(json.loads(message)[letter.index]).encode()
                    )
        return letter.payload


def summary(letters: Iterable[DeadLetter]) -> list[str]:
    counts, latest = Counter[str](), {}
    for letter in letters:
        counts[kind := f"{letter.cause} from {letter.source}, stream {letter.stream}"] += 1
        latest[kind] = letter.reason
    return [
        f"{count:>9,}  {kind}. The last: {printable(latest[kind])}" for kind, count in counts.most_common()
    ]


def printable(text: str) -> str:
    r"""A producer's text cannot steer the terminal.

    >>> print(printable("red\x1b[31m é"))
    red\x1b[31m é
    """
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in text)
