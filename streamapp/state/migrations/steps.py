"""The steps from each version of a stage to the next.

A step describes the past, so it works on plain data and calls none of the stages' own code.
"""

import math
from collections.abc import Callable
from typing import Any

import msgspec
import numpy as np

from streamapp.domains.resolved import Settings
from streamapp.state.encoding import State
from streamapp.times import Duration


def migrate(stages: State) -> tuple[State, set[str]]:
    """One stream's stages at their present versions, and the names of those that were older."""
    stages, migrated = dict(stages), set()
    for name, version, step in _STEPS:
        if name in stages and stages[name]["version"] == version:
            stages[name] = stages[name] | {"version": version + 1, "data": step(stages[name])}
            migrated.add(name)
    return stages, migrated


def _let_entities_vote(windows: State) -> State:
    """Version 1 followed a source's latest time, and did not note where open readings had come from."""
    window = windows["settings"]["window"]
    size, lateness = Duration.parse(window["size"]), Duration.parse(window["lateness"])
    streams = {}
    for stream, own in windows["data"]["streams"].items():
        clocks, heard = {}, {}
        for source, (latest, declared, unconfirmed) in own["clocks"].items():
            passed = (latest - lateness) // size * size if math.isfinite(latest) else latest
            majority = latest if math.isfinite(latest) or unconfirmed is None else unconfirmed
            clocks[source] = {"front": latest, "majority": majority, "passed": passed, "declared": declared}
            if math.isfinite(majority):
                heard[source] = majority
        streams[stream] = {
            **own,
            **dict.fromkeys(("settled_until", "last_filled"), own["closed_until"]),
            "clocks": msgspec.msgpack.encode(clocks),
            "heard": heard,
            "open": [
                (start, source, _with_origins(start, source, old)) for start, source, old in own["open"]
            ],
            **{name: [] for name in ("amendable", "late", "stale")},
        }
    return {"streams": streams}


def _with_origins(start: int, source: str, bucket: State) -> State:
    """Each run gets an origin that is its own, and that no record has."""
    runs, facts = (msgspec.msgpack.decode(bucket[name]) for name in ("runs", "facts"))
    runs = [[time, readings, ()] for time, readings in runs] + [[start, [], facts]]
    placed = [
        (time, readings, {"topic": f"{source}@{start}", "partition": -1, "offset": number}, 0, own)
        for number, (time, readings, own) in enumerate(runs)
    ]
    return {"runs": msgspec.msgpack.encode(placed), "doubts": 0}


def _keep_assertions(drift: State) -> State:
    """Version 1 kept only the last window's entailments, which must stand in for its assertions."""
    return {
        **drift["data"],
        "assertions": drift["data"]["previous"],
        "redefined": [],
        "as_usual": [0, drift["data"]["significances"]],
    }


def _name_histories(features: State) -> State:
    groups, saved = features["settings"]["learning"]["features"], features["data"]["histories"]
    histories = {name: own | {"features": groups[name]} for name, own in zip(groups, saved, strict=True)}
    return {**features["data"], "histories": histories, "measures": [], "tamer": {}}


def _name_inputs(models: State) -> State:
    target, data = models["settings"]["target"], models["data"]
    steps = len(target["bounds"]) if len(target["bounds"]) > 1 else 0
    online = data["online"] and data["online"] | {
        "windows": np.full(len(target["horizons"]), data["online"]["windows"])
    }
    columns = _columns_of_version_1(models["settings"]["learning"])
    return {**data, "online": online, "columns": columns, "steps_of": ["value"] * steps}


def _make_room_for_the_usual(models: State) -> State:
    """The samples of version 2 knew no usual value and no situation, and its intervals were not kept."""
    data = models["data"]
    samples, embedder = data["memory"]["samples"], data["embedder"]
    usual = np.broadcast_to(samples["value"][:, None], samples["result"].shape)
    counts = embedder["vocabulary"]["counts"]
    vocabulary = embedder["vocabulary"] | {"misses": (counts.max() - counts) * (counts > 0)}
    return {
        **data,
        "memory": data["memory"] | {"samples": samples | {"usual": usual}},
        "embedder": embedder | {"vocabulary": vocabulary, "situations": {"situations": []}},
        "calibration": {},
        "waiting": [[*own, np.full((*own[2].shape, 2), np.nan)] for own in data["waiting"]],
    }


def _columns_of_version_1(learning: Settings) -> State:
    def seconds(spans: list[str]) -> list[int]:
        return [int(Duration.parse(span)) for span in spans]

    cycles = seconds(learning["cycles"])
    ahead: list[list[Any]] = [["", None, None, "weekend", 0]] if cycles else []
    shared = [["", None, None, form, span] for form in ("sin", "cos") for span in cycles] + ahead
    for group in learning["features"].values():
        values = [
            [name, above, group["knee"]] for name in group["measures"] for above in group["above"] or [None]
        ]
        widths = seconds(group["profiles"])
        forms = [("value", 0), *(("lag", span) for span in seconds(group["lags"]))]
        forms += [("average", span) for span in seconds(group["averages"])]
        forms += [("usual", 0), ("anomaly", 0)] if widths else []
        shared += [[*value, *form] for form in forms for value in values]
        ahead += [[*value, "profile", width] for value in values for width in widths]
        ahead += [[*values[0], "days", width] for width in widths]
    return {"shared": shared, "ahead": ahead}


_STEPS: list[tuple[str, int, Callable[[State], State]]] = [
    ("windows", 1, _let_entities_vote),
    ("drift", 1, _keep_assertions),
    ("features", 1, _name_histories),
    ("models", 1, _name_inputs),
    ("models", 2, _make_room_for_the_usual),
]
