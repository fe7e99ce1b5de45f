"""A simulated shop with a daily rhythm, quieter weekends, and closures that are announced ahead."""

import math
import random
from datetime import UTC, datetime, timedelta

from streamapp import LocalPipeline, Prediction
from tests.learning.plant import plant

MONDAY = datetime(2025, 1, 6, tzinfo=UTC)
AXIOMS = """
:Notice a owl:Class . :stage a owl:DatatypeProperty . :about a owl:ObjectProperty .
:Limited a owl:Class ; rdfs:label "limited" .
:Slowed a owl:Class ; rdfs:label "slowed" ; rdfs:subClassOf :Limited .
:Shut a owl:Class ; rdfs:label "shut" ; rdfs:subClassOf :Limited ; owl:disjointWith :Slowed .
""" + "".join(
    f"""[ a owl:Restriction ; owl:onProperty :about ; owl:someValuesFrom
    [ a owl:Restriction ; owl:onProperty :stage ; owl:hasValue "{stage}" ] ] rdfs:subClassOf :{stage} ."""
    for stage in ("Slowed", "Shut")
)
NOTICES = {
    "key": "notice",
    "class": "Notice",
    "known_ahead": True,
    "fields": {"machine": {"type": "text", "required": True}, "stage": {"type": "text"}, "load": {}},
    "measures": {
        "machine": {"aggregate": "last", "link": "machine", "property": "about", "reverse": True},
        "stage": {"aggregate": "last", "property": "stage"},
        "load": {},
    },
}


def shop(folder, situations=("Shut", "Slowed", "Limited"), axioms="", **overrides):
    settings = {
        "window": {"size": "1h"},
        "target": {"horizons": ["6h"], "unit": "°C"},
        "sources": {"notices": NOTICES},
        "usual": {"situations": list(situations)},
    }
    return plant(folder, axioms=AXIOMS + axioms, overrides=settings | overrides)


def at(hour):
    return MONDAY + timedelta(hours=hour)


def notice(known, start, end=None, name="n", machine="a", **fields):
    period = {"valid_from": at(start), "valid_until": end and at(end)}
    return {"time": at(known), "notice": name, "machine": machine, **period, **(fields or {"stage": "Shut"})}


def rhythm(hour):
    return 50 + 20 * math.sin(2 * math.pi * hour / 24) - 10 * (hour // 24 % 7 >= 5)


def run(domain, hours, notices=(), heat=lambda hour, machine: rhythm(hour), noise=0.5, machines="ab"):
    """Every record, by the hour of its window. Notices are fed in the hour in which they became known."""
    pipeline, rng, records = LocalPipeline(domain), random.Random(0), {}
    for hour in range(hours):
        if due := [one for one in notices if at(hour) <= one["time"] < at(hour + 1)]:
            assert pipeline.feed("notices", due) == []
        values = {name: heat(hour, name) for name in machines}
        readings = [
            {"time": at(hour), "machine": name, "heat": value + rng.gauss(0, noise)}
            for name, value in values.items()
            if value is not None
        ]
        records[hour] = pipeline.feed("sensors", readings) + pipeline.advance(at(hour + 1))
    return records


def forecast(records, hour, entity="a"):
    return next(r for r in records[hour] if isinstance(r, Prediction) and r.entity == entity)
