import re

import numpy as np
import pytest

from streamapp.domains import load_pack
from streamapp.evaluation import scorecard
from streamapp.evaluation.report import Report
from streamapp.learning.scoring.skill import confusion, macro_f1
from streamapp.pipeline import Pipeline
from streamapp.records import Correction, Prediction
from tests.dashboard import samples
from tests.learning.plant import plant, snapshots

LEVELS = ["Cool", "Warm", "Hot"]


def reported(domain, stream):
    pipeline, report, predictions = Pipeline(domain, "plant"), Report(domain.pack), []
    for record in (record for one in stream for record in pipeline.process(one)):
        report.add(record)
        predictions += [record] if isinstance(record, Prediction) else []
    return report, predictions


def test_the_scores_are_those_worked_out_from_the_readings(tmp_path):
    stream = snapshots(170, machines=3)
    report, predictions = reported(plant(tmp_path), stream)
    heat = np.array([[row["heat"] for row in one.observations["sensors"].values()] for one in stream])
    levels = np.searchsorted([40, 60], heat)
    made = [p for p in predictions if p.horizon_s == 3600][: -6 * 3]
    truth, labels = levels[6:].ravel(), np.array([LEVELS.index(p.label) for p in made])
    yesterday = np.concatenate([levels[: 144 - 6], levels[:-144]])

    expected = [confusion(truth, guess.ravel(), 3) for guess in (labels, levels[:-6], yesterday, yesterday)]
    assert (report.scorecard.confusions()[1] == expected).all()
    errors = np.array([list(p.probabilities.values()) for p in made]) - np.eye(3)[truth]
    assert report.scorecard.totals.brier[1, 0] == pytest.approx((errors**2).sum())
    assert len(report.scorecard.periods) <= scorecard.MOST_PERIODS + 1


def test_the_page_stands_alone_and_keeps_users_text_as_text(tmp_path):
    report, _ = reported(plant(tmp_path, axioms=':Aired rdfs:label "<b>aired</b>" .'), snapshots(12))
    report.write(tmp_path / "report.html", {"<i>Odd": 3})
    head, body = (tmp_path / "report.html").read_text(encoding="utf-8").rsplit("<body>", 1)
    assert "plotly.js" in head
    assert not re.search(r"<(script|link|img)[^>]* (src|href)=", body)
    assert body.count("Plotly.newPlot") == 4
    assert "&lt;b&gt;aired" in body.replace("\\u0026", "&")
    assert "<i>" not in body


def test_a_run_too_short_to_score_says_so(tmp_path):
    report, _ = reported(plant(tmp_path), snapshots(1))
    report.write(tmp_path / "report.html", {})
    assert "before any forecast could be scored" in (tmp_path / "report.html").read_text(encoding="utf-8")


def page_of(report, folder):
    report.write(folder / "report.html", {})
    return (folder / "report.html").read_text(encoding="utf-8").rsplit("<body>", 1)[1]


def test_a_short_run_names_its_period_and_charts_only_what_was_scored(tmp_path):
    report, _ = reported(plant(tmp_path, overrides={"timezone": "Asia/Tokyo"}), snapshots(3))
    page = page_of(report, tmp_path)
    assert "From 2023-11-15 07:20 to 2023-11-15 07:50" in page
    assert "time zone Asia/Tokyo (UTC+0900" in page
    assert "1h has no score, as the data covers only 30min" in page
    assert "Skill over time" not in page
    assert '"1h"' not in page


def test_a_horizon_that_fell_into_a_gap_says_so(tmp_path):
    stream = snapshots(12)
    report, _ = reported(plant(tmp_path), [*stream[:3], stream[11]])
    assert "1h has no score, as no machine reported 1h after" in page_of(report, tmp_path)


def test_a_weekly_rhythm_is_met_by_last_week_and_shown_as_usual_with_its_shifts(tmp_path):
    report, day = Report(load_pack("dublin")), 144
    for number in range(0, 21 * day, 3):
        level = ["Free", "Low", "Heavy"][number // day % 7 % 3]
        report.add(samples.prediction(number, "4707_101", name="<Airport>"))
        report.add(samples.scores(number, {"4707_101": level}))
    report.add(samples.shift(20 * day, summary="<b>It rose.</b>"))

    page = page_of(report, tmp_path)
    *_, yesterday, last_week = report.scorecard.confusions()[0]
    assert (yesterday.sum() - yesterday.trace(), last_week.sum() - last_week.trace()) == (18 * 48, 6 * 48)
    assert f"<td>{macro_f1(last_week):.3f}</td>" in page
    assert "100% of values lay in their usual range" in page
    assert "&lt;Airport&gt;" in page.replace("\\u0026", "&")
    assert "<td>2025-08-03 08:10</td><td>30 s</td><td>120 s</td><td>&lt;b&gt;It rose." in page


def test_forecasts_are_scored_against_corrected_levels_and_late_ones_count():
    card = scorecard.Scorecard(load_pack("dublin", {"window": {"accept_late": "30min"}}))
    card.add_prediction(samples.prediction(0, "7", "Heavy"))
    for number in range(5):
        late = {
            2: [Correction(samples.at(0), {"8": samples.observed("Low")})],
            4: [Correction(samples.at(3), {"7": samples.observed("Heavy"), "8": samples.observed("Low")})],
        }
        if number == 2:
            card.add_prediction(samples.prediction(0, "8", "Low"))
        card.add_scores(samples.scores(number, {"7": "Free"}, corrections=late.get(number, [])))
    card.finish()
    assert card.confusions()[0, 0].tolist() == np.diag([0, 1, 0, 1, 0]).tolist()
