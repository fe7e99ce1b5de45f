"""Semantic concept drift: estimates (29), significance (32), Algorithm 1, and episodes."""

from streamapp.drift.monitor import DriftMonitor, Verdict
from streamapp.drift.sudden.detector import Detection, Detector
from streamapp.drift.wording import readable_clash

__all__ = ["Detection", "Detector", "DriftMonitor", "Verdict", "readable_clash"]
