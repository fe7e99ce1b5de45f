"""The backtest's `report.html`."""

import sys
from collections import deque
from collections.abc import Mapping
from datetime import datetime
from html import escape
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from streamapp.domains import Pack
from streamapp.evaluation.pages import COLOURS, Page
from streamapp.evaluation.scorecard import FORECASTERS, Scorecard
from streamapp.evaluation.usuals import MOST_ENTITIES
from streamapp.learning.scoring.skill import macro_f1
from streamapp.records import Prediction, Record, Scores, Shift
from streamapp.times import Duration, to_seconds

SMOOTHING = 8
"""Periods pooled in each point of the skill curve."""
MOST_SHIFTS = 500
WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")


class Report:
    """A chart with nothing to show is left out, and the page says why."""

    def __init__(self, pack: Pack) -> None:
        self._pack, self._zone = pack, ZoneInfo(pack.timezone)
        self._horizons = [str(Duration(horizon)) for horizon in pack.target.horizons]
        self.scorecard = Scorecard(pack)
        self._last: Scores | None = None
        self._start, self._end = sys.maxsize, -sys.maxsize
        self._names: dict[str, str] = {}
        self._shifts: deque[Shift] = deque(maxlen=MOST_SHIFTS)

    def add(self, record: Record) -> None:
        if isinstance(record, Prediction):
            self.scorecard.add_prediction(record)
            if len(self._names) < self._pack.limits.entities:
                self._names[record.entity] = record.name
        elif isinstance(record, Scores):
            self.scorecard.add_scores(record)
            start, self._last = to_seconds(record.window_start), record
            self._start, self._end = min(self._start, start), max(self._end, start + self._pack.window.size)
        elif isinstance(record, Shift):
            self._shifts.append(record)

    def write(self, path: Path, entailed: Mapping[str, int]) -> None:
        self.scorecard.finish()
        page = Page(f"Backtest of {self._pack.name}" + (" (simulated data)" if self._pack.simulated else ""))
        if self._last:
            page.text(
                f"From {self._local(self._start):%Y-%m-%d %H:%M} to {self._local(self._end):%Y-%m-%d %H:%M}, "
                f"in windows of {self._pack.window.size}. "
                f"All times are in the time zone {self._pack.timezone} "
                f"(UTC{datetime.fromtimestamp(self._start, self._zone):%z} at the start)."
            )
        counts = self.scorecard.confusions()[:, 0].sum((1, 2))
        scored = {horizon: name for horizon, name in enumerate(self._horizons) if counts[horizon]}
        if scored:
            self._summary(page)
        else:
            page.text("The data ended before any forecast could be scored.")
        for horizon in np.flatnonzero(counts == 0).tolist() if self._last else ():
            page.text(f"{self._horizons[horizon]} has no score, as {self._why_unscored(horizon)}.")
        if scored and self._last:
            self._skill(page, scored)
            self._usual_values(page)
            self._lasting_shifts(page)
            self._confusion(page, scored)
            self._calibration(page, scored)
            self._weights(page, self._last, scored)
        if entailed:
            page.heading("Entailed classes")
            page.table(["Class", "Times entailed"], [(name, f"{n:,}") for name, n in entailed.items()])
        page.write(path)

    def _local(self, time: int) -> datetime:
        """Without its zone, of which Plotly knows nothing."""
        return datetime.fromtimestamp(time, self._zone).replace(tzinfo=None)

    def _why_unscored(self, horizon: int) -> str:
        kind, length = self._pack.target.kind, self._end - self._start
        if not self.scorecard.made[horizon]:
            return f"no {kind} had a level to forecast from"
        if length <= self._pack.target.horizons[horizon]:
            return (
                f"the data covers only {Duration(length)}, and ends before the first such forecast falls due"
            )
        return f"no {kind} reported {self._horizons[horizon]} after one of its forecasts"

    def _summary(self, page: Page) -> None:
        weekly = self.scorecard.knows_last_week
        page.text(
            "Every forecast was made before its label was known, and the cold start counts. Persistence says "
            "that the level stays. Yesterday and last week say that it will be as at the same time a day or "
            "a week before; where that is not known, each falls back on the one before it. The table "
            "forecasts from past level-to-level frequencies. A lower Brier score is better."
            + ("" if weekly else " Same time last week has no score, as that takes over a week of data.")
        )
        totals, rows = self.scorecard.totals, []
        for horizon, counts in enumerate(self.scorecard.confusions()):
            if scored := counts[0].sum():
                f1 = [f"{macro_f1(own):.3f}" for own in counts]
                cells = [
                    *f1[:-1],
                    f1[-1] if weekly else "–",
                    *(f"{b:.3f}" for b in totals.brier[horizon] / scored),
                ]
                cells.append(f"{totals.covered[horizon] / scored:.0%}")
                rows.append([self._horizons[horizon], f"{scored:,}", *cells])
        header = ["Horizon", "Scored", "Macro-F1", "Persistence", "Yesterday", "Same time last week"]
        page.table([*header, "Brier", "Table's Brier", "In the 80% interval"], rows)

    def _skill(self, page: Page, scored: Mapping[int, str]) -> None:
        starts, counts = zip(*sorted(self.scorecard.periods.items()), strict=True)
        # One point makes no line.
        shown = [horizon for horizon in scored if sum(own[horizon].any() for own in counts) > 1]
        if not shown:
            return
        page.heading("Skill over time")
        span = _roughly(SMOOTHING * self.scorecard.period_s)
        page.text(f"Macro-F1 from a cold start. Each point pools the labels of up to about {span} before it.")
        pooled = [np.sum(counts[max(end - SMOOTHING, 0) : end], 0) for end in range(1, len(counts) + 1)]
        times = [self._local(min(start + self.scorecard.period_s, self._end)) for start in starts]
        figure = make_subplots(len(shown), 1, shared_xaxes=True, subplot_titles=[scored[h] for h in shown])
        for row, horizon in enumerate(shown, start=1):
            for index, name in enumerate(FORECASTERS if self.scorecard.knows_last_week else FORECASTERS[:-1]):
                scores = [macro_f1(p[horizon, index]) if p[horizon, index].any() else None for p in pooled]
                line = {"color": COLOURS[index], "width": 1.3 if index else 2.5}
                trace = go.Scatter(x=times, y=scores, mode="lines", line=line, name=name, legendgroup=name)
                figure.add_trace(trace.update(showlegend=row == 1), row, 1)
        page.figure(figure, 60 + 190 * len(shown))

    def _usual_values(self, page: Page) -> None:
        usuals, target = self.scorecard.usuals, self._pack.target
        page.heading("Usual values")
        if len(usuals.periods) < 2:
            page.text(
                f"None is known yet: a {target.kind} must first have been seen at the same time of day."
            )
            return
        held = usuals.ranged and f" {usuals.within / usuals.ranged:.0%} of values lay in their usual range."
        page.text(
            f"The mean over all {target.kind}s and over {Duration(usuals.period_s)}, beside what was held to "
            f"be usual at the time.{held or ''}"
            + " Dotted lines mark where shifts began."
            * bool(self._shifts)
        )
        starts, sums = zip(*sorted(usuals.periods.items()), strict=True)
        times, (counts, *totals), figure = [*map(self._local, starts)], np.array(sums).T, go.Figure()
        for name, total in zip(("observed", "usual"), totals, strict=True):
            means = (total / counts).round(3).tolist()
            figure.add_scatter(x=times, y=means, name=name, mode="lines", line={"width": 1.3})
        upright = {"type": "line", "yref": "paper", "y0": 0, "y1": 1, "line": {"dash": "dot", "width": 1}}
        began = sorted({self._local(to_seconds(shift.since)) for shift in self._shifts})
        figure.update_layout(shapes=[upright | {"x0": since, "x1": since} for since in began])
        page.figure(figure.update_layout(yaxis_title=escape(target.unit)), 340)
        self._usual_week(page)

    def _usual_week(self, page: Page) -> None:
        weeks, target = dict(sorted(self.scorecard.usuals.weeks.items())), self._pack.target
        whose = (
            f"the first {len(weeks)} {target.kind}s" if len(weeks) == MOST_ENTITIES else f"each {target.kind}"
        )
        page.text(f"The latest usual value of {whose}, at each hour of the week.")
        several = len({stream for stream, _ in weeks}) > 1
        names = [escape(f"{stream}: " * several + (self._names.get(key) or key)) for stream, key in weeks]
        hours = [f"{day} {hour:02}:00" for day in WEEKDAYS for hour in range(24)]
        trace = go.Heatmap(z=list(weeks.values()), x=hours, colorscale="Blues", hoverongaps=False, name="")
        figure = go.Figure(trace.update(colorbar_title=escape(target.unit)))
        figure.update_xaxes(tickvals=hours[::24], ticktext=WEEKDAYS, ticks="outside", showgrid=False)
        figure.update_yaxes(tickvals=list(range(len(names))), ticktext=names, autorange="reversed")
        page.figure(figure.update_yaxes(showgrid=False, zeroline=False), 110 + 18 * len(names))

    def _lasting_shifts(self, page: Page) -> None:
        page.heading("Shifts")
        if not self._shifts:
            page.text("None was raised. A shift of level takes more than a week of data to judge.")
            return
        if len(self._shifts) == MOST_SHIFTS:
            page.text(f"These are the last {MOST_SHIFTS}. All are in shifts.jsonl.")
        rows = [
            (
                f"{self._local(to_seconds(shift.window_start) + self._pack.window.size):%Y-%m-%d %H:%M}",
                *(self._amount(shift, value) for value in (shift.before, shift.after)),
                shift.summary,
            )
            for shift in self._shifts
        ]
        page.table(["Raised", "Before", "After", "What changed"], rows, ends_in_prose=True)

    def _amount(self, shift: Shift, value: float) -> str:
        if shift.kind == "mix":
            return f"{value:.0%}"
        unit = self._pack.target.unit if shift.kind in ("level", "stuck") else f"{self._pack.target.kind}s"
        return f"{value:.3g} {unit}" if abs(value) < 100 else f"{value:,.0f} {unit}"

    def _confusion(self, page: Page, scored: Mapping[int, str]) -> None:
        page.heading("Confusion")
        page.text("Each row is an observed level, and shows in percent how it had been forecast.")
        labels = [escape(label) for label in self._pack.target.levels]
        columns = min(len(scored), 3)
        rows = -(len(scored) // -columns)
        figure = make_subplots(rows, columns, shared_yaxes=True, subplot_titles=list(scored.values()))
        for place, counts in enumerate(self.scorecard.confusions()[list(scored), 0]):
            shares = (100 * counts / counts.sum(1, keepdims=True).clip(1)).round().tolist()
            trace = go.Heatmap(z=shares, x=labels, y=labels, zmin=0, zmax=100, texttemplate="%{z}", name="")
            trace.update(colorscale="Blues", showscale=False)
            figure.add_trace(trace, place // columns + 1, place % columns + 1)
        page.figure(figure.update_xaxes(type="category").update_yaxes(type="category"), 360 * rows)

    def _calibration(self, page: Page, scored: Mapping[int, str]) -> None:
        page.heading("Calibration")
        page.text("How often a level came, by the probability that it was given. The diagonal is ideal.")
        ideal = {"color": "#999", "dash": "dot"}
        figure = go.Figure()
        for horizon, name in scored.items():
            counts, stated, hits = self.scorecard.totals.calibration[horizon]
            used = counts > 0
            x, y = (stated[used] / counts[used]).tolist(), (hits[used] / counts[used]).tolist()
            figure.add_scatter(x=x, y=y, name=name, text=[f"{count:,.0f} cases" for count in counts[used]])
        figure.add_scatter(x=[0, 1], y=[0, 1], mode="lines", line=ideal, showlegend=False)
        page.figure(figure.update_layout(xaxis_title="Probability", yaxis_title="Frequency"), 420)

    def _weights(self, page: Page, last: Scores, scored: Mapping[int, str]) -> None:
        tops = {name: top for h, name in scored.items() if (top := last.horizons[h].top_weights[::-1])}
        if not tops:
            return
        page.heading("Learned weights")
        page.text(f"The entailments that counted most in comparing views at the end of stream {last.stream}.")
        figure = make_subplots(len(tops), 1, shared_xaxes=True, subplot_titles=list(tops))
        for row, top in enumerate(tops.values(), start=1):
            bar = go.Bar(x=[one.weight for one in top], y=[escape(one.text) for one in top], orientation="h")
            figure.add_trace(bar.update(marker_color=COLOURS[0], showlegend=False, name=""), row, 1)
        page.figure(figure, 60 + 260 * len(tops))


def _roughly(seconds: int) -> Duration:
    """
    >>> str(_roughly(1280 * 60)), str(_roughly(80 * 60))
    ('21h', '80min')
    """
    unit = next((unit for unit in (86_400, 3_600, 60) if seconds >= 3 * unit), 1)
    return Duration(round(seconds / unit) * unit)
