"""Answers "can I trust the forecasts?" in a sentence."""

from collections.abc import Sequence

from streamapp.dashboard.responses import Source, Trust
from streamapp.records import HorizonScore

# Below this many outcomes, or this difference in macro-F1, a comparison is mostly chance.
MIN_SCORED = 100
MARGIN = 0.005
MAX_LAG = 1000


def judge(
    horizons: Sequence[HorizonScore],
    sources: Sequence[Source],
    outdated: str | None,
    warming_up: bool = False,
) -> Trust:
    """`outdated` is why newer forecasts than ours may exist, or may be due."""
    cautions = [f"The {source.name} feed is stale." for source in sources if source.stale]
    if (lag := sum(source.lag or 0 for source in sources)) > MAX_LAG:
        cautions.append(f"The worker is {lag:,} messages behind.")
    if warming_up:
        cautions.append("Forecasts marked * are still warming up.")
    if outdated:
        return Trust("outdated", "May be out of date", [outdated, *cautions])
    gains = [
        score.macro_f1 - score.persistence_macro_f1
        for score in horizons
        if score.scored >= MIN_SCORED
        and score.macro_f1 is not None
        and score.persistence_macro_f1 is not None
    ]
    if not gains:
        return Trust("unknown", "Too few outcomes to judge yet", cautions)
    better, worse = sum(gain > MARGIN for gain in gains), sum(gain < -MARGIN for gain in gains)
    scope = (
        f"of {len(gains)} {'' if len(gains) == len(horizons) else 'scored '}horizon{'s' * (len(gains) > 1)}"
    )
    if not better:
        text = f"Worse than persistence at {worse} {scope}" if worse else "No better than persistence"
        return Trust("poor" if worse else "mixed", text, cautions)
    text = f"Better than persistence at {better} {scope}" + (f", worse at {worse}" if worse else "")
    return Trust("mixed" if worse or cautions else "good", text, cautions)
