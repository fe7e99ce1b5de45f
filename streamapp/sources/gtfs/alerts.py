"""Alerts of a GTFS-Realtime feed as incidents on routes."""

from typing import Any, NamedTuple

from google.transit.gtfs_realtime_pb2 import Alert

from streamapp.sources.gtfs.timetable import Timetable
from streamapp.sources.gtfs.trips import SkippedError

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
    routes = {route for selector in alert.informed_entity for route in _routes(selector, timetable)}
    if not routes:
        raise SkippedError("alerts that name no route")
    if alert.severity_level == Alert.UNKNOWN_SEVERITY:
        # One closed stop or cancelled trip is "no service" too, but the route runs on.
        whole_route = any(not (one.stop_id or one.trip.trip_id) for one in alert.informed_entity)
        severe = whole_route and alert.effect in _GRAVE
    else:
        severe = alert.severity_level == Alert.SEVERE
    # The older active_period may also cover the time in which riders are only being told.
    periods = tuple((period.start, period.end) for period in alert.impact_period or alert.active_period)
    return Incident(name, tuple(sorted(routes)), "high" if severe else "low", periods)


def _routes(selector: Any, timetable: Timetable | None) -> list[str]:
    if route := selector.route_id or selector.trip.route_id:
        return [route]
    if timetable is None:
        return []
    if selector.trip.trip_id:
        return [timetable.routes[selector.trip.trip_id]] if selector.trip.trip_id in timetable.routes else []
    return timetable.serving.get(selector.stop_id, [])
