"""Which service day a trip belongs to. A feed's `start_date` is often absent, and now and then a day out."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from datetime import date, datetime, timedelta
from statistics import median
from typing import Any
from zoneinfo import ZoneInfo

from streamapp.sources.gtfs.timetable import CLOCK, DAY_S, Call, day_start
from streamapp.sources.gtfs.updates import StopUpdate

MIN_WITNESSES = 5
MARGIN_S = 3 * 3600
"""A trip is moved to another day than the stated one only if it is then this near to running."""


def start_time(run: Any) -> int | None:
    """Of a trip's descriptor, in seconds into the service day."""
    found = re.match(CLOCK, str(run.start_time).strip())
    return found and 3600 * int(found[1]) + 60 * int(found[2]) + int(found[3] or 0)


def start_date(run: Any) -> date | None:
    try:
        day = date.fromisoformat(str(run.start_date))
    except ValueError:
        return None
    return day if 1970 < day.year < 9000 else None


def likely_day(run: Any, span: tuple[int, int], now: float, zone: ZoneInfo, date_error: int) -> date:
    """The day of a trip that is scheduled over this span, before its predicted times are looked at."""
    middle = sum(span) / 2
    nearest = (datetime.fromtimestamp(now, zone) - timedelta(seconds=middle - DAY_S / 2)).date()
    stated = start_date(run)
    if stated is None:
        return nearest
    # After midnight, many producers give the calendar day.
    errors = (date_error, -1) if span[1] >= DAY_S else (date_error,)
    under_way = span[0] - MARGIN_S <= now - day_start(nearest, zone) <= span[1] + MARGIN_S
    return nearest if under_way and (nearest - stated).days in errors else stated


def days_off(matched: Mapping[int, StopUpdate], calls: Sequence[Call]) -> int:
    """How many days after these calls the predicted times lie."""
    gaps = [
        event.time - (event.delay or 0) - calls[place].arrival
        for place, stop in matched.items()
        for event in stop.events
        if event.time
    ]
    return round(median(gaps) / DAY_S) if gaps else 0


def date_error(updates: Iterable[Any], zone: ZoneInfo) -> int:
    """The days to add to a poll's `start_date`s, as most of its trips with predicted times show it."""
    errors = Counter[int]()
    for update in updates:
        day, start = start_date(update.trip), start_time(update.trip)
        times = (stop.arrival.time or stop.departure.time for stop in update.stop_time_update)
        if day and start is not None and (time := next(filter(None, times), 0)):
            errors[round((time - day_start(day, zone) - start) / DAY_S)] += 1
    shown = (error for error in (-1, 1) if errors[error] >= MIN_WITNESSES)
    return next((error for error in shown if 2 * errors[error] > errors.total()), 0)
