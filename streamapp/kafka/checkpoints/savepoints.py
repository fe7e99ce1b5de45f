"""Takes a running deployment's state to a file, and rolls its models back to such a file."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient
from msgspec.structs import replace

from streamapp.domains.domain import Domain
from streamapp.errors import StreamappError
from streamapp.kafka.checkpoints.journal import Journal
from streamapp.kafka.checkpoints.manifest import DamagedError, Manifest, Position
from streamapp.kafka.checkpoints.state_log import StateLog
from streamapp.kafka.checkpoints.stream_learner import NewCheckpoint, Unwritten
from streamapp.kafka.client.cluster import cluster_id, connect, kafka_errors
from streamapp.kafka.client.settings import KafkaSettings
from streamapp.kafka.client.topics import partition_counts, partition_of
from streamapp.pipeline.resuming import Savepoint, summarise_outcomes
from streamapp.records import STATE
from streamapp.state import encode_state
from streamapp.state.files import SavedState
from streamapp.times import to_iso, to_seconds
from streamapp.windowing import Ingest

_ATTEMPTS = 5


def take_savepoint(domain: Domain, settings: KafkaSettings) -> SavedState:
    """Reads each partition's last commit. The workers notice nothing."""
    admin = connect(settings)
    with kafka_errors("cannot read the state"):
        parts = [_read_partition(log) for log, _ in _partitions(domain, settings, admin)]
        cluster = cluster_id(admin)
    ingest = parts[0].ingest
    if any(part.ingest["settings"] != ingest["settings"] for part in parts):
        raise StreamappError(
            "the workers are running different packs; save once they have all been restarted"
        )
    windows = {stream: own for part in parts for stream, own in part.ingest["data"]["streams"].items()}
    return SavedState(
        parts[0].fingerprint,
        ingest | {"data": {"streams": windows}},
        pipelines={stream: stages for part in parts for stream, stages in part.pipelines.items()},
        pending=[snapshot for part in parts for snapshot in part.pending],
        offsets={t: [o for part in parts for o in part.offsets.get(t, [])] for t in parts[0].offsets},
        cluster=cluster,
    )


def restore_savepoint(
    savepoint: Savepoint, domain: Domain, settings: KafkaSettings, say: Callable[[str], None]
) -> None:
    """Offsets, open windows and open episodes stay as they are, so nothing is published again.

    All the learning is done here first. Until the short transaction at the end, the deployment is untouched.
    """
    savepoint.open_windows(Ingest(domain.pack))
    if not savepoint.streams:
        raise StreamappError(f"{savepoint.path} holds no stream that has learned anything")
    admin = connect(settings)
    with kafka_errors("cannot restore the state"):
        prepared = {}
        for number, (log, manifest) in enumerate(_partitions(domain, settings, admin)):
            own = [s for s in savepoint.streams if partition_of(s, manifest.partitions) == number]
            prepared[number] = {stream: _catch_up(savepoint, stream, log, manifest, say) for stream in own}
        for number, streams in prepared.items():
            if streams:
                _replace_models(partial(Journal, domain, settings, admin, number), streams)
                say(f"Restored {', '.join(streams)}.")


def _partitions(
    domain: Domain, settings: KafkaSettings, admin: AdminClient
) -> Iterator[tuple[StateLog, Manifest]]:
    topic = settings.topic(STATE)
    for number in count():
        log = StateLog(domain, settings, admin, number)
        try:
            manifest = log.read_manifest() if partition_counts(admin, [topic]) else None
        except DamagedError as error:
            raise StreamappError(f"partition {number} of {topic} is damaged: {error}") from None
        if not manifest:
            raise StreamappError(
                f"partition {number} of {topic} holds no state; has a worker run under this --prefix?"
            )
        yield log, manifest
        if number + 1 == manifest.partitions:
            return


def _read_partition(log: StateLog) -> SavedState:
    """Compaction can take a checkpoint away from a slow reader. The next manifest names a newer one."""
    for _ in range(_ATTEMPTS):
        try:
            manifest = log.read_manifest()
            assert manifest
            return _read_commit(log, manifest)
        except DamagedError as error:
            failure = error
    raise StreamappError(f"partition {log.state.partition} of {log.state.topic} is damaged: {failure}")


