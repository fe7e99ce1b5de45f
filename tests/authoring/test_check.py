import re

import pytest

from streamapp.errors import StreamappError
from tests.authoring.test_init import SAMPLES, run

LEVELS_APART = "[ a owl:AllDisjointClasses ; owl:members ( :Normal :Elevated :High ) ] ."
MISTAKES = [
    (
        "pack.toml",
        'speed = "speed"',
        'speed = "sped"',
        r"pack.toml: sources.readings.files: .*did you mean 'speed'",
    ),
    ("pack.toml", '"Machine"', '"Machin"', r"pack.toml: sources.readings.class: .*did you mean 'Machine'"),
    ("pack.toml", '"High"]', '"high"]', r"pack.toml: target.levels: .*did you mean 'High'"),
    ("pack.toml", '= "groupMean"', '= "partOf"', r"speed.property: this needs a data property"),
    ("pack.toml", "plant#", "other#", r'set namespace = "https://streamapp.example/plant#"'),
    (
        "pack.toml",
        "speed = {}",
        "speed = { max = 80 }",
        r"ttl: High: a rule can never fire: .* only -inf to 80",
    ),
    (
        "pack.toml",
        "speed = {}",
        "speed = { min = 59, max = 91 }",
        r"sources.readings: \d+ of 100 readings are refused",
    ),
    ("pack.toml", "identity = []", 'carry_forward = "1min"', r"carry_forward: .* make it 10min or more"),
    (
        "pack.toml",
        "[trends]",
        '[drift]\nignore = ["Serge"]\n[trends]',
        r"drift.ignore: .*did you mean 'Surge'",
    ),
    ("pack.toml", "[trends]", "[drift]\nrelative = false\n[trends]", r"drift.epsilon: .*would never fire"),
    ("pack.toml", "[trends]", '[learning.view]\ncontext = ["grop"]\n[trends]', r"view.context: .*'group'"),
    (
        "pack.toml",
        'property = "speed"',
        'property = "speed", between = [2, 1]',
        r"speed.between: no valid value",
    ),
    (
        "ontology.ttl",
        LEVELS_APART,
        "",
        r"target.levels: Normal and Elevated are not disjoint.*ontology.ttl: \[ a",
    ),
    ("ontology.ttl", "minExclusive 90", "minExclusive 95", r"target.levels: .* has no level"),
    (
        "ontology.ttl",
        "### Levels",
        ":Surge rdfs:subClassOf :High, :Normal .",
        r"ttl: Surge: nothing can be of",
    ),
    ("ontology.ttl", "### Levels", ":x a :High, :Normal .", r"ttl: the ontology is inconsistent"),
    ("ontology.ttl", "### Levels", ":High owl:unionOf ( :A :B ) .", r"rewrite it within OWL 2 EL"),
    (
        "ontology.ttl",
        "onProperty :jump",
        "onProperty :jmup",
        r"ttl: Surge: a rule .* jmup; did you mean 'jump'",
    ),
    (
        "ontology.ttl",
        "From :CalmGroup",
        "From :CalmGrup",
        r"ttl: HighAlone: a rule .*did you mean 'CalmGroup'",
    ),
]


@pytest.mark.parametrize(("file", "old", "new", "message"), MISTAKES, ids=[case[2][:30] for case in MISTAKES])
def test_a_mistake_is_named_with_its_file_key_and_mend(tmp_path, file, old, new, message):
    sample, folder = tmp_path / "plain.csv", tmp_path / "plant"
    sample.write_text(SAMPLES["plain.csv"])
    run("init", folder, "--from", sample)
    text = re.sub(r"speed = \{ min.*", "speed = {}", (folder / file).read_text())
    assert old in text
    (folder / file).write_text(text.replace(old, new))

    result = run("check", "--domain", folder, "--data", sample)

    assert isinstance(result.exception, StreamappError)
    assert re.search(message, f"{result.stdout}{result.exception}")


@pytest.mark.parametrize("domain", ["beijing", "dublin"])
def test_the_built_in_packs_are_sound(domain):
    assert run("check", "--domain", domain).exit_code == 0
