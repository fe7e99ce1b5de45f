import re

import numpy as np
import pytest

from streamapp.evaluation import scorecard
from streamapp.evaluation.report import Report
from streamapp.learning.scoring.skill import confusion
from streamapp.pipeline import Pipeline
from streamapp.records import Prediction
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

    expected = [confusion(truth, guess.ravel(), 3) for guess in (labels, levels[:-6], yesterday)]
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
