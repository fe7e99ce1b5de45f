"""Runs the demo: the worker in the main thread, and the feed and the dashboard beside it."""

import threading
import time
import webbrowser
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager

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

_USUAL_PORT = 8050
_REPORT_EVERY_S = 5


class _StoppedError(Exception):
    """The worker has ended, so the feed should."""


def run_demo(
    domain: Domain,
    messages: Iterable[Message],
    cluster: KafkaSettings | None,
    port: int | None,
    browser: bool,
    short: bool,
) -> dict[str, int] | None:
    """Until Ctrl-C or, if `short`, the end of a short run, whose counts it returns."""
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
        if browser and not short:
            threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()

        tally, stopped, finished = Tally(settings, pack.sources), threading.Event(), threading.Event()
        failures: list[Exception] = []
        reported = time.monotonic()

        def pause(seconds: float) -> None:
            nonlocal reported
            if stopped.wait(seconds):
                raise _StoppedError
            tally.count()
            if time.monotonic() - reported > _REPORT_EVERY_S:
                reported = time.monotonic()
                _say("So far: " + ", ".join(f"{count:,} {name}" for name, count in tally.counts.items()))

        def feed() -> None:
            try:
                with kafka_errors("the demo's feed failed"):
                    Feed(pack, settings, worker, pause).run(messages, short)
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
