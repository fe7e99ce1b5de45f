"""Packs that import an ontology built as SOSA, SSN and SAREF are. Its terms and axioms are invented."""

import json

import pytest

from tests.authoring.test_init import SAMPLES, run
from tests.reasoning.turtle import document

STANDARD = document(
    "@prefix std: <https://standard.example/core/>",
    "std: a owl:Ontology ; <http://purl.org/dc/terms/creator> [ a std:Agent ; std:name 'A group'@en ]",
    "std:hosts a owl:ObjectProperty ; owl:inverseOf std:isHostedBy",
    "std:observes owl:inverseOf std:isObservedBy",
    "std:Sensor rdfs:subClassOf std:System, [ owl:onProperty std:observes ; owl:allValuesFrom std:Property ]",
    "std:Sensor rdfs:subClassOf [ owl:onProperty std:hasFunction ; owl:someValuesFrom std:Sensing ]",
    "std:Meter owl:equivalentClass [ owl:onProperty std:meters ; owl:someValuesFrom std:Commodity ]",
    "std:measures rdfs:domain [ owl:unionOf ( std:Meter std:Gauge ) ]",
    *(f"std:Step{n} rdfs:subClassOf [ owl:onProperty std:input ; owl:minCardinality 1 ]" for n in range(30)),
)
IMPORT = """
@prefix std: <https://standard.example/core/> .
: a owl:Ontology ; owl:imports <https://standard.example/core/> .
:Machine rdfs:subClassOf std:Sensor .
"""


@pytest.fixture
def pack(tmp_path):
    (tmp_path / "plain.csv").write_text(SAMPLES["plain.csv"])
    folder = tmp_path / "plant"
    run("init", folder, "--from", tmp_path / "plain.csv")
    (folder / "standard-3.ttl").write_text(STANDARD)
    add(folder, IMPORT)
    return folder


def add(pack, axioms):
    with (pack / "ontology.ttl").open("a") as file:
        file.write(axioms)


def check(pack, *flags):
    return run("check", "--domain", pack, "--data", pack.parent / "plain.csv", *flags)


def test_check_sums_up_what_is_left_out_and_goes_on_to_the_data(pack):
    result = check(pack, "--allow-unsupported")
    assert result.exit_code == 0, result.stdout
    assert "100 readings" in result.stdout
    assert "34 axioms are left out: cardinalities (30), inverse properties (2)," in result.stdout
    assert "Sensor SubClassOf observes only Property" in result.stdout
    assert "Step1" not in result.stdout
    assert "outside the pack's namespace can never fire: Meter" in result.stdout


def test_without_the_option_it_is_one_mistake_that_names_the_option(pack):
    result = check(pack)
    assert str(result.exception) == "1 mistake to mend"
    assert "--allow-unsupported" in result.stdout


def test_the_packs_own_rules_are_still_checked(pack):
    add(pack, "[ owl:onProperty std:hosts ; owl:someValuesFrom :High ] rdfs:subClassOf :Strained .\n")
    result = check(pack, "--allow-unsupported")
    assert "hosts inverseOf isHostedBy" in result.stdout
    assert (
        "Strained: a rule can never fire: nothing asserts https://standard.example/core/hosts; its inverse"
        in result.stdout
    )
    add(pack, "[ owl:onProperty :sped ; owl:hasValue 3 ] rdfs:subClassOf std:Idle .\n")
    assert "did you mean 'speed'" in check(pack, "--allow-unsupported").stdout


@pytest.mark.slow
def test_it_runs(pack, tmp_path):
    flags = "--data", tmp_path / "plain.csv", "--out", tmp_path / "out", "--allow-unsupported"
    assert run("backtest", "--domain", pack, *flags).exit_code == 0
    forecasts = map(json.loads, (tmp_path / "out/predictions.jsonl").read_text().splitlines())
    assert {forecast["label"] for forecast in forecasts} >= {"Normal", "High"}
