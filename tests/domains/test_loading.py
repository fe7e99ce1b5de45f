import pytest

from streamapp.domains import load_pack
from streamapp.domains.domain import Domain
from streamapp.errors import StreamappError

PREFIXES = """
@prefix : <https://streamapp.example/dublin#> .
@prefix owl: <http://www.w3.org/2002/07/owl#> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
"""


def extension(folder, turtle):
    (folder / "more.ttl").write_text(PREFIXES + turtle)
    (folder / "pack.toml").write_text('format = 1\nextends = "dublin"\nontology = ["more.ttl"]\n')
    return folder


@pytest.mark.parametrize(
    ("name", "bounds"), [("beijing", [35, 75, 115, 150, 250]), ("dublin", [60, 180, 300, 600])]
)
def test_the_ontology_holds_the_published_thresholds(name, bounds):
    domain = Domain.load(name)
    assert list(domain.bounds) == bounds


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (
            {"window": {"Lateness": "1s"}},
            "window.Lateness: unknown setting 'Lateness'; did you mean 'lateness'",
        ),
        ({"window": {"size": 600}}, "window.size: 600 is not a duration"),
        ({"window": {"size": "7min"}}, "target.horizons: 30min is not a whole number of windows"),
        ({"name": "my city"}, "name: .* letters, digits"),
        ({"timezone": "Dublin"}, "timezone: unknown zone"),
        ({"target": {"measure": "dealy"}}, "did you mean 'delay'"),
        (
            {"sources": {"bus": {"fields": {"delay_s": {"min": "x"}}}}},
            "sources.bus.fields.delay_s.min: Expected",
        ),
        ({"sources": {"bus": {"measures": {"trip": {}}}}}, "sources.bus.measures.trip: trip is text"),
        ({"sources": {"tram": {"key": "route"}}}, "sources.tram.class: this setting is required"),
        ({"trends": {"t": {"kind": "rout", "of": "delay", "over": "1h"}}}, "trends.t.kind: unknown kind"),
        ({"drift": {"relative": False}}, "drift.epsilon: .* would never fire"),
        ({"target": {"levels": ["Low", "Free", "Moderate", "Heavy", "Stopped"]}}, "target.levels: no valid"),
        ({"target": {"levels": ["Free", "Low"]}}, "target.levels: .* has no level"),
    ],
)
def test_a_mistake_names_its_file_and_key(overrides, message):
    with pytest.raises(StreamappError, match=rf"pack\.toml: .*{message}"):
        Domain.load("dublin", overrides)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("format = 2", "format = 1"),
        ("format = 1\nname = ", "not TOML"),
        ('format = 1\nextends = "."', "circle"),
        ('format = 1\nextends = "paris"', "no domain 'paris'"),
    ],
)
def test_a_pack_that_cannot_be_read_says_why(tmp_path, text, message):
    (tmp_path / "pack.toml").write_text(text)
    with pytest.raises(StreamappError, match=message):
        load_pack(tmp_path)


def test_a_pack_saved_on_windows_loads(tmp_path):
    (tmp_path / "pack.toml").write_bytes(b'\xef\xbb\xbfformat = 1\r\nextends = "dublin"\r\nname = "cork"\r\n')
    assert load_pack(tmp_path).name == "cork"


def test_unsupported_axioms_are_refused_unless_allowed(tmp_path):
    folder = extension(tmp_path, ":Route rdfs:subClassOf [ a owl:Class ; owl:unionOf ( :Free :Late ) ] .")
    with pytest.raises(StreamappError, match=r"(?s)--allow-unsupported.*Route"):
        Domain.load(folder)
    assert len(Domain.load(folder, allow_unsupported=True).ontology.unsupported) == 1


def test_the_fingerprint_follows_the_pack_its_ontology_and_the_release(tmp_path, monkeypatch):
    plain = Domain.load("dublin").fingerprint
    assert Domain.load(extension(tmp_path, "")).fingerprint == plain
    others = {
        Domain.load(extension(tmp_path, ":Late rdfs:subClassOf :Watched .")).fingerprint,
        Domain.load(extension(tmp_path, ':Free rdfs:label "Early" .')).fingerprint,
        Domain.load("dublin", {"learning": {"seed": 1}}).fingerprint,
    }
    monkeypatch.setattr("streamapp.domains.domain.VERSION", "9")
    assert len({plain, Domain.load("dublin").fingerprint, *others}) == 5
