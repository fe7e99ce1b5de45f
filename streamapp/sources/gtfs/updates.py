"""What a trip update says of each stop, less the values that producers write for "none"."""

from typing import Any, NamedTuple

from google.transit.gtfs_realtime_pb2 import TripUpdate

from streamapp.sources.gtfs.timetable import DAY_S

MAX_DELAY_S = DAY_S // 2
"""Beyond this, a delay was worked out against the wrong day, or against a time of zero."""
MAX_TIME_AWAY_S = 365 * DAY_S
"""Beyond this, a time is not in seconds since 1970."""

_STOP = TripUpdate.StopTimeUpdate


class SkippedError(Exception):
    """Why an entity gives no reading, worded to follow a count."""


class Event(NamedTuple):
    """An arrival or a departure. It has a time, a delay or both."""

    time: int | None
    delay: int | None
    scheduled: int | None = None


class StopUpdate(NamedTuple):
    sequence: int | None
    stop: str
    skipped: bool
    arrival: Event | None
    departure: Event | None

    @property
    def events(self) -> list[Event]:
        return [event for event in (self.arrival, self.departure) if event]


def stated_delay(message: Any) -> int | None:
    """Of a trip or an event. None if it has none, or an impossible one."""
    return message.delay if message.HasField("delay") and abs(message.delay) < MAX_DELAY_S else None


def stop_updates(update: Any, now: float) -> tuple[list[StopUpdate], int]:
    """Also gives the number of events that are left out as impossible."""
    stops, impossible = [], 0
    for stop in update.stop_time_update:
        relation, faults = stop.schedule_relationship, 0
        events: list[Event | None] = [None, None]
        if relation not in (_STOP.SKIPPED, _STOP.NO_DATA):
            for at, given in enumerate((stop.arrival, stop.departure)):
                events[at] = _event(given, now)
                faults += events[at] is None and bool(given.time or given.delay)
        if (timed := events[1]) and timed.time and events[0] == Event(None, 0):
            # An arrival with every field at zero, beside a real departure, is one that was never filled in.
            events[0] = None
        impossible += faults
        if any(events) or not faults:
            sequence = stop.stop_sequence if stop.HasField("stop_sequence") else None
            # A stop that was assigned anew is not the one in the timetable, so only its sequence can match.
            reassigned = sequence is not None and stop.stop_time_properties.assigned_stop_id
            name = "" if reassigned else stop.stop_id
            stops.append(StopUpdate(sequence, name, relation == _STOP.SKIPPED, events[0], events[1]))
    return stops, impossible


def _event(event: Any, now: float) -> Event | None:
    time = event.time if abs(event.time - now) < MAX_TIME_AWAY_S else None
    delay = stated_delay(event)
    return None if time is None and delay is None else Event(time, delay, event.scheduled_time or None)
