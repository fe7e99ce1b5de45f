"""Runs the demo: the worker in the main thread, and the feed and the dashboard beside it."""

import threading
import time
import webbrowser
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial

from streamapp.dashboard.server import serve
from streamapp.demo.brokers import in_memory, on_cluster
from streamapp.demo.feed import Feed
from streamapp.demo.tally import Tally
from streamapp.domains import Pack
from streamapp.domains.domain import Domain
from streamapp.errors import StreamappError
from streamapp.kafka.client.cluster import kafka_errors
from streamapp.kafka.client.settings import KafkaSettings
from streamapp.sources.messages import Message
from streamapp.times import to_datetime

_USUAL_PORT = 8050
_REPORT_EVERY_S = 5


class _StoppedError(Exception):
    """The worker has ended, so the feed should."""


class _Guide:
    """Opens the browser, at once or after a warm start, and then says what to look for."""

    def __init__(self, url: str | None, cues: Mapping[int, str]) -> None:
        self._url, self.narrating = url, False
        self.script = {moment: partial(self._tell, moment, text) for moment, text in cues.items()}
        if cues:
            _say("The story begins once the days before have been learned.")
        else:
            self._open()

    def _tell(self, moment: int, text: str) -> None:
        if not self.narrating:
            self.narrating = True
            self._open()
        _say(f"{to_datetime(moment):%H:%M}  {text}")

    def _open(self) -> None:
        if self._url:
            threading.Thread(target=webbrowser.open, args=(self._url,), daemon=True).start()


def run_demo(
    domain: Domain,
    messages: Iterable[Message],
    cluster: KafkaSettings | None,
    port: int | None,
    browser: bool,
    short: bool,
    cues: Mapping[int, str] | None = None,
) -> dict[str, int] | None:
    """Until Ctrl-C or, if `short`, the end of a short run, whose counts it returns.

    `cues` has what to tell the viewer at which event time. What comes before the first is the warm start.
    """
    pack = domain.pack
    with ExitStack() as stack:
        settings, worker = stack.enter_context(on_cluster(domain, cluster) if cluster else in_memory(domain))
        if cluster:
            _say(f"Broker: {settings.broker}, with topics named {settings.prefix}.*")
        else:
            _say(f"Broker: in memory, at {settings.broker}. It keeps little, and nothing lasts.")
        _say("Data: a simulated Dublin." if pack.simulated else f"Data: your files, as {pack.name}.")
        url = stack.enter_context(_dashboard(pack, settings, port))
        _say(f"Dashboard: {url}" + ("" if short else "  (Ctrl-C stops everything)"))
        guide = _Guide(url if browser and not short else None, cues or {})

        tally, stopped, finished = Tally(settings, pack.sources), threading.Event(), threading.Event()
        failures: list[Exception] = []
        reported = time.monotonic()

        def pause(seconds: float) -> None:
            nonlocal reported
            if stopped.wait(seconds):
                raise _StoppedError
            tally.count()
            # Counts would drown the story.
            if time.monotonic() - reported > _REPORT_EVERY_S and not guide.narrating:
                reported = time.monotonic()
                _say("So far: " + ", ".join(f"{count:,} {name}" for name, count in tally.counts.items()))

        def feed() -> None:
            try:
                with kafka_errors("the demo's feed failed"):
                    Feed(pack, settings, worker, pause).run(messages, short, guide.script)
                    tally.finish()
                finished.set()
            except _StoppedError:
                return
            except Exception as error:
                failures.append(error)
            if short or failures:
                worker.stop()
            else:
                _say("The data has ended. The dashboard stays up.")

        feeding = threading.Thread(target=feed, daemon=True)
        feeding.start()
        try:
            worker.run()
        finally:
            stopped.set()
            feeding.join(5)
    if failures:
        raise failures[0]
    return tally.counts if short and finished.is_set() else None


@contextmanager
def _dashboard(pack: Pack, settings: KafkaSettings, port: int | None) -> Iterator[str]:
    with ExitStack() as stack:
        try:
            wanted = _USUAL_PORT if port is None else port
            url = stack.enter_context(serve(pack, settings, port=wanted))
        except StreamappError:
            if port is not None:
                raise
            url = stack.enter_context(serve(pack, settings, port=0))
        yield url


def _say(line: str) -> None:
    print(line, flush=True)
