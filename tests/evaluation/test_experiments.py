import re
from contextlib import nullcontext

import msgspec
import numpy as np
import pytest
from typer.testing import CliRunner

from streamapp.cli.main import build_app
from streamapp.domains import load_pack
from streamapp.errors import StreamappError
from streamapp.evaluation.experiments import models, studies
from streamapp.evaluation.experiments.ablations import run_learner, transition_forecasts
from streamapp.evaluation.experiments.folds import Trial
from streamapp.evaluation.experiments.recording import Recording
from streamapp.evaluation.experiments.running import run_experiments
from streamapp.evaluation.experiments.scoring import Bootstrap
from streamapp.evaluation.experiments.sources import source_sets
from streamapp.evaluation.experiments.studies import Studies
from streamapp.evaluation.experiments.tables import write_tables
from streamapp.sources.messages import Message
from tests.learning.plant import plant, run, snapshots


def quietly(_):
    pass


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    return Recording(plant(tmp_path_factory.mktemp("plant")), snapshots(90), quietly)


def test_the_default_run_makes_the_pipelines_own_forecasts(recording):
    predictions, _ = run(recording.domain, snapshots(90))
    labels = run_learner(recording, {}, quietly).labels[1]
    assert [("Cool", "Warm", "Hot")[n] for n in labels] == [
        p.label for p in predictions if p.horizon_s == 3600
    ]


def test_a_young_model_knows_nothing_of_the_time_before_it(recording):
    start = recording.windows[0] + 60
    young = run_learner(recording, {}, quietly, young_from=start)
    first, before = recording.windows == start, recording.windows < start
    assert (young.probabilities[:, first].argmax(-1) == recording.levels[first]).all()
    assert young.probabilities[:, ~before].sum(-1) == pytest.approx(1, abs=1e-5)
    assert not young.probabilities[:, before].any()


def test_no_model_is_trained_on_a_label_that_had_not_arrived(recording):
    trial = Trial(recording, 1, recording.windows[0] + 60, forecasts=100)
    windows = recording.windows[recording.pool]
    assert (len(trial.folds), len(trial.rows)) == (3, 100)
    assert all(windows[fold.train].max() + 6 <= windows[fold.test].min() for fold in trial.folds)
    table = transition_forecasts(recording, 1)
    assert table[: 6 * 6] == pytest.approx(1 / 3)
    assert table[6 * 6 : 7 * 6].max() > 0.4


@pytest.mark.parametrize("embedding", ["none", "boe", "wboe"])
def test_the_linear_model_beats_persistence_where_the_future_is_known(recording, embedding):
    trial = Trial(recording, 0, recording.windows[0] + 60, forecasts=200)
    labels = trial.labels(lambda fold: models.linear(fold, embedding=embedding))
    assert trial.score(labels).value > trial.score(recording.levels[trial.rows]).value


def test_other_learners_are_scored_with_and_without_semantics(recording, monkeypatch):
    monkeypatch.setattr(models, "LEARNERS", {"LR": models.LEARNERS["Logistic regression"]})
    (table,) = Studies(recording, recording.windows[0] + 60, 200).learners(quietly)
    plain, semantic, difference = table.rows["LR"]
    assert min(plain.value, semantic.value) > table.rows["Persistence"][0].value
    assert difference.value == semantic.value - plain.value


@pytest.mark.parametrize(("offset", "advice"), [(3, "later"), (200, "earlier")])
def test_a_scored_period_that_cannot_work_is_refused(recording, offset, advice):
    with pytest.raises(StreamappError, match=f"move --scored-from {advice}"):
        Trial(recording, 0, recording.windows[0] + offset, forecasts=100)


def test_withholding_a_measure_withholds_what_is_made_from_it():
    pack = load_pack("beijing")
    sets = source_sets(pack)
    assert list(sets) == ["base", "base + wind", "base + dew point", "all"]
    assert {"wind_speed", "city.northerly", "city.dew_point"} <= sets["base"].measures
    assert pack.iri("cityWindSpeed") in sets["base + dew point"].properties - sets["base + wind"].properties


def test_intervals_widen_when_errors_come_in_runs():
    noise, bootstrap = np.random.default_rng(0).normal(size=2400), Bootstrap(np.arange(2400))
    apart, together = (np.ptp(bootstrap.mean(values).interval) for values in (noise, noise[:24].repeat(100)))
    assert apart == pytest.approx(2 * 1.96 / 2400**0.5, rel=0.3)
    assert together > 5 * apart


def test_every_part_gives_its_tables(tmp_path, monkeypatch):
    monkeypatch.setattr(models, "BOOSTING", (models.BOOSTING[0], {"max_iter": 2}))
    monkeypatch.setattr(studies, "find_spec", lambda library: library == "sklearn")
    messages = [
        Message("sensors", "plant", msgspec.json.encode(readings), 0, len(readings), 0)
        for one in snapshots(45)
        for machines in one.observations.values()
        if (
            readings := [{"time": one.window_start, "machine": name, **row} for name, row in machines.items()]
        )
    ]
    parts = ["embeddings", "consistency", "baselines", "ablations"]
    tables = [*run_experiments(plant(tmp_path), messages, parts, None, 30, lambda _: nullcontext(quietly))]
    write_tables("Plant", tables, tmp_path)

    text = (tmp_path / "experiments.md").read_text(encoding="utf-8")
    for title in (
        "Brier score",
        "Weights that matter",
        "Table 4",
        "Figure 3",
        "Figures 4 and 5",
        "Ablations of a young model",
    ):
        assert f"## {title}" in text
    assert "| LSTM | not run: needs streamapp[lstm] |" in text
    assert re.search(r"\| Default − Gradient boosting \| [-+]0\.\d{3} \(", text)
    assert "Plotly.newPlot" in (tmp_path / "experiments.html").read_text(encoding="utf-8")


def test_only_dublin_can_do_without_data(tmp_path):
    result = CliRunner().invoke(build_app(), ["experiments", "--domain=beijing", f"--out={tmp_path}"])
    assert isinstance(result.exception, StreamappError)
    assert "give --data" in str(result.exception)
