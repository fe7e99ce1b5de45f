"""Finds the windows in which what the readings entail has changed, and says what changed."""

from streamapp.drift.monitor import DriftMonitor, Verdict
from streamapp.drift.sudden.detector import Detection, Detector
from streamapp.drift.wording import readable_clash

__all__ = ["Detection", "Detector", "DriftMonitor", "Verdict", "readable_clash"]
