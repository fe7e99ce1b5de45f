"""From raw messages to snapshots, and from snapshots to assertions."""

from streamapp.windowing.ingest import Ingest
from streamapp.windowing.lifting import Lifter, Situation

__all__ = ["Ingest", "Lifter", "Situation"]
