"""The backtest's `report.html`."""

from collections.abc import Mapping
from html import escape
from pathlib import Path

import numpy as np
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from streamapp.domains import Pack
from streamapp.evaluation.pages import COLOURS, Page
from streamapp.evaluation.scorecard import FORECASTERS, Scorecard
from streamapp.learning.scoring.skill import macro_f1
from streamapp.records import Prediction, Record, Scores
from streamapp.times import Duration, to_datetime

SMOOTHING = 8
"""Periods pooled in each point of the skill curve."""


class Report:
    def __init__(self, pack: Pack) -> None:
        self._pack = pack
        self._horizons = [str(Duration(horizon)) for horizon in pack.target.horizons]
        self.scorecard = Scorecard(pack)
        self._last: Scores | None = None

    def add(self, record: Record) -> None:
        if isinstance(record, Prediction):
            self.scorecard.add_prediction(record)
        elif isinstance(record, Scores):
            self.scorecard.add_scores(record)
            self._last = record

    def write(self, path: Path, entailed: Mapping[str, int]) -> None:
        page = Page(f"Backtest of {self._pack.name}" + (" (simulated data)" if self._pack.simulated else ""))
        if self.scorecard.periods and self._last:
            self._summary(page)
            self._skill(page)
            self._confusion(page)
            self._calibration(page)
            self._weights(page, self._last)
        else:
            page.text("The data ended before any forecast could be scored.")
        page.heading("Entailed classes")
        page.table(["Class", "Times entailed"], [(name, f"{count:,}") for name, count in entailed.items()])
        page.write(path)

    def _summary(self, page: Page) -> None:
        page.text(
            "Every forecast was made before its label was known, and the cold start counts. Persistence says "
            "that the level stays; yesterday, that it will be as at that time the day before. The table "
            "forecasts from past level-to-level frequencies. A lower Brier score is better."
        )
        totals, rows = self.scorecard.totals, []
        for horizon, counts in enumerate(self.scorecard.confusions()):
            if scored := counts[0].sum():
                scores = [*map(macro_f1, counts), *totals.brier[horizon] / scored]
                cells = [f"{scored:,}", *(f"{score:.3f}" for score in scores)]
                rows.append([self._horizons[horizon], *cells, f"{totals.covered[horizon] / scored:.0%}"])
        header = ["Horizon", "Scored", "Macro-F1", "Persistence", "Yesterday", "Brier", "Table's Brier"]
        page.table([*header, "In the 80% interval"], rows)

    def _skill(self, page: Page) -> None:
        page.heading("Skill over time")
        span = _roughly(SMOOTHING * self.scorecard.period_s)
        page.text(f"Macro-F1 from a cold start. Each point pools the labels of up to about {span} before it.")
        starts, counts = zip(*sorted(self.scorecard.periods.items()), strict=True)
        pooled = [np.sum(counts[max(end - SMOOTHING, 0) : end], 0) for end in range(1, len(counts) + 1)]
        times = [to_datetime(start + self.scorecard.period_s) for start in starts]
        figure = make_subplots(len(self._horizons), 1, shared_xaxes=True, subplot_titles=self._horizons)
        for horizon in range(len(self._horizons)):
            for index, name in enumerate(FORECASTERS):
                scores = [macro_f1(p[horizon, index]) if p[horizon, index].any() else None for p in pooled]
                line = {"color": COLOURS[index], "width": 1.3 if index else 2.5}
                trace = go.Scatter(x=times, y=scores, mode="lines", line=line, name=name, legendgroup=name)
                figure.add_trace(trace.update(showlegend=not horizon), horizon + 1, 1)
        page.figure(figure, 60 + 190 * len(self._horizons))

    def _confusion(self, page: Page) -> None:
        page.heading("Confusion")
        page.text("Each row is an observed level, and shows in percent how it had been forecast.")
        labels = [escape(label) for label in self._pack.target.levels]
        columns = min(len(self._horizons), 3)
        rows = -(len(self._horizons) // -columns)
        figure = make_subplots(rows, columns, shared_yaxes=True, subplot_titles=self._horizons)
        for horizon, counts in enumerate(self.scorecard.confusions()[:, 0]):
            shares = (100 * counts / counts.sum(1, keepdims=True).clip(1)).round().tolist()
            trace = go.Heatmap(z=shares, x=labels, y=labels, zmin=0, zmax=100, texttemplate="%{z}", name="")
            trace.update(colorscale="Blues", showscale=False)
            figure.add_trace(trace, horizon // columns + 1, horizon % columns + 1)
        page.figure(figure.update_xaxes(type="category").update_yaxes(type="category"), 360 * rows)

    def _calibration(self, page: Page) -> None:
        page.heading("Calibration")
        page.text("How often a level came, by the probability that it was given. The diagonal is ideal.")
        ideal = {"color": "#999", "dash": "dot"}
        figure = go.Figure()
        for name, (counts, stated, hits) in zip(
            self._horizons, self.scorecard.totals.calibration, strict=True
        ):
            used = counts > 0
            x, y = (stated[used] / counts[used]).tolist(), (hits[used] / counts[used]).tolist()
            figure.add_scatter(x=x, y=y, name=name, text=[f"{count:,.0f} cases" for count in counts[used]])
        figure.add_scatter(x=[0, 1], y=[0, 1], mode="lines", line=ideal, showlegend=False)
        page.figure(figure.update_layout(xaxis_title="Probability", yaxis_title="Frequency"), 420)

    def _weights(self, page: Page, last: Scores) -> None:
        page.heading("Learned weights")
        page.text(f"The entailments that counted most in comparing views at the end of stream {last.stream}.")
        figure = make_subplots(len(self._horizons), 1, shared_xaxes=True, subplot_titles=self._horizons)
        for row, horizon in enumerate(last.horizons, start=1):
            top = horizon.top_weights[::-1]
            bar = go.Bar(x=[one.weight for one in top], y=[escape(one.text) for one in top], orientation="h")
            figure.add_trace(bar.update(marker_color=COLOURS[0], showlegend=False, name=""), row, 1)
        page.figure(figure, 60 + 260 * len(self._horizons))


def _roughly(seconds: int) -> Duration:
    """
    >>> str(_roughly(1280 * 60)), str(_roughly(80 * 60))
    ('21h', '80min')
    """
    unit = next((unit for unit in (86_400, 3_600, 60) if seconds >= 3 * unit), 1)
    return Duration(round(seconds / unit) * unit)