def _read_commit(log: StateLog, manifest: Manifest) -> SavedState:
    offsets = {topic: [offset] for topic, offset in manifest.offsets.items()}
    saved = SavedState(manifest.fingerprint, log.read_ingest(manifest)["windows"], {}, [], offsets)
    for stream, progress in manifest.streams.items():
        checkpoint = progress.checkpoints[0]
        if checkpoint.state:
            saved.pipelines[stream] = log.read_stages(manifest, checkpoint.state)
        missing, last = (
            progress.position.windows - checkpoint.position.windows,
            checkpoint.position.last_window,
        )
        since = log.read_snapshots(checkpoint.log_offset, manifest.log_offset) if missing else ()
        pending = [
            s for s in since if s.stream == stream and (last is None or to_seconds(s.window_start) > last)
        ]
        if len(pending) < missing:
            raise DamagedError(f"snapshots that follow the checkpoint of {stream} are gone")
        saved.pending.extend(snapshot.to_json() for snapshot in pending[len(pending) - missing :])
    return saved


def _catch_up(
    savepoint: Savepoint, stream: str, log: StateLog, manifest: Manifest, say: Callable[[str], None]
) -> Unwritten:
    """The savepoint's stream, once it has learned from the snapshots that were published after it."""
    if manifest.version == 1:
        raise StreamappError(
            "the deployment's state is that of release 0.1; start a worker of this release first"
        )
    if stream not in manifest.streams:
        raise StreamappError(f"{savepoint.path} holds the stream {stream}, which this deployment lacks")
    published = manifest.streams[stream].position
    pipeline, outcomes, _ = savepoint.open_stream(stream)
    last, first_offset = pipeline.last_window, log.snapshots.start()
    if last is not None and published.last_window is not None and last > published.last_window:
        raise StreamappError(
            f"{savepoint.path} is ahead of the deployment: {stream} has closed no window after "
            f"{to_iso(published.last_window)}. Give it to a new deployment, as --initial-state"
        )
    say(f"Stream {stream}: {summarise_outcomes(outcomes)}.")
    start, learned = encode_state(pipeline.state()), 0
    for snapshot in log.read_snapshots(first_offset, manifest.log_offset):
        if snapshot.stream == stream and not pipeline.has_learned(snapshot):
            window = to_seconds(snapshot.window_start)
            if not learned and last is not None and window > last + snapshot.window_s:
                say(f"There is no snapshot between {to_iso(last)} and {to_iso(window)}.")
            pipeline.process(snapshot)
            learned += 1
    say(f"Stream {stream} has learned again from {learned:,} snapshots.")
    if not pipeline.restorable:
        # A plug-in model between two refits cannot be saved, so the worker must learn them too.
        earlier = Position(published.windows - learned, last)
        return Unwritten(published, NewCheckpoint(earlier, start, first_offset), True, start)
    caught_up = NewCheckpoint(published, encode_state(pipeline.state()), manifest.log_offset)
    return Unwritten(published, caught_up, True, start)


def _replace_models(open_journal: Callable[[], Journal], streams: dict[str, Unwritten]) -> None:
    """Fences the worker, which then recovers from the new manifest. It may fence us back first."""
    for attempt in count(1):
        try:
            journal = open_journal()
            manifest = journal.read_manifest()
            assert manifest
            journal.continue_from(manifest.streams, manifest.log_offset)
            with journal.transaction():
                written = {
                    stream: journal.write_stream(
                        stream, own._replace(position=manifest.streams[stream].position)
                    )
                    for stream, own in streams.items()
                }
                journal.flush()
                restored = {stream: progress() for stream, progress in written.items()}
                journal.write_manifest(replace(manifest, streams=manifest.streams | restored))
            return
        except KafkaException:
            if attempt == _ATTEMPTS:
                raise
            time.sleep(attempt)
