"""Dublin's forecasts as one would write them with Quix Streams and River. It imports nothing of streamapp.

It windows delays by route, keeps each route's past in the state store, and has one classifier for each
horizon, which all routes share. It is spared what streamapp also does: dropping retries, the weather,
reasons, intervals, drift, and saving its models, which a crash would lose.
"""

import argparse
import math
from bisect import bisect_left
from datetime import UTC, datetime
from functools import cache, lru_cache

from quixstreams import Application
from quixstreams.dataframe.windows import Count, Last, Max, Mean, Min
from river import ensemble, linear_model, optim, preprocessing, tree

WINDOW_S = 600
HORIZONS_S = (1800, 3600, 21_600, 43_200, 64_800)
LEVELS = ("Free", "Low", "Moderate", "Heavy", "Stopped")
BOUNDS = (60, 180, 300, 600)
LONGEST_DELAY_S = 21_600
CLOCK = "(watermark)"
"""Quix Streams closes a window only on a later message, so a watermark becomes a reading of this route."""

MODELS = {
    "linear": lambda: preprocessing.StandardScaler() | linear_model.SoftmaxRegression(optim.SGD(0.01)),
    "tree": tree.HoeffdingTreeClassifier,
    "bagging": lambda: ensemble.LeveragingBaggingClassifier(
        tree.HoeffdingTreeClassifier(), n_models=10, seed=0
    ),
}


@lru_cache(64)
def milliseconds(text):
    return int(datetime.fromisoformat(text).timestamp() * 1000)


@cache
def announce_start():
    print("First message", flush=True)


def readings(message):
    announce_start()
    if "watermark" in message:
        return [{"time": message["watermark"], "route": CLOCK, "delay_s": 0}]
    batch = message if isinstance(message, list) else [message]
    return [one for one in batch if abs(one["delay_s"]) <= LONGEST_DELAY_S]


def squashed(delay):
    return math.asinh(delay / 120)


class Forecaster:
    def __init__(self, model):
        self._models = {horizon: MODELS[model]() for horizon in HORIZONS_S}

    def step(self, window, state):
        start, level = window["start"] // 1000, bisect_left(BOUNDS, window["mean"])
        x = self._features(window, state)
        state.set(str(start), x)
        for horizon, model in self._models.items():
            if earlier := state.get(str(start - horizon)):
                model.learn_one(earlier, level)
        state.delete(str(start - max(HORIZONS_S)))
        return [self._forecast(window["route"], start, horizon, x, level) for horizon in HORIZONS_S]

    def _features(self, window, state):
        now, angle = squashed(window["mean"]), 2 * math.pi * window["start"] / 86_400_000
        past = state.get("past") or {"lags": [now] * 3, "quick": now, "slow": now}
        quick, slow = 0.8 * past["quick"] + 0.2 * now, 0.97 * past["slow"] + 0.03 * now
        state.set("past", {"lags": [now, *past["lags"][:-1]], "quick": quick, "slow": slow})
        return {
            **{name: squashed(window[name]) for name in ("mean", "least", "most", "last")},
            **{f"lag{number}": value for number, value in enumerate(past["lags"], 1)},
            "quick": quick,
            "slow": slow,
            "reports": math.log(window["reports"]),
            "sin": math.sin(angle),
            "cos": math.cos(angle),
        }

    def _forecast(self, route, start, horizon, x, level):
        """Until it has had a label, a model says that the level stays."""
        votes = self._models[horizon].predict_proba_one(x) or {level: 1.0}
        return {
            "entity": route,
            "window_start": datetime.fromtimestamp(start, UTC).isoformat(),
            "horizon_s": horizon,
            "label": LEVELS[max(votes, key=votes.get)],
            "probabilities": {LEVELS[own]: share for own, share in votes.items()},
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("broker", "input", "output", "state"):
        parser.add_argument(name)
    parser.add_argument("--model", choices=MODELS, required=True)
    parser.add_argument("--commit-every", type=int, default=0, help="messages; by default, every 5 s")
    options = parser.parse_args()

    app = Application(
        broker_address=options.broker,
        consumer_group=f"quix-{options.input}",
        auto_offset_reset="earliest",
        processing_guarantee="exactly-once",
        commit_every=options.commit_every,
        state_dir=options.state,
    )
    delay = "delay_s"
    (
        app.dataframe(app.topic(options.input))
        .apply(readings, expand=True)
        .set_timestamp(lambda reading, *_: milliseconds(reading["time"]))
        .group_by("route")
        .tumbling_window(WINDOW_S * 1000)
        .agg(mean=Mean(delay), least=Min(delay), most=Max(delay), last=Last(delay), reports=Count())
        .final(closing_strategy="partition")
        .apply(lambda window, route, *_: window | {"route": route}, metadata=True)
        .filter(lambda window: window["route"] != CLOCK)
        .apply(Forecaster(options.model).step, stateful=True, expand=True)
        .to_topic(app.topic(options.output))
    )
    app.run()


if __name__ == "__main__":
    main()
