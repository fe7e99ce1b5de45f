"""Alerts of a GTFS-Realtime feed as incidents on routes."""

import itertools
from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

from google.transit.gtfs_realtime_pb2 import Alert

from streamapp.sources.gtfs.routes import Route
from streamapp.sources.gtfs.timetable import Timetable
from streamapp.sources.gtfs.updates import SkippedError

_HARMLESS = (Alert.ADDITIONAL_SERVICE, Alert.NO_EFFECT, Alert.ACCESSIBILITY_ISSUE)
_GRAVE = (Alert.NO_SERVICE, Alert.SIGNIFICANT_DELAYS)


class Incident(NamedTuple):
    name: str
    routes: tuple[str, ...]
    severity: str
    periods: tuple[tuple[int, int], ...]
    """Each from its start up to its end, where 0 is open."""

    def active(self, now: float) -> bool:
        return not self.periods or any(start <= now and (not end or now < end) for start, end in self.periods)


def incident(name: str, alert: Any, timetable: Timetable | None) -> Incident:
    if alert.effect in _HARMLESS:
        raise SkippedError("alerts that delay nothing")
    selected = [(selector, _routes(selector, timetable)) for selector in alert.informed_entity]
    routes = {route for _, reached in selected for route in reached}
    if not routes:
        raise SkippedError(
            "alerts that fit no route of the timetable" if timetable else "alerts that name no route"
        )
    if alert.severity_level == Alert.UNKNOWN_SEVERITY:
        # One closed stop or cancelled trip is "no service" too, but the route runs on.
        whole_route = any(
            reached and not (one.stop_id or one.trip.trip_id or one.trip.start_time)
            for one, reached in selected
        )
        severe = whole_route and alert.effect in _GRAVE
    else:
        severe = alert.severity_level == Alert.SEVERE
    # The older active_period may also cover the time in which riders are only being told.
    periods = tuple((period.start, period.end) for period in alert.impact_period or alert.active_period)
    return Incident(name, tuple(sorted(routes)), "high" if severe else "low", periods)


def _routes(selector: Any, timetable: Timetable | None) -> set[str]:
    """Those that fit every part of the selector."""
    named = str(selector.route_id or selector.trip.route_id)
    if timetable is None:
        return {named} if named else set()
    # An agency that the timetable does not know may be its own under another id, so it rules nothing out.
    agency = selector.agency_id if selector.agency_id in timetable.agency_ids else ""
    typed = selector.HasField("route_type")
    if named:
        # Its stop is not held against it, since a diversion calls at stops off its usual way.
        routes = {named}
    elif trip := selector.trip.trip_id:
        routes = {timetable.route_of_trip[trip]} if trip in timetable.route_of_trip else set()
    elif selector.stop_id:
        routes = timetable.routes_at(selector.stop_id)
    elif selector.agency_id and not agency and timetable.agency_ids:
        routes = set()
    else:
        routes = set(timetable.routes) if selector.agency_id or typed else set()

    def fits(route: Route) -> bool:
        of_agency = not agency or route.agency_id == agency
        return of_agency and (not typed or route.has_type(selector.route_type))

    return {name for name in routes if name not in timetable.routes or fits(timetable.routes[name])}


class AlertNames:
    """An entity's id is unique only within its feed. The first alert to have one keeps it as its name."""

    def __init__(self) -> None:
        self._given: dict[str, dict[tuple[str, int], str]] = {}

    def name(self, origin: str, incidents: Iterable[Incident]) -> list[Incident]:
        """Takes all that a feed now lists, named by their ids. Each keeps its name while it is listed."""
        before, seen = self._given.get(origin, {}), Counter[str]()
        taken = {name for names in self._given.values() for name in names.values()}
        names: dict[tuple[str, int], str] = {}
        named = []
        for one in incidents:
            seen[one.name] += 1
            key = one.name, seen[one.name]
            numbered = (f"{one.name}#{number}" for number in itertools.count(max(2, key[1])))
            choices = itertools.chain([one.name], numbered)
            names[key] = before.get(key) or next(name for name in choices if name and name not in taken)
            taken.add(names[key])
            named.append(one._replace(name=names[key]))
        self._given[origin] = names
        return named
