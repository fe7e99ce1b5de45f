"""A timetable's routes, and names for them that outlast it."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from streamapp.domains import Pack
from streamapp.sources.gtfs.tables import Folder, extra_table, table

ROUTE = "route"
"""The kind of individual that a route is, in a pack."""

_BASIC_TYPES = {1: 2, 2: 3, 3: 2, 4: 1, 5: 1, 6: 1, 7: 3, 8: 11, 9: 0, 10: 4, 12: 4, 13: 6, 14: 7}
"""By the hundreds of an extended route type, such as 704 for a local bus."""


class Route(NamedTuple):
    agency_id: str
    agency: str
    short_name: str
    long_name: str
    type: int | None

    @property
    def label(self) -> str:
        return self.short_name or self.long_name

    def has_type(self, wanted: int) -> bool:
        """An extended type is also of its family, and of the basic type that it refines.

        >>> [Route("", "", "", "", 704).has_type(wanted) for wanted in (704, 700, 3, 701, 0)]
        [True, True, True, False, False]
        """
        if self.type is None or self.type < 100:
            return wanted == self.type
        return wanted in (self.type, self.type // 100 * 100, _BASIC_TYPES.get(self.type // 100))


def read_routes(folder: Folder, needed: bool = True) -> dict[str, Route]:
    """By id. A timetable with one agency need not say that its routes are that agency's."""
    agencies = table(folder, "agency.txt", [], ["agency_id", "agency_name"]).rows()
    names, sole = dict(agencies), agencies[0] if len(agencies) == 1 else ("", "")
    columns = ["agency_id", "route_short_name", "route_long_name", "route_type"]
    rows = (table if needed else extra_table)(folder, "routes.txt", ["route_id"], columns)
    return {
        route: Route(
            agency or sole[0],
            names.get(agency) or sole[1] or agency,
            short,
            long,
            int(kind) if kind.isdecimal() and len(kind) < 9 else None,
        )
        for route, agency, short, long, kind in rows.iter_rows()
    }


def stable_names(routes: Mapping[str, Route]) -> dict[str, str]:
    """By id, the agency and the short name, and more only where different routes would share those.

    >>> stable_names({"7": Route("e", "Elm", "46A", "Park - Quay", 3), "8": Route("e", "Elm", "", "Owl", 3)})
    {'7': 'Elm: 46A', '8': 'Elm: Owl'}
    """
    choices = {}
    for key, route in routes.items():
        short = f"{route.agency}: {route.label or key}"
        long = f"{short} ({route.long_name})" if route.short_name and route.long_name else short
        choices[key] = short, long, f"{long} (type {route.type})"
    # Routes that agree in every part are one route, listed once for each season or direction.
    users = Counter(name for names in set(choices.values()) for name in set(names))
    return {
        key: next((name for name in names if users[name] == 1), names[-1]) for key, names in choices.items()
    }


def keys_in_pack(pack: Pack, routes: Mapping[str, Route]) -> dict[str, str]:
    """By id, what the pack calls each route."""
    keys = stable_names(routes) if pack.gtfs.route_key == "name" else {route: route for route in routes}
    aliases = pack.aliases.get(ROUTE, {})
    return {route: aliases.get(key, key) for route, key in keys.items()}
