"""One stream's pipeline, and when to checkpoint it."""

import time

from streamapp.kafka.checkpoints.manifest import Position
from streamapp.pipeline import Pipeline
from streamapp.records import Record, Scores, Snapshot
from streamapp.state import encode_state
from streamapp.times import to_seconds

_MAX_REPLAY_S = 4.0
"""A recovery repeats about this much work per partition."""
_MAX_AGE_S = 3600.0
"""So that a slow stream's recovery does not depend on old snapshots."""


class StreamLearner:
    def __init__(self, pipeline: Pipeline, position: Position) -> None:
        self.pipeline = pipeline
        self.position = position
        self.scores: Scores | None = None
        self.stale: list[str] = []
        self.learned_at = time.monotonic()
        self.checkpoint_bytes = 0
        self._checkpoint: tuple[Position, bytes] | None = None
        self._saved = position
        self._saved_at = time.monotonic()
        self._unsaved_s = 0.0
        self._save_cost_s = 0.0

    def has_learned(self, snapshot: Snapshot) -> bool:
        last = self.position.last_window
        return last is not None and to_seconds(snapshot.window_start) <= last

    def learn(self, snapshot: Snapshot) -> list[Record]:
        started = time.monotonic()
        records = self.pipeline.process(snapshot)
        self.learned_at = time.monotonic()
        self._unsaved_s += self.learned_at - started
        self.position = Position(self.position.windows + 1, to_seconds(snapshot.window_start))
        self.scores = next((r for r in reversed(records) if isinstance(r, Scores)), self.scores)
        self.stale = snapshot.stale
        return records

    def checkpoint_if_due(self, streams: int) -> None:
        """A partition's streams share the replay budget. None spends over a tenth of its time saving."""
        costly = self._unsaved_s > max(_MAX_REPLAY_S / streams, 10 * self._save_cost_s)
        if costly or time.monotonic() - self._saved_at > _MAX_AGE_S:
            self.checkpoint()

    def checkpoint(self, even_if_saved: bool = False) -> None:
        """Does nothing between a plug-in model's refits, when its state could not be restored exactly."""
        if not self.pipeline.restorable or (self.position == self._saved and not even_if_saved):
            return
        started = time.monotonic()
        state = encode_state(self.pipeline.state())
        self._checkpoint, self.checkpoint_bytes = (self.position, state), len(state)
        self._saved, self._saved_at, self._unsaved_s = self.position, time.monotonic(), 0.0
        self._save_cost_s = self._saved_at - started

    @property
    def has_checkpoint(self) -> bool:
        return self._checkpoint is not None

    def take_checkpoint(self) -> tuple[Position, bytes] | None:
        checkpoint, self._checkpoint = self._checkpoint, None
        return checkpoint
