"""A stream's lasting shifts, as the page lists them."""

from streamapp.dashboard.history import StreamHistory
from streamapp.records import Shift
from streamapp.times import to_seconds

LISTED_FOR_S = 7 * 86_400
"""A shift lasts, so it stays on the list for this long even when a shorter span is shown."""
NEWS_FOR_S = 2 * 86_400


def shifts_of(history: StreamHistory, within_s: float = float("inf")) -> list[Shift]:
    """Those raised so long before the stream's present, or later. The newest first."""
    if not history.present:
        return []
    now = to_seconds(history.present)
    recent = [one for one in history.shifts.values() if 0 <= now - to_seconds(one.window_start) <= within_s]
    return sorted(recent, key=lambda shift: (shift.window_start, len(shift.entities)), reverse=True)
