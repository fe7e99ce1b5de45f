"""The tables and figures of the paper's section 6."""

from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec

import numpy as np

from streamapp.evaluation.experiments import models
from streamapp.evaluation.experiments.folds import Fold, Trial
from streamapp.evaluation.experiments.recording import Recording
from streamapp.evaluation.experiments.scoring import Estimate
from streamapp.evaluation.experiments.sequences import Arima, lstm
from streamapp.evaluation.experiments.sources import ALL
from streamapp.evaluation.experiments.tables import Cell, Table
from streamapp.state.arrays import Floats, Ints

PAPER_HORIZONS_S = (21_600, 43_200, 64_800)
EMBEDDINGS = {"none": "no embedding", "boe": "BOE", "wboe": "WBOE"}


class Studies:
    """At the paper's horizons where the pack has them, else at the pack's own. Figures use the first."""

    def __init__(self, recording: Recording, start: int, forecasts: int) -> None:
        self._recording, self._start = recording, start
        spans = recording.domain.pack.target.horizons
        self._horizons = [h for h, span in enumerate(spans) if span in PAPER_HORIZONS_S] or [
            *range(len(spans))
        ]
        self._trials = [Trial(recording, horizon, start, forecasts) for horizon in self._horizons]
        self._names = [recording.horizon_names[horizon] for horizon in self._horizons]
        self._sample = f"Macro-F1 on a sample of {len(self._trials[0].rows):,} forecasts"

    def embeddings(self, progress: Callable[[float], None]) -> Iterator[Table]:
        """Table 4, and Figure 3 from its last rows."""
        rows: dict[str, list[Cell]] = {}
        labels: dict[str, list[Ints]] = {}
        for sources in self._recording.embedded:
            for embedding, name in EMBEDDINGS.items():
                model = partial(models.linear, sources=sources, embedding=embedding)
                labels[name] = [trial.labels(model) for trial in self._trials]
                rows[f"{sources}, {name}"] = self._scores(labels[name])
                progress(len(rows) / len(EMBEDDINGS) / len(self._recording.embedded))
        for better, worse in (("BOE", "no embedding"), ("WBOE", "BOE")):
            pairs = zip(rows[f"{ALL}, {better}"], rows[f"{ALL}, {worse}"], strict=True)
            rows[f"{ALL}, {better} − {worse}"] = [_minus(*pair) for pair in pairs]
        labels["Persistence"] = [self._recording.levels[trial.rows] for trial in self._trials]
        rows["Persistence"] = self._scores(labels["Persistence"])
        yield Table(
            "Table 4: embeddings and sources", f"{self._sample}, of the linear model.", self._names, rows
        )

        trial = self._trials[0]
        significance = self._recording.significance[trial.rows]
        edges = np.unique(np.quantile(significance, [0, 0.25, 0.5, 0.75, 1]))
        parts = np.searchsorted(edges[1:-1], significance)
        spans = [significance[parts == part] for part in np.unique(parts)]
        rows = {
            name: [trial.score(own[0], parts == p) for p in np.unique(parts)] for name, own in labels.items()
        }
        rows["WBOE − no embedding"] = [
            _minus(*p) for p in zip(rows["WBOE"], rows["no embedding"], strict=True)
        ]
        note = f"{self._sample} at {self._names[0]}, by quartile of the significance (32) of their window."
        yield Table(
            "Figure 3: drift significance", note, [f"{s.min():.2f} to {s.max():.2f}" for s in spans], rows
        )

    def consistency(self, progress: Callable[[float], None]) -> Iterator[Table]:
        trial, random = self._trials[0], np.random.default_rng(0)
        drifted = self._recording.drift[trial.rows] > 0
        drifting, calm = (random.permutation(np.flatnonzero(part)) for part in (drifted, ~drifted))
        parts = []
        for share in (0.15, 0.85):
            size = min(len(drifting) / share, len(calm) / (1 - share))
            parts.append(np.concatenate([drifting[: int(size * share)], calm[: int(size * (1 - share))]]))
        labels = {}
        for name, selection in models.SELECTIONS.items():
            labels[name] = trial.labels(partial(models.linear, selection=selection))
            progress(len(labels) / len(models.SELECTIONS))
        labels["Persistence"] = self._recording.levels[trial.rows]
        rows = {name: [trial.score(own, part) for part in parts] for name, own in labels.items()}
        note = f"Macro-F1 at {self._names[0]}, on {len(parts[0]):,} and {len(parts[1]):,} forecasts."
        yield Table("Figures 4 and 5: model consistency", note, ["15% from drifts", "85% from drifts"], rows)

    def learners(self, progress: Callable[[float], None]) -> Iterator[Table]:
        trial, rows = self._trials[0], {}
        for name, learner in models.LEARNERS.items():
            without = trial.score(trial.labels(partial(models.plain, learner=learner)))
            semantic = trial.score(trial.labels(partial(models.semantic, learner=learner)))
            rows[name] = [without, semantic, _minus(semantic, without)]
            progress(len(rows) / len(models.LEARNERS))
        rows["Persistence"] = [trial.score(self._recording.levels[trial.rows]), "", ""]
        note = f"{self._sample} at {self._names[0]}. Each learns from {models.LEARNER_SAMPLES:,} samples."
        yield Table("Figures 6 and 7: other learners", note, ["Plain", "With semantics", "Difference"], rows)

    def baselines(self, default: Ints | None, progress: Callable[[float], None]) -> Iterator[Table]:
        recording, pairs = self._recording, list(zip(self._horizons, self._trials, strict=True))
        rows = {
            "Persistence": self._scores([recording.levels[trial.rows] for trial in self._trials]),
            "Yesterday": self._scores([recording.yesterday(h)[trial.rows] for h, trial in pairs]),
        }
        baselines: list[tuple[str, Callable[[Fold], Floats], str]] = [
            ("Gradient boosting", partial(models.plain, learner=models.BOOSTING, samples=None), "sklearn"),
            ("ARIMA", Arima(recording, self._start), "statsmodels"),
            ("LSTM", lstm, "torch"),
        ]
        for done, (name, model, library) in enumerate(baselines):
            progress(done / len(baselines))
            if find_spec(library):
                rows[name] = self._scores([trial.labels(model) for trial in self._trials])
            else:
                rows[name] = [f"not run: needs streamapp[{name.lower()}]" for _ in self._trials]
        if default is not None:
            rows["Default model"] = own = self._scores([default[h, trial.rows] for h, trial in pairs])
            for name, _, library in baselines:
                if find_spec(library):
                    rows[f"Default − {name}"] = [_minus(*pair) for pair in zip(own, rows[name], strict=True)]
        yield Table("Baselines", f"{self._sample} at each horizon.", self._names, rows)

    def _scores(self, labels: list[Ints]) -> list[Cell]:
        return [trial.score(own) for trial, own in zip(self._trials, labels, strict=True)]


def _minus(first: Cell, second: Cell) -> Cell:
    return first.minus(second) if isinstance(first, Estimate) and isinstance(second, Estimate) else ""
