"""Brings a partition to the point of its last commit, or sets it up for the first time."""

import asyncio
import logging
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from itertools import islice
from typing import Literal

import msgspec
from confluent_kafka.admin import AdminClient

from streamapp.domains.domain import Domain
from streamapp.errors import StreamappError
from streamapp.kafka.checkpoints.journal import Identity, Journal
from streamapp.kafka.checkpoints.manifest import Checkpoint, DamagedError, Manifest, Position, StreamProgress
from streamapp.kafka.checkpoints.stream_learner import StreamLearner
from streamapp.kafka.client.reading import PartitionLog, lost_input
from streamapp.kafka.client.settings import KafkaSettings
from streamapp.kafka.client.threads import in_thread
from streamapp.kafka.client.topics import partition_of
from streamapp.kafka.worker.committing import Committer, commit
from streamapp.kafka.worker.inbox import Inbox
from streamapp.kafka.worker.partition import Partition
from streamapp.pipeline import Pipeline
from streamapp.records import Snapshot
from streamapp.state import decode_state
from streamapp.state.files import SavedState

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class StartOptions:
    """What to do about state that is missing or does not fit. None of it touches sound state."""

    position: Literal["earliest", "latest"] | datetime | None = None
    initial_state: SavedState | None = None
    rebuild: bool = False
    skip_lost_input: bool = False


class _UnusableError(Exception):
    """The learners cannot be restored, though they could be learned again from the snapshots."""


