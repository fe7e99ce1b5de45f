"""Packs from timetables, and routes that keep their history from one timetable to the next."""

import shutil

import pytest

from streamapp.authoring.network import network_pack
from streamapp.domains import load_pack
from streamapp.domains.domain import Domain
from streamapp.errors import StreamappError
from streamapp.records import Origin
from streamapp.sources.batches import stamped
from streamapp.sources.gtfs.routes import Route, stable_names
from streamapp.sources.gtfs.timetable import Timetable
from streamapp.sources.messages import watermark
from streamapp.windowing import Ingest
from tests.authoring.test_init import run
from tests.sources.transit import GTFS, at, feed, save, stop, translated, trip, write_gtfs


def renumbered(folder, **ids):
    def changed(text):
        return "\n".join(",".join(ids.get(cell, cell) for cell in row.split(",")) for row in text.split("\n"))

    return write_gtfs(folder, routes=changed(GTFS["routes"]), trips=changed(GTFS["trips"]))


def written(folder, *timetables, route_key="id"):
    files, summary = network_pack(timetables, route_key=route_key)
    for name, text in files.items():
        save(folder / name, text.encode())
    return summary


def polled(folder, timetable, route):
    """The routes of a trip and of an alert, as the feed sends them."""
    poll = feed(
        at("08:05"), trip(stop(2, delay=9), route_id=route), x={"informed_entity": [{"route_id": route}]}
    )
    return [row["route"] for row in translated(save(folder / "poll.pb", poll), Timetable(timetable), folder)]


@pytest.fixture
def old(tmp_path):
    return write_gtfs(tmp_path / "old")


def test_a_zip_gives_a_pack_with_names_and_neighbours(old, tmp_path):
    written(tmp_path, tmp_path / shutil.make_archive(tmp_path / "gtfs", "zip", tmp_path, "old"))
    domain = Domain.load(tmp_path)
    r1, r2, r3 = (domain.pack.individual("route", name) for name in ("r1", "r2", "r3"))
    adjacent = domain.pack.iri("adjacentTo")
    assert [domain.ontology.label(route) for route in (r1, r2)] == ['4"6A', "Night line"]
    assert [domain.reasoner.static_objects(route, adjacent) for route in (r1, r2, r3)] == [{r2}, {r1}, set()]
    assert polled(tmp_path, old, "r1") == ["r1", "r1"]


def test_a_route_that_is_known_by_name_needs_no_new_pack(old, tmp_path):
    written(tmp_path, old, route_key="name")
    swapped = renumbered(tmp_path / "new", r1="r3", r3="r1")
    assert polled(tmp_path, old, "r1") == polled(tmp_path, swapped, "r3") == ['Elm: 4"6A'] * 2
    with pytest.raises(StreamappError, match="give --gtfs"):
        translated(tmp_path / "poll.pb", None, tmp_path)


def test_a_history_that_began_under_ids_goes_on_under_them(old, tmp_path):
    new = renumbered(tmp_path / "new", r1="n1", r2="r3", r3="n3")
    summary = written(tmp_path, old, new)
    assert "3 routes go on" in summary
    assert "pass from one route to another: r3" in summary
    assert polled(tmp_path, new, "n1") == ["r1", "r1"]
    assert polled(tmp_path, new, "r3") == ["r2", "r2"]
    assert polled(tmp_path, renumbered(tmp_path / "next", r1="x1"), "x1") == ["r1", "r1"]


def test_routes_that_share_a_short_name_stay_apart():
    rail = [("rail", "North", 2), ("rail", "South", 2), ("rail", "South", 2), ("1", "", 0), ("1", "", 3)]
    names = stable_names({str(number): Route("", "Elm", *rest) for number, rest in enumerate(rail)})
    assert list(names.values()) == [
        *("Elm: rail (North)", "Elm: rail (South)", "Elm: rail (South)"),
        *("Elm: 1 (type 0)", "Elm: 1 (type 3)"),
    ]


def test_aliases_give_the_snapshots_that_the_old_ids_would():
    def snapshot(route, aliases):
        pack = load_pack("dublin", {"aliases": {"route": aliases}})
        ingest, origin = Ingest(pack), Origin("t", 0, 0)
        sent = {
            "bus": [{"route": route, "delay_s": 9}, {"route": "r1", "delay_s": 1}],
            "incident": [{"incident": "n1", "route": route, "severity": "low"}],
        }
        for source, rows in sent.items():
            assert not ingest.feed(
                source, stamped(pack, source, "dublin", rows, at("08:05"))[0].payload, origin
            )
        end = watermark("bus", "dublin", at("08:10")).payload
        (closed,) = [record for source in pack.sources for record in ingest.feed(source, end, origin)]
        return closed.observations

    assert snapshot("n1", {"n1": "r1"}) == snapshot("r1", {}) != snapshot("n1", {})


@pytest.mark.parametrize(
    ("aliases", "message"),
    [({"rout": {}}, "did you mean 'route'"), ({"route": {"a": "b", "b": "c"}}, "is an alias itself")],
)
def test_a_mistake_in_the_aliases_is_named(aliases, message):
    with pytest.raises(StreamappError, match=message):
        load_pack("dublin", {"aliases": aliases})


def test_check_says_how_many_routes_in_the_data_the_timetable_lacks(old, tmp_path):
    pack, new = tmp_path / "pack", renumbered(tmp_path / "new", r1="n1", r2="n2")
    written(pack, old)
    rows = [f"{at('08:05')}000000,{route},0,,,1,,,,,60,,,," for route in ("n1", "n2", "r3")]
    data = save(tmp_path / "siri.csv", "\n".join(rows).encode())
    polls = save(tmp_path / "polls/1.pbf", feed(at("08:05"), trip(own=1, route_id="n1"))).parent

    def said(*flags):
        return run("check", "--domain", pack, *flags).stdout

    assert "the timetable lacks 2 of the 3 routes in the data: n1, n2." in said("--data", data)
    assert "the timetable lacks 1 of the 1 routes in the data" in said("--data", polls)
    assert "the pack lacks 2 of the 3 routes in the timetable" in said("--gtfs", new)
    written(pack, old, new)
    assert "lacks" not in said("--data", data, "--gtfs", new)


def test_init_takes_several_timetables_and_a_key(old, tmp_path):
    new = renumbered(tmp_path / "new", r3="n3")
    run("init", tmp_path / "pack", "--gtfs", old, "--gtfs", new, "--route-key", "name")
    aliases = load_pack(tmp_path / "pack").aliases["route"]
    assert aliases["r3"] == aliases["n3"] == "Oak: 7"
