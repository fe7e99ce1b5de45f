"""The worker's own classes, run on files instead of Kafka."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import msgspec

from streamapp.domain import Domain
from streamapp.errors import StreamappError
from streamapp.pipeline import Pipeline
from streamapp.records import OUTPUTS, DeadLetter, Origin, Record, Snapshot, Status
from streamapp.saved_state import SavedState
from streamapp.sources.messages import Message
from streamapp.windowing import Ingest


class Backtest:
    """Messages in, and out the records that the output topics would carry."""

    def __init__(self, domain: Domain) -> None:
        self.domain = domain
        self._ingest = Ingest(domain.pack)
        self._pipelines: dict[str, Pipeline] = {}
        self._offsets: Counter[str] = Counter()

    def feed(self, source: str, payload: bytes) -> list[Record]:
        origin = Origin(f"{self.domain.pack.name}.{source}", 0, self._offsets[source])
        self._offsets[source] += 1
        records: list[Record] = []
        for record in self._ingest.feed(source, payload, origin):
            records.append(record)
            if isinstance(record, Snapshot):
                if record.stream not in self._pipelines:
                    self._pipelines[record.stream] = Pipeline(self.domain, record.stream)
                records += self._pipelines[record.stream].process(record)
        return records

    def entailed(self) -> dict[str, int]:
        """How often each of the ontology's defined classes was entailed, by its name in the pack."""
        counts = sum((pipeline.entailed for pipeline in self._pipelines.values()), Counter[str]())
        namespace = self.domain.pack.namespace
        return {
            cls.removeprefix(namespace): counts[cls] for cls in sorted(self.domain.ontology.defined_classes)
        }

    def saved_state(self) -> SavedState:
        if not all(pipeline.restorable for pipeline in self._pipelines.values()):
            raise StreamappError(
                "a plug-in model can be saved only as it is refitted; end the run there with --until"
            )
        pipelines = {stream: pipeline.state() for stream, pipeline in self._pipelines.items()}
        return SavedState(self.domain.fingerprint, self._ingest.state(), pipelines)


def run_messages(domain: Domain, messages: Iterable[Message]) -> Iterator[Record]:
    backtest = Backtest(domain)
    for message in messages:
        yield from backtest.feed(message.source, message.payload)


@dataclass
class Summary:
    readings: int
    records: Counter[str]
    """By topic."""
    first_refusal: DeadLetter | None


def write_backtest(
    backtest: Backtest,
    messages: Iterable[Message],
    out: Path,
    progress: Callable[[float], None] = lambda _: None,
) -> Summary:
    """Write a JSON Lines file per output topic, `entailed.json` and `report.html`."""
    from streamapp.evaluation.report import Report

    report, summary = Report(backtest.domain.pack), Summary(0, Counter(), None)
    out.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        topics = [output.topic for output in OUTPUTS if output is not Status]
        files = {topic: stack.enter_context((out / f"{topic}.jsonl").open("wb")) for topic in topics}
        for message in messages:
            summary.readings += message.readings
            for record in backtest.feed(message.source, message.payload):
                files[record.topic].write(record.to_json() + b"\n")
                summary.records[record.topic] += 1
                report.add(record)
                if isinstance(record, DeadLetter):
                    summary.first_refusal = summary.first_refusal or record
            progress(message.progress)
    (out / "entailed.json").write_bytes(msgspec.json.format(msgspec.json.encode(backtest.entailed())))
    report.write(out / "report.html", backtest.entailed())
    return summary
