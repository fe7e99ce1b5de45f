"""Finds the call in the timetable that each stop update is about."""

from collections import defaultdict
from collections.abc import Callable, Sequence

from streamapp.sources.gtfs.timetable import DAY_S, Call
from streamapp.sources.gtfs.updates import StopUpdate

EARLINESS_WEIGHT = 3
"""Vehicles run late more readily than early."""
CLEAR_LEAD = 2
"""How many times better one visit to a stop must fit than the next."""


def match_stops(
    stops: Sequence[StopUpdate], calls: Sequence[Call], station: Callable[[str], str]
) -> dict[int, StopUpdate]:
    """The updates that can be matched, by the place of their call. Calls are in epoch seconds."""
    options = _options(stops, calls, station)
    matched: dict[int, StopUpdate] = {}
    last = -1
    for at, (stop, places) in enumerate(zip(stops, options, strict=True)):
        if len(places) > 1:
            following = next((later[0] for later in options[at + 1 :] if len(later) == 1), len(calls))
            places = [place for place in places if last < place < following] or places
        if (place := _visit(stop, places, calls)) is not None and place not in matched:
            matched[place], last = stop, place
    return dict(sorted(matched.items()))


def _options(
    stops: Sequence[StopUpdate], calls: Sequence[Call], station: Callable[[str], str]
) -> list[list[int]]:
    """A stop's id outranks its sequence, which producers often count in a way of their own."""
    numbered = {call.sequence: [place] for place, call in enumerate(calls)}
    visits, stations = defaultdict(list), defaultdict(list)
    for place, call in enumerate(calls):
        visits[call.stop].append(place)
        stations[station(call.stop)].append(place)

    def named(stop: StopUpdate) -> list[int]:
        return visits.get(stop.stop) or stations.get(station(stop.stop), [])

    def miscounted(stop: StopUpdate) -> bool:
        if stop.sequence is None:
            return False
        if stop.stop and named(stop):
            return numbered.get(stop.sequence, [-1])[0] not in named(stop)
        return stop.sequence < calls[0].sequence

    if any(map(miscounted, stops)):
        numbered = {}
    options = []
    for stop in stops:
        counted = [] if stop.sequence is None else numbered.get(stop.sequence, [])
        if stop.stop:
            options.append(counted if counted and named(stop) else named(stop))
        else:
            due = _scheduled_alike(stop, calls)
            options.append(due if due and not set(counted) & set(due) else counted)
    return options


def _scheduled_alike(stop: StopUpdate, calls: Sequence[Call]) -> list[int]:
    """A time less its delay is a scheduled time, which names the stop. A delay of 0 may only mean "none"."""
    due = {event.time - event.delay for event in stop.events if event.time and event.delay}
    return [place for place, call in enumerate(calls if due else ()) if due & {call.arrival, call.departure}]


def _visit(stop: StopUpdate, places: list[int], calls: Sequence[Call]) -> int | None:
    """Of a trip's visits to one stop, that which the update's time fits clearly best."""
    if len(places) < 2:
        return places[0] if places else None
    due = next((event.time - (event.delay or 0) for event in stop.events if event.time), None)
    if due is None:
        return min(places, key=lambda place: abs(calls[place].sequence - (stop.sequence or 0)))

    def misfit(place: int) -> int:
        late = (due - calls[place].arrival + DAY_S // 2) % DAY_S - DAY_S // 2
        return max(late, -EARLINESS_WEIGHT * late)

    best, second, *_ = sorted(places, key=misfit)
    return best if CLEAR_LEAD * misfit(best) <= misfit(second) else None
