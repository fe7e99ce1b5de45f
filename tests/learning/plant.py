"""A third domain with a minimal pack and simulated readings: machines that heat up when their fan stops."""

import numpy as np

from streamapp.domains.domain import Domain
from streamapp.pipeline import Pipeline
from streamapp.records import Prediction, Scores, Snapshot
from streamapp.times import to_datetime

NS = "https://example.org/plant#"
WINDOW_S = 600
START = 1_700_000_400
PACK = f"""
format = 1
name = "plant"
ontology = ["ontology.ttl"]
namespace = "{NS}"
window = {{ size = "10min" }}

[target]
kind = "machine"
measure = "heat"
levels = ["Cool", "Warm", "Hot"]
horizons = ["20min", "1h"]

[sources.sensors]
key = "machine"
class = "Machine"
fields = {{ heat = {{}}, fan = {{}} }}
measures = {{ heat = {{ property = "heat" }}, fan = {{ property = "fan" }} }}
"""


def within(name, measure, **facets):
    limits = " ".join(f"[ xsd:{facet} {value:f} ]" for facet, value in facets.items())
    span = f"[ a rdfs:Datatype ; owl:onDatatype xsd:decimal ; owl:withRestrictions ( {limits} ) ]"
    restriction = f"[ a owl:Restriction ; owl:onProperty :{measure} ; owl:someValuesFrom {span} ]"
    return f"{restriction} rdfs:subClassOf :{name} .\n"


def plant(folder, *, axioms="", offset=0, scale=1, overrides=None, **learning):
    low, high = offset + 40 * scale, offset + 60 * scale
    folder.mkdir(exist_ok=True)
    (folder / "pack.toml").write_text(PACK)
    (folder / "ontology.ttl").write_text(
        f"""@prefix : <{NS}> . @prefix owl: <http://www.w3.org/2002/07/owl#> .
        @prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
        @prefix xsd: <http://www.w3.org/2001/XMLSchema#> .
        :Machine a owl:Class . :heat a owl:DatatypeProperty . :fan a owl:DatatypeProperty .
        [ a owl:AllDisjointClasses ; owl:members ( :Cool :Warm :Hot ) ] .
        """
        + within("Cool", "heat", maxInclusive=low)
        + within("Warm", "heat", minExclusive=low, maxInclusive=high)
        + within("Hot", "heat", minExclusive=high)
        + within("Stalled", "fan", maxInclusive=0.5)
        + within("Aired", "fan", minExclusive=0.5)
        + axioms
    )
    return Domain.load(folder, (overrides or {}) | ({"learning": learning} if learning else {}))


def snapshot(window, readings):
    start = to_datetime(START + window * WINDOW_S)
    return Snapshot(
        id=str(window),
        stream="plant",
        window_start=start,
        window_s=WINDOW_S,
        readings=len(readings),
        observations={"sensors": readings},
    )


def snapshots(windows, machines=6, *, offset=0, scale=1, seed=0):
    random = np.random.default_rng(seed)
    heat, fan, made = np.full(machines, 50.0), random.random(machines) < 0.5, []
    for window in range(windows):
        heat += 0.2 * (np.where(fan, 25, 75) - heat) + random.normal(size=machines)
        fan ^= random.random(machines) < 0.08
        values = zip((offset + scale * heat).tolist(), fan.astype(float).tolist(), strict=True)
        made.append(snapshot(window, {f"m{n}": {"heat": h, "fan": f} for n, (h, f) in enumerate(values)}))
    return made


def run(domain_or_pipeline, stream):
    """The predictions, and the last scores."""
    pipeline = domain_or_pipeline
    if isinstance(pipeline, Domain):
        pipeline = Pipeline(pipeline, "plant")
    records = [record for one in stream for record in pipeline.process(one)]
    scores = [record for record in records if isinstance(record, Scores)]
    return [record for record in records if isinstance(record, Prediction)], scores[-1]
