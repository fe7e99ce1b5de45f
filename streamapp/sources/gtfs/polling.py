"""Polls GTFS-Realtime URLs, as gently as their servers ask."""

import logging
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from streamapp.domains import Pack
from streamapp.errors import StreamappError
from streamapp.sources.gtfs.feed import BUS, Translator, parse_feed
from streamapp.sources.gtfs.saved import MAX_FEED_BYTES
from streamapp.sources.http import HttpError, Web, shown
from streamapp.sources.messages import Message

MAX_BACKOFF_S = 600
MAX_CLOCK_LEAD_S = 600

log = logging.getLogger(__name__)


@dataclass
class _Feed:
    url: str
    due: float = 0
    failures: int = 0
    validators: dict[str, str] = field(default_factory=dict)
    time: float | None = None
    """The header's, of the last message that was news."""
    seen: float = 0
    """When that was, by the monotonic clock."""
    trips: bool = False


class Poller:
    """A feed that has never answered properly is a mistake, and stops the run. Later failures are retried."""

    def __init__(
        self,
        pack: Pack,
        translator: Translator,
        urls: Sequence[str],
        secrets: Mapping[str, str],
        interval_s: float,
        clock: Callable[[], float] = time.monotonic,
        sleep: Callable[[float], None] = time.sleep,
    ) -> None:
        self._translator, self._lateness = translator, pack.window.lateness
        self._feeds = [_Feed(url) for url in dict.fromkeys(urls)]
        self._secrets, self._interval, self._clock, self._sleep = secrets, interval_s, clock, sleep

    def polls(self, once: bool = False) -> Iterator[list[Message]]:
        """The messages of each poll. `once` ends when every feed has been read."""
        with Web(self._secrets) as web:
            while feeds := [feed for feed in self._feeds if not once or feed.time is None]:
                feed = min(feeds, key=lambda feed: feed.due)
                self._sleep(max(0, feed.due - self._clock()))
                feed.due = self._clock() + self._interval
                try:
                    messages = self._poll(web, feed)
                except StreamappError as error:
                    self._postpone(feed, error)
                else:
                    feed.failures = 0
                    yield messages + self._advance(feed)

    def _poll(self, web: Web, feed: _Feed) -> list[Message]:
        name = shown(feed.url)
        answer = web.get(feed.url, MAX_FEED_BYTES, feed.validators)
        if answer.body is None:
            return []
        parsed = parse_feed(answer.body, name)
        now = parsed.header.timestamp or int(time.time())
        # Its watermark would make every later reading late.
        if now > time.time() + MAX_CLOCK_LEAD_S:
            raise StreamappError(f"{name}: the header's timestamp, {now}, lies in the future")
        feed.validators = answer.validators
        if (messages := self._translator.take(feed.url, name, parsed, now)) is not None:
            feed.time, feed.seen, feed.trips = now, self._clock(), feed.trips or bool(messages)
        return messages or []

    def _advance(self, feed: _Feed) -> list[Message]:
        """Incidents and watermarks, for the sources that these feeds supply."""
        translator, messages = self._translator, []
        if translator.has_alerts and feed.time is not None:
            # A feed of alerts may keep its timestamp for hours, while what it says still holds.
            now = feed.time + int(self._clock() - feed.seen)
            messages += translator.incidents(now)
            for source in translator.alert_sources:
                messages += translator.watermarks(source, now - self._lateness)
        if times := [one.time for one in self._feeds if one.trips and one.time is not None]:
            messages += translator.watermarks(BUS, min(times) - self._lateness)
        return messages

    def _postpone(self, feed: _Feed, error: StreamappError) -> None:
        asked = error.retry_after_s if isinstance(error, HttpError) else None
        busy = asked is not None or (isinstance(error, HttpError) and error.status == 429)
        if feed.time is None and not busy:
            raise error
        feed.failures += 1
        backoff = min(self._interval * 2 ** min(feed.failures, 20), MAX_BACKOFF_S)
        wait = max(self._interval, backoff if asked is None else asked)
        log.warning(f"{error}; trying again in {wait:.0f} s")
        # A quota belongs to the key, so the other feeds wait too.
        for other in self._feeds if busy else [feed]:
            other.due = max(other.due, self._clock() + wait)
