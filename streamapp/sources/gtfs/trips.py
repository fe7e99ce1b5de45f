"""One delay for each trip of a GTFS-Realtime feed."""

import re
from collections.abc import Iterator
from datetime import date, datetime, timedelta
from typing import Any, NamedTuple

from google.transit.gtfs_realtime_pb2 import TripDescriptor, TripUpdate

from streamapp.sources.gtfs.timetable import Call, Timetable

_STOP = TripUpdate.StopTimeUpdate
_DAY_S = 86_400


class SkippedError(Exception):
    """Why an entity gives no reading, worded to follow a count."""


class _StopEstimate(NamedTuple):
    delay: float | None
    time: float | None


def trip_reading(update: Any, now: float, timetable: Timetable | None) -> dict[str, object]:
    """The trip's own delay, or else that at its next stop."""
    trip = update.trip
    if trip.schedule_relationship in (TripDescriptor.CANCELED, TripDescriptor.DELETED):
        raise SkippedError("cancelled trips")
    route = trip.route_id or (timetable.routes.get(trip.trip_id) if timetable else None)
    if not route:
        raise SkippedError("trips without a route")
    delay = update.delay if update.HasField("delay") else _next_delay(update, now, timetable)
    return {"route": route, "trip": _instance(update), "delay_s": delay}


def _instance(update: Any) -> str | None:
    """Runs of a frequency-based trip share its id, and must not be taken for one another's retries."""
    trip = update.trip
    name = update.trip_properties.trip_id or trip.trip_id
    return f"{name} {trip.start_time}".strip() if name else None


def _next_delay(update: Any, now: float, timetable: Timetable | None) -> float:
    calls = _schedule(update, now, timetable) if timetable else []
    last = None
    for last in _estimates(update, calls):
        if last.time is None or last.time >= now:
            break
    else:
        if last is None:
            raise SkippedError("trips without a prediction")
        # Without a timetable there may be more stops, to which the last delay carries on.
        if calls:
            raise SkippedError("finished trips")
    if last.delay is None:
        unplanned = last.time and not calls
        raise SkippedError(
            "trips with a time but no timetable" if unplanned else "trips without a prediction"
        )
    return last.delay


def _estimates(update: Any, calls: list[Call]) -> Iterator[_StopEstimate]:
    """Each arrival and departure from the first update on. A delay holds until the next update."""
    delay: float | None = None
    for stop, call in _aligned(update.stop_time_update, calls):
        relation = stop.schedule_relationship if stop is not None else _STOP.SCHEDULED
        if relation == _STOP.SKIPPED:
            continue
        planned = (call.arrival, call.departure) if call else (None, None)
        events = (
            (stop.arrival, stop.departure) if stop is not None and relation != _STOP.NO_DATA else (None, None)
        )
        given = [_estimate(event, due) for event, due in zip(events, planned, strict=True)]
        if any(given):
            for estimate in filter(None, given):
                delay = estimate.delay
                yield estimate
        elif stop is not None or any(due is not None for due in planned):
            delay = delay if stop is None else None
            due = planned[1] if planned[0] is None else planned[0]
            yield _StopEstimate(delay, None if due is None else due + (delay or 0))


def _estimate(event: Any, due: float | None) -> _StopEstimate | None:
    if event is None:
        return None
    due = getattr(event, "scheduled_time", 0) or due
    delay = event.delay if event.HasField("delay") else None
    # The specification has a time take precedence over a delay. A time of 0 is a producer's "none".
    if event.time:
        return _StopEstimate(delay if due is None else event.time - due, event.time)
    return None if delay is None else _StopEstimate(delay, None if due is None else due + delay)


def _aligned(stops: Any, calls: list[Call]) -> Iterator[tuple[Any, Call | None]]:
    """Updates with their calls, and the calls between and after them with None."""
    position = None
    for stop in stops:
        by_sequence = stop.HasField("stop_sequence")
        ahead = (
            at
            for at in range(position or 0, len(calls))
            if (calls[at].sequence == stop.stop_sequence if by_sequence else calls[at].stop == stop.stop_id)
        )
        if (found := next(ahead, None)) is None:
            yield stop, None
            continue
        yield from ((None, call) for call in calls[found if position is None else position : found])
        yield stop, calls[found]
        position = found + 1
    yield from ((None, call) for call in calls[len(calls) if position is None else position :])


def _schedule(update: Any, now: float, timetable: Timetable) -> list[Call]:
    """The calls of this run of the trip, in epoch seconds. Empty if the timetable does not describe it."""
    trip = update.trip
    duplicated = trip.schedule_relationship == TripDescriptor.DUPLICATED
    calls = (
        timetable.calls(trip.trip_id)
        if duplicated or trip.schedule_relationship == TripDescriptor.SCHEDULED
        else []
    )
    times = [time for call in calls for time in (call.departure, call.arrival) if time is not None]
    if not times:
        return []
    run, shift = update.trip_properties if duplicated else trip, 0
    if duplicated or trip.trip_id in timetable.repeating:
        if not (start := re.fullmatch(r"(\d{1,3}):(\d\d):(\d\d)", run.start_time)):
            return []
        shift = 3600 * int(start[1]) + 60 * int(start[2]) + int(start[3]) - times[0]
    try:
        day = date.fromisoformat(run.start_date)
    except ValueError:
        # Of the service days around now, the one on which the middle of the trip is nearest.
        middle = shift + (times[0] + times[-1]) / 2
        day = (datetime.fromtimestamp(now, timetable.zone) - timedelta(seconds=middle - _DAY_S / 2)).date()
    origin = int(timetable.day_start(day)) + shift
    return [
        Call(call.sequence, call.stop, *(None if time is None else origin + time for time in call[2:]))
        for call in calls
    ]
