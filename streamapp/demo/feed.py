"""The demo's feed, which never gets further ahead of the worker than the in-memory broker can hold."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping

from streamapp.domains import Pack
from streamapp.kafka.client.producing import InputProducer
from streamapp.kafka.client.settings import KafkaSettings
from streamapp.kafka.worker.process import FaustWorker
from streamapp.sources.messages import Message

_MAX_AHEAD_BYTES = 1_000_000
_MAX_AHEAD_MESSAGES = 100
_SHORT_WINDOWS = 60
_SHORT_READINGS = 400_000
# Without a script, the first windows go at once, so that the page opens on something.
_HEAD_START_WINDOWS = 60
_WINDOW_EVERY_S = 1.25


class Feed:
    def __init__(
        self, pack: Pack, settings: KafkaSettings, worker: FaustWorker, pause: Callable[[float], None]
    ) -> None:
        """`pause` is called to pass the time."""
        self._pack, self._settings, self._worker, self._pause = pack, settings, worker, pause
        self._ahead: deque[int] = deque()
        self._taken = 0

    def run(self, messages: Iterable[Message], short: bool, script: Mapping[int, Callable[[], None]]) -> None:
        """Returns when the worker has published all that follows from the messages.

        `script` has what to do once the worker has reached an event time. Up to the first, the feed hurries.
        """
        readings, cues = 0, deque(sorted(script))
        with InputProducer(self._settings, self._pack.sources) as producer:
            for number, window in enumerate(self._windows(messages), start=1):
                due = time.monotonic() + _WINDOW_EVERY_S
                for message in window:
                    producer.send(message)
                    self._ahead.append(len(message.payload))
                    readings += message.readings
                producer.flush()
                self._wait_for_worker(_MAX_AHEAD_MESSAGES)
                while cues and cues[0] <= window[-1].time:
                    self._wait_for_worker(0)
                    script[cues.popleft()]()
                if short and (number >= _SHORT_WINDOWS or readings >= _SHORT_READINGS):
                    break
                if not short and (len(cues) < len(script) if script else number >= _HEAD_START_WINDOWS):
                    self._pause(max(0, due - time.monotonic()))
        self._wait_for_worker(0)

    def _windows(self, messages: Iterable[Message]) -> Iterator[list[Message]]:
        """Each ends with a watermark for every source."""
        window: list[Message] = []
        for message in messages:
            window.append(message)
            if len(window) >= len(self._pack.sources) and not any(
                sent.readings for sent in window[-len(self._pack.sources) :]
            ):
                yield window
                window = []
        if window:
            yield window

    def _wait_for_worker(self, max_messages: int) -> None:
        while True:
            # The topics began empty, so their offsets count our messages.
            while self._ahead and self._taken < sum(self._worker.committed_offsets().values()):
                self._ahead.popleft()
                self._taken += 1
            if len(self._ahead) <= max_messages and sum(self._ahead) <= _MAX_AHEAD_BYTES:
                return
            self._pause(0.05)
