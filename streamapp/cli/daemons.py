"""Logs and signals, for the commands that run until they are stopped."""

import logging
import signal
import threading


def log_to_stderr(level: int = logging.INFO) -> None:
    # Libraries stay at warnings: below that, the HTTP client logs whole URLs.
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", level=logging.WARNING)
    logging.getLogger("streamapp").setLevel(level)
    # They report every retry, and every long window as a blocked loop. What matters fails the worker.
    for library in ("aiokafka", "faust", "mode", "streamapp.kafka.worker.faust_overrides"):
        logging.getLogger(library).setLevel(logging.CRITICAL + 1)


def stop_on_signal() -> threading.Event:
    """An event that SIGTERM and Ctrl-C set."""
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    return stop
