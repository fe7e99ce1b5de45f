"""Messages that carry assertions as Turtle or JSON-LD."""

from typing import Any, NamedTuple
from urllib.parse import unquote

import msgspec

from streamapp.domains import Pack
from streamapp.errors import StreamappError
from streamapp.facts import Fact, Value, sort_key
from streamapp.reasoning import parse_assertions
from streamapp.windowing.decoding import decode_as
from streamapp.windowing.readings import Reading, ReadingType, RefusalError, StreamName, Time


class RdfMessage(msgspec.Struct):
    """Assertions that hold at a time, in exactly one of the two syntaxes."""

    time: Time
    stream: StreamName | None = None
    turtle: str | None = None
    jsonld: dict[str, Any] | list[Any] | None = None


class Assertions(NamedTuple):
    time: str
    stream: str | None
    readings: list[Reading]
    facts: list[Fact]


class RdfDecoder:
    """Values of the source's fields become readings, to be checked and aggregated like any others."""

    def __init__(self, pack: Pack, reading_type: ReadingType) -> None:
        self._key = reading_type.source.key
        self._prefix = pack.prefix(self._key)
        self._fields = {pack.iri(name): name for name in reading_type.source.fields}
        self._declared = reading_type.source.fields
        self._envelope = msgspec.json.Decoder(RdfMessage)
        self._reading = msgspec.json.Decoder(reading_type.struct)

    def decode(self, element: bytes) -> Assertions:
        message: RdfMessage = decode_as(self._envelope, element)
        rows: dict[str, dict[str, object]] = {}
        facts = []
        for fact in sorted(_parse(message), key=sort_key):
            if not (isinstance(fact, Value) and fact.property in self._fields):
                facts.append(fact)
                continue
            if not fact.subject.startswith(self._prefix):
                raise RefusalError(
                    "invalid",
                    f"<{fact.subject}> does not begin with {self._prefix}; set prefixes.{self._key}",
                )
            row = rows.setdefault(unquote(fact.subject.removeprefix(self._prefix)), {})
            if row.setdefault(self._fields[fact.property], fact.value) != fact.value:
                raise RefusalError(
                    "invalid", f"<{fact.subject}> has two values of <{fact.property}> at one time"
                )
        envelope = {"time": message.time, "stream": message.stream}
        readings = [
            decode_as(self._reading, msgspec.json.encode({**envelope, self._key: key, **row}), self._declared)
            for key, row in rows.items()
        ]
        return Assertions(message.time, message.stream, readings, facts)


def _parse(message: RdfMessage) -> list[Fact]:
    if (message.turtle is None) == (message.jsonld is None):
        raise RefusalError("invalid", "give the assertions in exactly one of the fields turtle and jsonld")
    try:
        if message.turtle is not None:
            return parse_assertions(message.turtle.encode(), "turtle")
        return parse_assertions(msgspec.json.encode(message.jsonld), "json-ld")
    except StreamappError as error:
        raise RefusalError("malformed", str(error)) from None
