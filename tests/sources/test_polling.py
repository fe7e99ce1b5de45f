import itertools
import json
import logging
import time
from email.utils import formatdate

import pytest
from google.protobuf.json_format import ParseDict
from google.transit.gtfs_realtime_pb2 import FeedMessage

from streamapp.domains import load_pack
from streamapp.errors import StreamappError
from streamapp.sources.gtfs.feed import Translator
from streamapp.sources.gtfs.polling import Poller
from streamapp.sources.http import Web
from tests.kafka.deployment import Deployment, streamapp
from tests.sources.reading import readings
from tests.sources.server import in_turn, serving

START = 1_752_480_000
TRIP = {"trip_update": {"trip": {"trip_id": "t", "route_id": "r"}, "delay": 90}}
ALERT = {"alert": {"informed_entity": [{"route_id": "r"}]}}


def ok(seconds=0, entity=TRIP, **headers):
    header = {"gtfs_realtime_version": "2.0", "timestamp": START + seconds}
    feed = ParseDict({"header": header, "entity": [{"id": "1", **entity}]}, FeedMessage())
    return 200, headers, feed.SerializeToString()


def poll(url, count, interval=60):
    """That many successful polls, and the waits before all requests, on a clock that only they move."""
    pack, waits = load_pack("dublin"), []
    secrets = {"x-api-key": "hush"}
    poller = Poller(
        pack, Translator(pack, "dublin"), [url], secrets, interval, lambda: sum(waits), waits.append
    )
    return list(itertools.islice(poller.polls(), count)), waits


def test_an_unchanged_or_older_feed_is_skipped():
    answers = in_turn(ok(ETag='"1"'), (304, {}, b""), ok(), ok(-60), ok(720))
    with serving(answers) as (url, requests):
        polls, waits = poll(url, 5)
    assert [len(readings(messages)) for messages in polls] == [1, 0, 0, 0, 1]
    assert waits == [0, 60, 60, 60, 60]
    assert requests[1].headers["if-none-match"] == '"1"'
    assert json.loads(polls[-1][-1].payload)["watermark"] == "2025-07-14T08:10:00Z"


def test_429_and_retry_after_are_honoured():
    date = formatdate(time.time() + 4000, usegmt=True)
    busy = [(429, {"Retry-After": 900}, b""), (503, {"Retry-After": date}, b""), (429, {}, b"")]
    with serving(in_turn(*busy, ok(), ok(60))) as (url, _):
        assert poll(url, 2)[1] == [0, 900, pytest.approx(4000, abs=200), 480, 60]


def test_a_feed_that_has_worked_is_retried_with_longer_waits():
    failures = [(500, {}, b""), (200, {}, b"<html>"), ok(10**10), (200, {"Content-Length": 99}, b"cut")]
    with serving(in_turn(ok(), *failures, ok(60))) as (url, _):
        polls, waits = poll(url, 2)
    assert waits == [0, 60, 120, 240, 480, 600]
    assert readings(polls[1])[0]["time"] == "2025-07-14T08:01:00Z"


def test_an_alert_lasts_while_its_feed_stays_unchanged():
    with serving(lambda _: ok(entity=ALERT)) as (url, _):
        polls, _ = poll(url, 3, interval=400)
    assert [[row["time"][11:] for row in readings(one)] for one in polls] == [
        ["08:00:00Z"],
        [],
        ["08:13:20Z"],
    ]


def test_the_key_follows_a_redirect_only_within_its_origin():
    with serving(in_turn(ok())) as (elsewhere, there):
        hops = in_turn((302, {"Location": "/moved"}, b""), (307, {"Location": elsewhere}, b""))
        with serving(hops) as (url, here):
            assert readings(poll(url, 1)[0][0])
    assert [request.headers.get("x-api-key") for request in here + there] == ["hush", "hush", None]


def test_no_key_reaches_a_message(caplog):
    caplog.set_level(logging.DEBUG, "streamapp")
    with (
        serving(in_turn((429, {}, b"hush"), (401, {}, b"hush"))) as (url, _),
        pytest.raises(StreamappError, match="401 Unauthorized; check the key") as refused,
    ):
        poll(url.replace("//", "//me:hush@") + "/trips?key=hush", 1)
    with pytest.raises(StreamappError) as unsendable:
        Web({"x-api-key": "hush\nhush"})
    assert "/trips answered 429" in caplog.text
    assert "hush" not in f"{caplog.text} {refused.value} {unsendable.value}"


def test_limits_on_size_and_redirects():
    with serving(lambda _: (200, {}, bytes(2000))) as (url, _), Web() as web:
        assert len(web.get(url, 2000).body) == 2000
        with pytest.raises(StreamappError, match="over 1,999 bytes"):
            web.get(url, 1999)
    with (
        serving(lambda _: (302, {"Location": "/"}, b"")) as (url, _),
        pytest.raises(StreamappError, match="redirects"),
    ):
        poll(url, 1)


@pytest.mark.kafka
def test_the_command_brings_two_feeds_to_kafka(broker, tmp_path):
    with (
        serving(lambda request: ok(entity=ALERT if "alerts" in request.path else TRIP)) as (url, requests),
        Deployment(broker, "dublin", tmp_path, create=False) as deployment,
    ):
        urls = f"{url}/trips?key=hush", f"{url}/alerts"
        flags = "--api-key-header", "x-api-key", "--exit", *deployment.flags
        done = streamapp("feed", "gtfs-rt", *urls, *flags, env={"STREAMAPP_API_KEY": "hush"})
        assert done.returncode == 0, done.stderr
        assert "hush" not in done.stdout + done.stderr
        assert [request.headers["x-api-key"] for request in requests] == ["hush", "hush"]
        assert deployment.records("bus")[0][0]["delay_s"] == 90
        assert deployment.records("incident")[0][0]["route"] == "r"
