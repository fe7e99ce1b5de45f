"""Where a trip is: whether it has started or finished, and its delay at the next stop."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from streamapp.sources.gtfs.timetable import Call
from streamapp.sources.gtfs.updates import Event, SkippedError, StopUpdate

NOT_STARTED = "trips that have not started"
FINISHED = "finished trips"
NO_PREDICTION = "trips without a prediction"

MAX_EARLY_S = 1800
"""No vehicle keeps this far ahead of its timetable. A clock that missed summer time does."""
MAX_TO_NEXT_STOP_S = 1800
"""With neither a timetable nor a start time, a trip whose first stop is further off has not started."""
MAX_SINCE_LAST_STOP_S = 600
"""Without a timetable, a feed that names one stop at a time has this long to name the next."""


class Estimate(NamedTuple):
    """When the vehicle arrives at or leaves a stop, and how late that is."""

    time: int | None
    delay: int | None
    rough: bool = False
    """The delay is against an interpolated time."""


def by_timetable(
    calls: Sequence[Call], matched: Mapping[int, StopUpdate], own_delay: int | None, now: float
) -> Estimate:
    """At the next stop. `own_delay` is the trip's, which holds only where no stop gives one."""
    _refuse_shifted_clock(calls, matched)
    served = [place for place in range(len(calls)) if place not in matched or not matched[place].skipped]
    if not served:
        raise SkippedError("trips that skip every stop")
    first_told = next((place for place in served if place in matched), None)
    if first_told is None and own_delay is None:
        raise SkippedError(NO_PREDICTION)
    told = served[served.index(first_told) if first_told else 0 :]
    estimates = _along([(calls[place], matched.get(place)) for place in told], own_delay, now)
    _refuse_early(estimates)
    if _departure(calls[served[0]], matched.get(served[0]), estimates[0], first_told is None) > now:
        raise SkippedError(NOT_STARTED)
    ahead = [estimate for estimate in estimates if estimate.time is not None and estimate.time >= now]
    if not ahead:
        raise SkippedError(FINISHED)
    if ahead[0].delay is None:
        raise SkippedError(NO_PREDICTION)
    exact = (estimate for estimate in ahead if estimate.delay is not None and not estimate.rough)
    return next(exact, ahead[0])


def _along(
    stops: Sequence[tuple[Call, StopUpdate | None]], own_delay: int | None, now: float
) -> list[Estimate]:
    """Each arrival and departure at these stops. A delay holds until the next update."""
    estimates: list[Estimate] = []
    assumed: list[Estimate] = []
    carried = Estimate(None, None)
    for call, stop in stops:
        given = _given(stop, call) if stop else []
        if stop:
            carried = given[-1] if given else Estimate(None, None)
        if not given:
            late = own_delay if carried.delay is None else carried.delay
            assumed.append(Estimate(call.arrival + (late or 0), late, carried.rough))
            continue
        # A vehicle that has reached this stop has passed those before it, whatever was assumed of them.
        estimates += assumed if (given[0].time or now) >= now else []
        # A trip ends on arrival, however long the vehicle then stands there.
        estimates += given[:1] if call is stops[-1][0] else given
        assumed = []
    return estimates + assumed


def _given(stop: StopUpdate, call: Call) -> list[Estimate]:
    pairs = (stop.arrival, call.arrival), (stop.departure, call.departure)
    return [_against(event, event.scheduled or due, call.interpolated) for event, due in pairs if event]


def _against(event: Event, due: int, interpolated: bool) -> Estimate:
    if event.time is None:
        return Estimate(due + (event.delay or 0), event.delay)
    if interpolated and event.delay is not None:
        return Estimate(event.time, event.delay)
    # The specification has a time take precedence over a delay.
    return Estimate(event.time, event.time - due, interpolated and not event.scheduled)


def _departure(call: Call, stop: StopUpdate | None, first: Estimate, whole_trip: bool) -> int:
    """When the trip leaves its first stop."""
    if stop and stop.departure:
        return _given(stop, call)[-1].time or call.departure
    late = first.delay or 0
    # A delay further on may have arisen on the way, so it does not put off the start.
    return call.departure + (late if stop or whole_trip else min(late, 0))


def _refuse_shifted_clock(calls: Sequence[Call], matched: Mapping[int, StopUpdate]) -> None:
    gaps = {
        event.time - event.delay - due
        for place, stop in matched.items()
        for event, due in ((stop.arrival, calls[place].arrival), (stop.departure, calls[place].departure))
        if event and event.time and event.delay is not None and not calls[place].interpolated
    }
    if gaps and all(abs(gap) > 60 and (gap + 60) % 3600 <= 120 for gap in gaps):
        raise SkippedError("trips whose times and delays are whole hours apart")


def _refuse_early(estimates: Iterable[Estimate]) -> None:
    delays = [estimate.delay for estimate in estimates if estimate.delay is not None]
    if delays and max(delays) <= -MAX_EARLY_S:
        raise SkippedError("trips that are implausibly early throughout")


def by_feed_alone(
    stops: Sequence[StopUpdate], own_delay: int | None, start: int | None, now: float
) -> Estimate:
    """At the next stop, as far as that shows without a timetable. `start` is the scheduled one, if given."""
    served = [stop for stop in stops if not stop.skipped]
    estimates = [estimate for stop in served for estimate in _stated(stop)] or [Estimate(None, own_delay)]
    _refuse_early(estimates)
    passed = max((at for at, one in enumerate(estimates, 1) if one.time and one.time < now), default=0)
    if not _has_started(served, estimates, passed, start, now):
        raise SkippedError(NOT_STARTED)
    # A feed that keeps past stops would list those to come too, if there were any.
    patience = MAX_SINCE_LAST_STOP_S if len(served) == 1 else 0
    if served and now - (_leaves(served[-1]) or now) > patience:
        raise SkippedError(FINISHED)
    found = estimates[min(passed, len(estimates) - 1)]
    if found.delay is None and own_delay is None:
        raise SkippedError("trips with a time but no timetable" if found.time else NO_PREDICTION)
    return Estimate(found.time, own_delay) if found.delay is None else found


def _stated(stop: StopUpdate) -> list[Estimate]:
    return [
        _against(event, event.scheduled, False) if event.scheduled else Estimate(event.time, event.delay)
        for event in stop.events
    ] or [Estimate(None, None)]


def _leaves(stop: StopUpdate) -> int | None:
    """The latest time that is given for this stop."""
    return max((one.time for one in _stated(stop) if one.time), default=None)


def _has_started(
    served: Sequence[StopUpdate], estimates: Sequence[Estimate], passed: int, start: int | None, now: float
) -> bool:
    sequences = [stop.sequence for stop in served[:2]]
    at_origin = bool(served) and sequences[0] in (0, 1) and len(set(sequences)) == len(sequences)
    first = _stated(served[0])[-1] if at_origin else estimates[0]
    if at_origin and (leaves := _leaves(served[0])):
        return leaves <= now
    if passed:
        return True
    # A stop that comes well before the start shows that the start was read in the wrong zone.
    if start is not None and (first.time or start) > start - MAX_EARLY_S:
        late = first.delay or 0
        return start + (late if at_origin or not served else min(late, 0)) <= now
    return (first.time or now) <= now + MAX_TO_NEXT_STOP_S
