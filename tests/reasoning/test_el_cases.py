"""The suites of ELK, Whelk and the W3C, with HermiT's answers."""

import json

from streamapp.reasoning import load_ontology
from streamapp.reasoning.answer import Answer


def facts(answer):
    types = {(who, cls) for who, classes in answer["types"].items() for cls in classes}
    return types | {tuple(role) for role in answer["roles"]}


def verdict(case, expected):
    got = json.loads(Answer(load_ontology([case / "ontology.ttl"])).as_json())
    if expected["consistent"]:
        sound = got["consistent"] and facts(got) <= facts(expected)
        complete = sound and facts(got) == facts(expected)
    else:
        sound, complete = True, not got["consistent"]
    return "right" if complete else "declared" if sound and got["unsupported"] else "wrong"


def test_every_el_case_is_right_and_no_other_case_is_wrong(data):
    cases = {path.parent: json.loads(path.read_text()) for path in data.glob("el-cases/*/expected.json")}
    assert len(cases) == 198
    failures = {
        case.name: found
        for case, expected in cases.items()
        if (found := verdict(case, expected))
        not in (["right"] if expected["owl2_el"] else ["right", "declared"])
    }
    assert failures == {}


def test_the_smog_ontology_loads_and_lists_what_is_left_out(data):
    ontology = load_ontology([data / "feeds" / "smog.owl"])
    assert "hasAir is Functional (outside OWL 2 EL)" in ontology.unsupported
    assert any(" exactly 1 " in axiom for axiom in ontology.unsupported)
    assert not any("_:" in axiom or "http" in axiom for axiom in ontology.unsupported)
    assert json.loads(Answer(ontology).as_json())["unsupported"] == ontology.unsupported
