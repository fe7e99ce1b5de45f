"""A pack that extends dublin with the routes of a GTFS feed."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import permutations
from pathlib import Path

import polars as pl
from rdflib import RDFS, Graph, Literal, URIRef

from streamapp.authoring.countries import choose_holidays
from streamapp.domains import load_pack
from streamapp.domains.pack import FORMAT
from streamapp.sources.gtfs.timetable import Timetable, agency_zone, open_gtfs, pieces

MIN_SHARED_STOPS = 3
MAX_NEIGHBOURS = 4


def network_pack(
    path: Path, country: str | None = None, region: str | None = None
) -> tuple[dict[str, str], str]:
    """The pack's files by name, and a line about what they hold."""
    pack, graph = load_pack("dublin"), Graph()
    names = ["route_short_name", "route_long_name"]
    with open_gtfs(path) as folder:
        routes = pl.concat(pieces(folder, "routes.txt", ["route_id", *names], names))
        zone, timed = agency_zone(folder), (folder / "stop_times.txt").is_file()

    def node(route: str) -> URIRef:
        return URIRef(pack.individual("route", route))

    for route, short, long in routes.iter_rows():
        if short or long:
            graph.add((node(route), RDFS.label, Literal(short or long)))
    links = neighbours(Timetable(path).serving.values()) if timed else {}
    for route, others in links.items():
        for other in others:
            graph.add((node(route), URIRef(pack.iri("adjacentTo")), node(other)))
    graph.bind("", pack.namespace)
    graph.bind("route", pack.prefix("route"))
    settings = f'format = {FORMAT}\nextends = "dublin"\nontology = ["network.ttl"]\ntimezone = "{zone.key}"\n'
    holidays, days_off = choose_holidays(country, region, zone.key)
    settings += f"\n{holidays}\n"
    linked = (
        f"{len(links):,} with neighbours" if timed else "none with neighbours, as there is no stop_times.txt"
    )
    return {
        "pack.toml": settings,
        "network.ttl": graph.serialize(),
    }, f"It has {len(routes):,} routes, {linked}. {days_off}"


def neighbours(routes_by_stop: Iterable[list[str]]) -> dict[str, list[str]]:
    """For each route, those that it shares the most stops with. One interchange makes no neighbours.

    >>> neighbours([["1", "2"], ["1", "2"], ["1", "2", "3"]])
    {'1': ['2'], '2': ['1']}
    """
    shared = Counter(pair for routes in routes_by_stop for pair in permutations(routes, 2))
    found: dict[str, list[str]] = defaultdict(list)
    for (route, other), count in sorted(shared.items(), key=lambda item: (-item[1], item[0])):
        if count >= MIN_SHARED_STOPS and len(found[route]) < MAX_NEIGHBOURS:
            found[route].append(other)
    return dict(found)
