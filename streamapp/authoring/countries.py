"""The [holidays] table of a new pack."""

import json
from importlib.resources import files

from streamapp.domains.pack import Holidays
from streamapp.domains.references import holiday_mistakes
from streamapp.errors import StreamappError


def choose_holidays(country: str | None, region: str | None, timezone: str) -> tuple[str, str]:
    """The table, and a sentence about it. Without a country, it is that of the time zone, if any.

    >>> choose_holidays(None, None, "Pacific/Auckland")[1]
    'Public holidays are those of NZ, going by the time zone; --country and --region choose others.'
    """
    guessed = None if country else _country_of(timezone)
    holidays = Holidays(country=(country or guessed or "").upper(), region=region or "")
    mistake = next(holiday_mistakes(holidays), None)
    if mistake and (country or region):
        raise StreamappError(f"--{mistake.key.removeprefix('holidays.')}: {mistake.message}")
    if mistake or not holidays.country:
        return '# [holidays]\n# country = "NZ"', "It knows no public holidays; --country adds them."
    table = f"[holidays]\ncountry = {json.dumps(holidays.country)}"
    table += f"\nregion = {json.dumps(region)}" if region else ""
    why = ", going by the time zone; --country and --region choose others" if guessed else ""
    return table, f"Public holidays are those of {' '.join(filter(None, (holidays.country, region)))}{why}."


def _country_of(timezone: str) -> str | None:
    rows = (
        line.split("\t") for line in (files("tzdata") / "zoneinfo/zone.tab").read_text("utf-8").splitlines()
    )
    return next((row[0] for row in rows if row[2:3] == [timezone]), None)
