"""What `init` sets up for usual values, and what `check` says of situations."""

import pytest

from streamapp import StreamappError
from streamapp.authoring.countries import choose_holidays
from streamapp.authoring.situations import idle_situations
from streamapp.domains import load_pack
from tests.kafka.deployment import streamapp
from tests.usual.shop import shop

STRAY = """:Strike a owl:Class .
[ a owl:Restriction ; owl:onProperty :stage ; owl:hasValue "Shut" ] rdfs:subClassOf :ShutNotice .
:ShutNotice a owl:Class ."""


@pytest.mark.parametrize(
    ("name", "finding"),
    [
        ("Limited", None),
        ("Strike", ("Strike can never hold: nothing", True)),
        ("ShutNotice", ("ShutNotice can never hold for a machine", True)),
        ("Stalled", ("Stalled follows only from readings", False)),
    ],
)
def test_a_situation_that_cannot_hold_or_be_foreseen_is_found(name, finding, tmp_path):
    domain = shop(tmp_path, [name], STRAY)
    found = list(idle_situations(domain.pack, domain.ontology))
    assert len(found) == bool(finding)
    assert all(mistake.message.startswith(finding[0]) and serious == finding[1] for mistake, serious in found)


def test_init_names_the_holidays_of_the_time_zone_and_says_so(tmp_path):
    rows = [f"2025-01-06 {hour:02}:00,{site},{hour * 3 % 17}" for hour in range(24) for site in "ab"]
    (tmp_path / "in.csv").write_text("\n".join(["time,site,load", *rows]))
    options = ["--from", tmp_path / "in.csv", "--timezone", "Europe/Berlin", "--region", "BY"]
    done = streamapp("init", tmp_path / "pack", *options)
    assert "Public holidays are those of DE BY, going by the time zone" in done.stdout, done.stderr
    holidays = load_pack(tmp_path / "pack").holidays
    assert (holidays.country, holidays.region) == ("DE", "BY")


def test_a_zone_of_no_country_gets_no_holidays_and_a_wrong_country_is_refused():
    assert choose_holidays(None, None, "UTC")[0].startswith("#")
    with pytest.raises(StreamappError, match="--country: no holidays are known for 'XX'"):
        choose_holidays("xx", None, "UTC")
