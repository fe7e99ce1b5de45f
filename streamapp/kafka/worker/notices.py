"""Tells the log of refused readings and odd clocks: at once, and then at most once a minute for each kind."""

import logging
import time
from collections import Counter
from collections.abc import Iterable

from streamapp.records import DeadLetter, Record, Status

_EVERY_S = 60

log = logging.getLogger(__name__)


class Notices:
    def __init__(self) -> None:
        self._counts: Counter[tuple[str, str]] = Counter()
        self._latest: dict[tuple[str, str], DeadLetter] = {}
        self._named: dict[tuple[str, str], list[str]] = {}
        self._told_at: dict[tuple[str, ...], float] = {}

    def count(self, committed: Iterable[Record]) -> None:
        for record in committed:
            if isinstance(record, DeadLetter):
                self._counts[record.source, record.cause] += 1
                self._latest[record.source, record.cause] = record

    def tell(self, statuses: Iterable[Status]) -> None:
        """Producers' text is quoted, so that it cannot pass for a line of ours."""
        for source, cause in [kind for kind in self._counts if self._due("refused", *kind)]:
            count, letter = self._counts.pop((source, cause)), self._latest.pop((source, cause))
            log.warning(
                "%s refused from %s as %s. The last, of stream %s: %r",
                *(f"{count:,}", source, cause, letter.stream, letter.reason),
            )
        odd = {(one.stream, source): keys for one in statuses for source, keys in one.odd_clocks.items()}
        self._named = {place: keys for place, keys in self._named.items() if place in odd}
        for (stream, source), keys in odd.items():
            if set(keys) - set(self._named.get((stream, source), ())) and self._due("odd", stream, source):
                self._named[stream, source] = keys
                names = ", ".join(map(repr, keys))
                log.warning(
                    "Stream %s: in %s, these clocks disagree with the rest: %s", stream, source, names
                )

    def _due(self, *kind: str) -> bool:
        now = time.monotonic()
        self._told_at = {told: at for told, at in self._told_at.items() if now - at < _EVERY_S}
        return self._told_at.setdefault(kind, now) == now
