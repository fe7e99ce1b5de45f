"""Daily readings through a clock change, and logs of events, from `init` to forecasts."""

import random
from collections import Counter
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from streamapp.domains.domain import Domain
from streamapp.errors import StreamappError
from streamapp.pipeline.local import LocalPipeline
from streamapp.records import Prediction
from streamapp.sources.files import read_messages
from tests.authoring.samples import START, lines
from tests.sources.workbooks import workbook

ROUTES = ["7", "29", "504"]


@pytest.mark.parametrize(
    ("zone", "first"),
    [
        ("Europe/London", date(2024, 3, 26)),
        ("Europe/London", date(2024, 10, 22)),
        ("America/New_York", date(2024, 3, 5)),
        ("Pacific/Auckland", date(2024, 4, 2)),
        ("America/Santiago", date(2024, 9, 3)),
    ],
)
def test_each_date_has_its_own_window_through_a_clock_change(user, zone, first):
    days = {first + timedelta(n): 10 + 7 * n % 11 for n in range(10)}
    content = lines("site,date,gas", (f"Elm,{day},{gas}" for day, gas in days.items()))
    observed = user.read(content, "--timezone", zone)
    noons = {
        (start + timedelta(hours=12)).astimezone(ZoneInfo(zone)).date(): one
        for (start, _), one in observed.items()
    }
    assert noons == {day: {"gas": gas} for day, gas in days.items()}


def test_days_that_begin_at_a_local_midnight_need_their_zone(user):
    london = ZoneInfo("Europe/London")
    days = [datetime(2024, 3, 26, tzinfo=london) + timedelta(n) for n in range(10)]
    content = lines("site,date,gas", (f"Elm,{day.isoformat()},{day.day}" for day in days))
    with pytest.raises(StreamappError, match="give --timezone"):
        user.init(content)
    assert len(user.read(content, "--timezone", "Europe/London")) == 10


def incidents(count=60, days=2):
    rng = random.Random(1)
    log = [(START + timedelta(minutes=n), route, "Mechanical", 5) for n, route in enumerate(ROUTES)]
    for _ in range(count):
        time = START + timedelta(minutes=rng.randrange(days * 1440))
        log.append(
            (
                time,
                rng.choice(ROUTES),
                rng.choice(["Mechanical", "Diversion", "Security"]),
                rng.randrange(1, 40),
            )
        )
    # Two incidents that are alike in everything are still two.
    return sorted([*log, log[-1]])


def as_csv(log, header="time,route,cause,minutes"):
    return lines(header, (f"{t:%FT%T}Z,{route},{cause},{minutes}" for t, route, cause, minutes in log))


def sums(log, window):
    minutes, counts = Counter(), Counter()
    for time, route, _, lost in log:
        place = datetime.fromtimestamp(time.timestamp() // window * window, UTC), route
        minutes[place] += lost
        counts[place] += 1
    starts = [
        START + timedelta(seconds=s) for s in range(0, int((log[-1][0] - START).total_seconds()) + 1, window)
    ]
    return {
        (start, route): (minutes[start, route], counts[start, route]) for start in starts for route in ROUTES
    }


def test_every_route_gets_a_forecast_in_every_window(user):
    log = incidents()
    observed, want = user.read(as_csv(log)), sums(log, 3600)
    assert {place: (one["minutes"], one["events"]) for place, one in observed.items()} == want
    assert (0, 0) in want.values()

    pipeline = LocalPipeline(Domain.load(user.domain))
    records = [r for m in read_messages(user.pack, user.sample) for r in pipeline.feed(m.source, m.payload)]
    assert {(r.window_start, r.entity) for r in records if isinstance(r, Prediction)} == want.keys()


def test_a_transit_agencys_workbook_of_delays(user):
    header = ["Date", "Route", "Time", "Day", "Location", "Incident", "Min Delay", "Direction", "Vehicle"]
    log = incidents()
    rows = [
        [
            t.date(),
            int(route),
            f"{t:%R}",
            f"{t:%A}",
            f"Stop {n % 17}",
            cause,
            minutes,
            "NS"[n % 2],
            8000 + n % 23,
        ]
        for n, (t, route, cause, minutes) in enumerate(log)
    ]
    content = workbook(
        {"May 1": [header, *rows[:30]], "May 2": [[name.upper() for name in header], *rows[30:]]}
    )
    observed = user.read(content, "--timezone", "UTC", name="in.xlsx")
    assert [tuple(observed[place].values()) for place in sums(log, 3600)] == list(sums(log, 3600).values())


def test_a_log_without_numbers_is_counted(user):
    log = incidents()
    observed = user.read(lines("time,route", (f"{t:%FT%T}Z,{route}" for t, route, *_ in log)))
    assert {place: one["events"] for place, one in observed.items()} == {
        p: n for p, (_, n) in sums(log, 3600).items()
    }


def test_rows_at_no_steady_step_are_asked_about(user):
    content = as_csv(incidents(), "time,route,kind,minutes")
    with pytest.raises(StreamappError, match=r"--events; .* --no-events"):
        user.init(content)
    assert user.init(content, "--events", "--target", "events").pack.target.measure == "events"
    assert not user.init(content, "--no-events", "--average").pack.target_source.events
