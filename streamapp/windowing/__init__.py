"""From raw messages to snapshots, and from snapshots to assertions."""

from streamapp.windowing.ingest import Ingest
from streamapp.windowing.lifting import LiftedWindow, Lifter

Situation = LiftedWindow
"""The name that release 0.1 exported."""

__all__ = ["Ingest", "LiftedWindow", "Lifter", "Situation"]
