"""What is remembered about each entity, for a bounded number of entities."""

from collections.abc import Sequence

import numpy as np

from streamapp.compiled import Doubles1, Doubles2, Doubles3, Doubles4, Longs1, kernel
from streamapp.domains.learning import Features
from streamapp.learning.features.columns import Column, Columns, value_columns
from streamapp.state.arrays import Floats, Ints, Stored, carry_over, matching, or_zero
from streamapp.usual.profiles import Profiles

ANOMALY_HALF_LIFE = 12
NEVER = np.iinfo(np.int64).min


class MeasureHistory(Stored):
    """Derives one group of features: lags, moving averages and daily profiles of some measures."""

    stored = ("windows", "past", "averages", "anomaly", "profiles")

    def __init__(self, features: Features, window_s: int, horizons: int) -> None:
        self.features, self.values = features, value_columns(features)
        measures = len(self.values)
        self._horizons = horizons
        self._lags = np.array(features.lags, np.int64) // window_s
        self._rates = 1 - 0.5 ** (window_s / np.array(features.averages, float))
        self._profiled = measures if features.profiles else 0
        self.windows = np.full(self._lags.max(initial=0), NEVER)
        self.past: Floats = np.zeros((0, len(self.windows), measures))
        self.averages: Floats = np.zeros((0, 2, len(self._rates), measures))
        self.anomaly: Floats = np.zeros((0, self._profiled))
        self.profiles = Profiles(window_s, self._profiled, features.profiles)

    def columns(self) -> Columns:
        """In the order in which `derive` returns them."""
        features, widths = self.features, self.features.profiles
        forms = [("value", 0), *(("lag", lag) for lag in features.lags)]
        forms += [("average", half_life) for half_life in features.averages]
        forms += [("usual", 0), ("anomaly", 0)] if widths else []
        ahead = [value.derived("profile", width) for value in self.values for width in widths]
        ahead += [self.values[0].derived("days", width) for width in widths]
        return Columns([value.derived(*form) for form in forms for value in self.values], ahead)

    def take_over(self, earlier: Sequence[tuple["MeasureHistory", Sequence[Column | None]]]) -> None:
        """Copies each measure's past from earlier groups, which come with their values. The last one wins."""
        latest = max((other.windows.max(initial=NEVER) for other, _ in earlier), default=NEVER)
        for other, values in earlier:
            places = matching(self.values, values)
            for place, window in enumerate(other.windows.tolist()):
                if window > int(latest) - len(self.windows) and window != NEVER:
                    self.windows[window % len(self.windows)] = window
                    carry_over(self.past[:, window % len(self.windows)], other.past[:, place], None, places)
            half_lives = matching(self.features.averages, other.features.averages)
            carry_over(self.averages, other.averages, None, None, half_lives, places)
            if self._profiled and other._profiled:
                carry_over(self.anomaly, other.anomaly, None, places)
                carry_over(self.profiles.totals, other.profiles.totals, None, None, places)

    def forget(self, slots: list[int]) -> None:
        """Readies rows for new owners."""
        if (missing := max(slots) + 1 - len(self.past)) > 0:
            arrays = self.past, self.averages, self.anomaly, self.profiles.totals
            self.past, self.averages, self.anomaly, self.profiles.totals = (
                np.concatenate([array, np.zeros((missing, *array.shape[1:]), array.dtype)])
                for array in arrays
            )
        self.past[slots] = np.nan
        self.averages[slots] = self.anomaly[slots] = self.profiles.totals[slots] = 0

    def derive(
        self, slots: Ints, values: Floats, window: int, clock: Sequence[tuple[float, bool]]
    ) -> tuple[list[Floats], list[Floats]]:
        """Takes in a window. Returns columns by entity, and columns by entity and horizon.

        ``clock`` has the local time, and whether it is the weekend, now and at each horizon.
        """
        derived = _derive(
            slots, values, window, self._lags, self.windows, self.past, self._rates, self.averages
        )
        shared, ahead = [derived], []
        if self._profiled:
            now, *later = (self.profiles.cell(*time) for time in clock)
            usual, coming, days = self.profiles.read(slots, now, later)
            self.profiles.learn(slots, now, values)
            anomaly = self.anomaly[slots]
            anomaly += (1 - 0.5 ** (1 / ANOMALY_HALF_LIFE)) * or_zero(values - usual - anomaly)
            self.anomaly[slots] = anomaly
            shared += [usual, anomaly]
            for part in (coming, np.log1p(days[:, :1])):
                ahead.append(part.reshape(len(slots), -1, self._horizons).swapaxes(1, 2))
        return shared, ahead


@kernel
def _derive(
    slots: Longs1,
    values: Doubles2,
    window: int,
    lags: Longs1,
    windows: Longs1,
    past: Doubles3,
    rates: Doubles1,
    averages: Doubles4,
) -> Floats:
    """The values, their changes over each lag, and each average's distance from them. Then takes them in."""
    measures = values.shape[1]
    derived = np.full((len(slots), (1 + len(lags) + len(rates)) * measures), np.nan)
    for row in range(len(slots)):
        slot = slots[row]
        for measure in range(measures):
            derived[row, measure] = value = values[row, measure]
            for n in range(len(lags)):
                place = (window - lags[n]) % len(windows)
                if windows[place] == window - lags[n]:
                    derived[row, (1 + n) * measures + measure] = value - past[slot, place, measure]
            for n in range(len(rates)):
                own, known = averages[slot, :, n, measure], np.isfinite(value)
                own[0] += rates[n] * ((value if known else 0.0) - own[0])
                own[1] += rates[n] * (known - own[1])
                if own[1] > 0:
                    derived[row, (1 + len(lags) + n) * measures + measure] = own[0] / own[1] - value
    if len(windows):
        place = window % len(windows)
        windows[place] = window
        for measure in range(measures):
            for slot in range(len(past)):
                past[slot, place, measure] = np.nan
            for row in range(len(slots)):
                past[slots[row], place, measure] = values[row, measure]
    return derived
