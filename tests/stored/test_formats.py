"""What users stored in a released format must open in every later release.

Never rewrite the files in format1/. They come from two simulated tanks, read once a minute for 30 minutes;
the last minute's window is still open, and tank b has just filled, which opened a drift episode.
"""

from pathlib import Path

import msgspec

from streamapp import Domain, Episode, Prediction, Scores, Snapshot
from streamapp.kafka.checkpoints.manifest import decode_manifest
from streamapp.pipeline import Pipeline
from streamapp.records import Origin
from streamapp.state.files import read_saved_state
from streamapp.windowing import Ingest

FORMAT_1 = Path(__file__).parent / "format1"


def test_saved_state_fits_its_pack_and_goes_on_where_it_stopped():
    domain, saved = Domain.load(FORMAT_1), read_saved_state(FORMAT_1 / "saved.state")
    assert saved.fingerprint == domain.fingerprint
    ingest, pipeline = Ingest(domain.pack), Pipeline(domain, "tanks")
    ingest.restore(saved.ingest)
    pipeline.restore(saved.pipelines["tanks"])
    assert pipeline.episode_open

    [snapshot] = ingest.feed("gauge", b'{"watermark": "2025-01-01T00:30Z"}', Origin("tanks.gauge", 0, 0))
    assert snapshot.observations == {"gauge": {"a": {"depth": 2}, "b": {"depth": 9}}}
    records = pipeline.process(snapshot)
    assert [record.entity for record in records if isinstance(record, Prediction)] == ["a", "b"]
    assert not any(isinstance(record, Episode) for record in records)
    [scores] = [record for record in records if isinstance(record, Scores)]
    assert scores.horizons[0].scored == 2 * 28


def test_a_snapshot_can_be_learned_from():
    snapshot = msgspec.json.decode((FORMAT_1 / "snapshot.json").read_bytes(), type=Snapshot)
    scores = Pipeline(Domain.load(FORMAT_1), "tanks").process(snapshot)[-1]
    assert {tank: observed.label for tank, observed in scores.observed.items()} == {"a": "Low", "b": "Full"}


def test_a_manifest_fits_its_pack():
    domain, manifest = Domain.load(FORMAT_1), decode_manifest((FORMAT_1 / "manifest").read_bytes())
    assert manifest.fingerprint == domain.fingerprint
    assert manifest.ingest_fingerprint == domain.pack.window_fingerprint
    assert manifest.streams["tanks"].checkpoints[0].position.windows == 29
