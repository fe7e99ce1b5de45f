"""Runs the chosen experiments in turn."""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import AbstractContextManager
from datetime import datetime
from typing import TypeAlias

from streamapp.domain import Domain
from streamapp.evaluation.experiments.ablations import ABLATIONS, Scored, run_learner
from streamapp.evaluation.experiments.recording import Recording, read_snapshots
from streamapp.evaluation.experiments.studies import Studies
from streamapp.evaluation.experiments.tables import Table
from streamapp.sources.messages import Message

Stage: TypeAlias = Callable[[str], AbstractContextManager[Callable[[float], None]]]
"""Takes a stage's name, and gives what to call with the share done."""


def run_experiments(
    domain: Domain,
    messages: Iterable[Message],
    parts: Collection[str],
    scored_from: datetime | None,
    forecasts: int,
    stage: Stage,
) -> Iterator[Table]:
    """By default, the last third of the data is scored."""
    with stage("Reading") as progress:
        snapshots = read_snapshots(domain, messages, progress)
    with stage("Reasoning") as progress:
        recording = Recording(domain, snapshots, progress)
    del snapshots
    start = int(recording.windows[0] + 2 * recording.windows[-1]) // 3
    if scored_from:
        start = -int(scored_from.timestamp() // -domain.pack.window.size)
    studies, scored, default = Studies(recording, start, forecasts), Scored(recording, start), None

    if "skill" in parts or "ablations" in parts:
        with stage("Default model") as progress:
            default = run_learner(recording, {}, progress)
        yield from scored.tables(default)
    for part in ("embeddings", "consistency", "learners"):
        if part in parts:
            with stage(part.capitalize()) as progress:
                tables = list(getattr(studies, part)(progress))
            yield from tables
    if "baselines" in parts:
        with stage("Baselines") as progress:
            tables = list(studies.baselines(default.labels if default else None, progress))
        yield from tables
    if default and "ablations" in parts:
        runs = {}
        for name, changes in ABLATIONS.items():
            with stage(name) as progress:
                runs[name] = run_learner(recording, changes, progress)
        yield from scored.losses(default, runs)
