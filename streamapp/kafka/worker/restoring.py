"""Brings each stream's pipeline to its last published window: from a checkpoint, or by a rebuild."""

import logging
from collections.abc import Awaitable, Callable
from pathlib import Path

from streamapp.errors import StreamappError
from streamapp.kafka.checkpoints.journal import Journal
from streamapp.kafka.checkpoints.manifest import DamagedError, Manifest, Position, StreamProgress
from streamapp.kafka.checkpoints.stream_learner import StreamLearner
from streamapp.kafka.client.threads import in_thread
from streamapp.pipeline import Pipeline
from streamapp.pipeline.resuming import Savepoint, summarise_outcomes
from streamapp.state.versions import MisfitError

log = logging.getLogger(__name__)


class Restorer:
    def __init__(
        self,
        journal: Journal,
        manifest: Manifest,
        learners: dict[str, StreamLearner],
        replay: Callable[[int, int], Awaitable[None]],
    ) -> None:
        self._journal, self._manifest, self._learners, self._replay = journal, manifest, learners, replay

    async def restore(self) -> dict[str, Exception]:
        """Returns the streams that need a rebuild, each with the reason."""
        streams, unusable, offsets = self._manifest.streams, dict[str, Exception](), []
        for stream, progress in streams.items():
            try:
                log_offset = await self._open_checkpoint(stream, progress)
            except (MisfitError, DamagedError) as error:
                unusable[stream] = error
                continue
            if self._learners[stream].position != progress.position:
                offsets.append(log_offset)
        if offsets:
            await self._replay(min(offsets), self._manifest.log_offset)
        for stream in streams.keys() - unusable.keys():
            if self._learners[stream].position != streams[stream].position:
                unusable[stream] = DamagedError(f"snapshots that follow the checkpoint of {stream} are gone")
        return unusable

    def refusal(self, unusable: dict[str, Exception]) -> str:
        stream, error = min(unusable.items(), key=lambda item: item[0])
        warm = self._manifest.streams[stream].warm_start is not None
        if not isinstance(error, MisfitError):
            origin = "its warm start and the snapshots since" if warm else "the snapshots"
        elif warm and error.partly_usable:
            origin = "the samples of its warm start and the snapshots since"
        else:
            origin = "the snapshots alone, or from an --initial-state that fits this pack"
        return (
            f"{error}. The models and running scores of {stream} would be lost, and learned again from "
            f"{origin}. To do that, keeping the open windows and offsets, start every worker with --rebuild"
        )

    async def rebuild(self, unusable: dict[str, Exception], initial_state: Path | None) -> None:
        first = await in_thread(self._journal.snapshots.start)
        for stream, error in unusable.items():
            pipeline, origin, adopted = await self._origin(stream, initial_state)
            log.warning("Stream %s is rebuilt from %s: %s", stream, origin, error)
            self._learners[stream] = StreamLearner(pipeline, Position())
            self._learners[stream].start_anew(first, warm_start=adopted)
        await self._replay(first, self._manifest.log_offset)
        for stream in unusable:
            self._learners[stream].checkpoint()

    async def _open_checkpoint(self, stream: str, progress: StreamProgress) -> int:
        """Opens the newest sound one. Returns the offset at which the snapshots after it begin."""
        for checkpoint in progress.checkpoints:
            pipeline, outcomes = Pipeline(self._journal.domain, stream), []
            try:
                if checkpoint.state:
                    stages = await in_thread(self._journal.read_stages, self._manifest, checkpoint.state)
                    outcomes = pipeline.restore(stages)
            except DamagedError as error:
                log.warning("Passing over a damaged checkpoint: %s", error)
                continue
            log.info("Stream %s: %s", stream, summarise_outcomes(outcomes))
            learner = self._learners[stream] = StreamLearner(pipeline, checkpoint.position)
            changed = any(outcome.verdict != "kept" for outcome in outcomes)
            if changed or checkpoint is not progress.checkpoints[0]:
                # Release 0.1 kept no warm start, so what came of one is in this checkpoint alone.
                warm = self._manifest.version == 1 and pipeline.windows_learned > checkpoint.position.windows
                learner.start_anew(checkpoint.log_offset, warm_start=warm)
            return checkpoint.log_offset
        raise DamagedError(f"every checkpoint of {stream} is damaged")

    async def _origin(self, stream: str, initial_state: Path | None) -> tuple[Pipeline, str, bool]:
        """Where a rebuild begins, in words too, and whether that is a new warm start."""
        domain, progress = self._journal.domain, self._manifest.streams[stream]
        if progress.warm_start:
            try:
                pipeline = Pipeline(domain, stream)
                stages = await in_thread(self._journal.read_stages, self._manifest, progress.warm_start)
                pipeline.restore(stages, rebuild=True)
                return pipeline, "its warm start and the snapshots since", False
            except (MisfitError, DamagedError) as error:
                log.warning("The warm start of %s cannot be used: %s", stream, error)
        if initial_state:
            try:
                pipeline, *_ = Savepoint(initial_state, domain, rebuild=True).open_stream(stream)
            except (StreamappError, OSError) as error:
                log.warning("The initial state cannot be used: %s", error)
            else:
                last, published = pipeline.last_window, progress.position.last_window
                if last is not None and (published is None or last <= published):
                    return pipeline, f"{initial_state} and the snapshots since", True
                log.warning("The initial state lacks %s, or is ahead of this deployment", stream)
        return Pipeline(domain, stream), "the snapshots", False
