"""Lasting changes in what is usual: of level, of which entities there are, and of a text's values."""

from streamapp.drift.shifts.monitor import ShiftMonitor

__all__ = ["ShiftMonitor"]