class Recovery:
    """Kafka is read in threads. Pipelines run on the event loop alone, as they share one reasoner."""

    def __init__(
        self,
        domain: Domain,
        settings: KafkaSettings,
        start: StartOptions,
        number: int,
        partitions: int,
        on_progress: Callable[[], None],
    ) -> None:
        self._domain, self._settings, self._start = domain, settings, start
        # A new one each time: after a change of leader, an old one asks for offsets with a stale epoch.
        self._admin = AdminClient(settings.client_config())
        self._number, self._on_progress = number, on_progress
        self._identity = Identity(domain.fingerprint, domain.pack.window_fingerprint, partitions)
        self._partition = Partition(domain, number, partitions)

    async def run(self) -> tuple[Partition, Committer]:
        self._journal = await in_thread(Journal, self._settings, self._admin, self._number, self._identity)
        try:
            manifest = await in_thread(self._journal.read_manifest)
            if manifest:
                self._check_layout(manifest)
                ingest = await in_thread(self._journal.read_blob, manifest.ingest)
                self._partition.ingest.restore(decode_state(ingest))
        except DamagedError as error:
            await in_thread(self._journal.check_not_fenced)
            raise StreamappError(
                f"the state of partition {self._number} is damaged: {error}. Delete the topic "
                f"{self._journal.state.topic}, then start with --rebuild and --start-from earliest"
            ) from error
        await (self._resume(manifest) if manifest else self._begin())
        for source in self._domain.pack.sources:
            topic = self._settings.topic(source)
            saved = manifest.offsets.get(topic) if manifest else None
            self._partition.inboxes[source] = Inbox(topic, await in_thread(self._input_offset, topic, saved))
        # Fixes what "latest" meant, and stores an initial or rebuilt state.
        await commit(self._journal, self._partition)
        return self._partition, partial(commit, self._journal)

    def _check_layout(self, manifest: Manifest) -> None:
        if manifest.partitions != self._identity.partitions:
            raise StreamappError(
                f"the input topics had {manifest.partitions} partitions and now have "
                f"{self._identity.partitions}, which moves streams away from their state. "
                "Start afresh under another --prefix"
            )
        if manifest.ingest_fingerprint != self._identity.ingest_fingerprint:
            raise StreamappError(
                "the pack's window size, sources or measures have changed, so neither the saved state nor "
                "the snapshots fit it. Restore the pack, or start afresh under another --prefix"
            )

    async def _begin(self) -> None:
        snapshots = self._journal.snapshots
        first, end = await in_thread(snapshots.start), await in_thread(snapshots.end)
        self._journal.continue_from({}, end)
        if end and self._start.position is None:
            raise StreamappError(
                f"{snapshots.topic} shows an earlier run, but {self._journal.state.topic} holds no state. "
                "To learn from those snapshots and go on after them, start with --rebuild and --start-from "
                "earliest. To forget them, give --start-from alone"
            )
        if end > first and self._start.rebuild:
            await self._rebuild()
        elif self._start.initial_state:
            self._adopt(self._start.initial_state, end)

    def _adopt(self, saved: SavedState, log_offset: int) -> None:
        def belongs_here(stream: str) -> bool:
            return partition_of(stream, self._identity.partitions) == self._number

        streams = {stream: state for stream, state in saved.ingest["streams"].items() if belongs_here(stream)}
        self._partition.ingest.restore({**saved.ingest, "streams": streams})
        for stream in filter(belongs_here, saved.pipelines):
            pipeline = Pipeline(self._domain, stream)
            pipeline.restore(saved.pipelines[stream])
            self._partition.learners[stream] = StreamLearner(pipeline, Position())
            self._partition.learners[stream].checkpoint(even_if_saved=True)
            log.info("Stream %s starts from the initial state", stream)
        # No earlier checkpoint: falling back to an untrained model would lose the history in silence.
        adopted = {stream: StreamProgress(Position(), []) for stream in self._partition.learners}
        self._journal.continue_from(adopted, log_offset)
        # Published, since a recovery will need these from the snapshots topic.
        for snapshot in (msgspec.json.decode(value, type=Snapshot) for value in saved.pending):
            if belongs_here(snapshot.stream):
                self._partition.learn(snapshot)

    async def _resume(self, manifest: Manifest) -> None:
        try:
            if manifest.fingerprint != self._identity.fingerprint:
                raise _UnusableError("the ontology or the pack has changed since the state was saved")
            await self._restore(manifest)
        except _UnusableError as error:
            await in_thread(self._journal.check_not_fenced)
            if not self._start.rebuild:
                raise StreamappError(
                    f"partition {self._number}: {error}. To learn again from the snapshots, "
                    "keeping the open windows and offsets, start every worker with --rebuild"
                ) from error
            log.warning("Partition %d: %s", self._number, error)
            self._journal.continue_from({}, manifest.log_offset)
            await self._rebuild()

    async def _restore(self, manifest: Manifest) -> None:
        learners, streams = self._partition.learners, {}
        for stream, progress in manifest.streams.items():
            checkpoints = await self._restore_stream(stream, progress.checkpoints)
            streams[stream] = StreamProgress(progress.position, checkpoints)
        self._journal.continue_from(streams, manifest.log_offset)
        behind = [s for stream, s in streams.items() if learners[stream].position != s.position]
        if behind:
            await self._replay(min(s.checkpoints[0].log_offset for s in behind), manifest.log_offset)
        for stream, progress in streams.items():
            if learners[stream].position != progress.position:
                raise _UnusableError(f"snapshots that follow the checkpoint of {stream} are gone")

    async def _restore_stream(self, stream: str, checkpoints: list[Checkpoint]) -> list[Checkpoint]:
        """Restores the newest sound checkpoint. Returns it and those before it."""
        for index, checkpoint in enumerate(checkpoints):
            pipeline = Pipeline(self._domain, stream)
            try:
                if checkpoint.state:
                    pipeline.restore(decode_state(await in_thread(self._journal.read_blob, checkpoint.state)))
            except DamagedError as error:
                log.warning("Passing over a damaged checkpoint: %s", error)
                continue
            self._partition.learners[stream] = StreamLearner(pipeline, checkpoint.position)
            self._on_progress()
            return checkpoints[index:]
        raise _UnusableError(f"every checkpoint of {stream} is damaged")

    async def _rebuild(self) -> None:
        snapshots = self._journal.snapshots
        first, end = await in_thread(snapshots.start), await in_thread(snapshots.end)
        log.info("Partition %d: learning again from %s", self._number, snapshots.topic)
        self._partition.learners.clear()
        await self._replay(first, end)
        untrained = [Checkpoint(Position(), first, None)]
        learners = self._partition.learners
        self._journal.continue_from(
            {stream: StreamProgress(Position(), untrained) for stream in learners}, end
        )
        for learner in learners.values():
            learner.checkpoint()

    async def _replay(self, start: int, end: int) -> None:
        """Learns from published snapshots, and publishes nothing."""
        records = self._journal.snapshots.read(start, end)
        while batch := await in_thread(lambda: list(islice(records, 50))):
            for record in batch:
                self._partition.learn(self._decode(record.value(), record.offset()), publish=False)
                self._on_progress()
                await asyncio.sleep(0)

    def _decode(self, value: bytes | None, offset: int | None) -> Snapshot:
        where = f"offset {offset} of {self._journal.snapshots.topic} partition {self._number}"
        try:
            snapshot = msgspec.json.decode(value or b"", type=Snapshot)
        except msgspec.DecodeError as error:
            raise StreamappError(f"{where} is not a snapshot, and only workers may write there") from error
        if snapshot.window_s != self._domain.pack.window.size:
            raise StreamappError(f"{where} has another window size; start afresh under another --prefix")
        return snapshot

    def _input_offset(self, topic: str, saved: int | None) -> int:
        source = PartitionLog(self._settings, self._admin, topic, self._number)
        position = self._start.position
        if saved is None and isinstance(position, datetime):
            return source.offset_at(position)
        if saved is None:
            return source.end() if position == "latest" else source.start()
        if (first := source.start()) <= saved <= source.end():
            return saved
        if not self._start.skip_lost_input:
            raise lost_input(topic, self._number, saved)
        log.warning("Input lost: %s partition %d goes on from %d, not %d", topic, self._number, first, saved)
        return first
