"""Keeps a worker process alive while Kafka is not there, since a restart would bring Kafka no nearer."""

import logging
import signal
import sys
import time
from collections.abc import Callable

from streamapp.kafka.client.cluster import OutageError
from streamapp.kafka.worker.process import FaustWorker

_RETRY_S = 2.0

log = logging.getLogger(__name__)


class PatientWorker:
    """Answers the probes from its first moment: healthy, but not ready, until Kafka has been reached."""

    def __init__(self, prepare: Callable[[], FaustWorker], patience_s: float | None) -> None:
        self._prepare, self._patience_s = prepare, patience_s
        self._worker: FaustWorker | None = None
        self._waiting_for = "checking the cluster"

    def unhealthy(self) -> str | None:
        return worker.unhealthy() if (worker := self._worker) else None

    def unready(self) -> str | None:
        return worker.unready() if (worker := self._worker) else self._waiting_for

    def run(self) -> None:
        # Until the worker runs, there is nothing to hand over.
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: sys.exit(0))
        began = time.monotonic()
        while True:
            try:
                self._worker = self._prepare()
                return self._worker.run()
            except OutageError as error:
                if self._patience_s is not None and time.monotonic() - began > self._patience_s:
                    raise
                self._worker, self._waiting_for = None, str(error)
                log.warning("Waiting for Kafka: %s", error)
                time.sleep(_RETRY_S)
