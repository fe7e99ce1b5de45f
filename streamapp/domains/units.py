"""Converts between units of the same dimension."""

import re
import unicodedata

# By dimension: how many of the first unit each one is.
_SIZES = (
    {"s": 1, "ms": 1e-3, "min": 60, "h": 3600, "d": 86_400},
    {"m": 1, "mm": 1e-3, "cm": 1e-2, "km": 1e3, "in": 0.0254, "ft": 0.3048, "mi": 1609.344},
    {"m/s": 1, "mm/s": 1e-3, "in/s": 0.0254, "km/h": 1 / 3.6, "mph": 0.44704, "kn": 1852 / 3600},
    {"Pa": 1, "hPa": 100, "mbar": 100, "kPa": 1e3, "bar": 1e5, "psi": 6894.757293168, "inHg": 3386.389},
    {"g/m3": 1, "mg/m3": 1e-3, "ug/m3": 1e-6, "ng/m3": 1e-9},
    {"%": 1, "ppm": 1e-4, "ppb": 1e-7},
    {"W": 1, "kW": 1e3, "MW": 1e6},
    {"Wh": 1, "kWh": 1e3, "MWh": 1e6},
    {"C": 1, "K": 1, "F": 5 / 9},
)
_FREEZING = {"K": 273.15, "F": 32.0}


def conversion(given: str, wanted: str) -> tuple[float, float]:
    """The factor, and then the offset, that turn values in one unit into another.

    A unit may follow a multiplier, which also serves for units that are not listed.

    >>> conversion("0.1 km", "m"), conversion("K", "°C"), conversion("60 rpm", "rpm")
    ((100.0, 0.0), (1.0, -273.15), (60.0, 0.0))
    """
    match = re.fullmatch(r"\s*(-?\d+(?:\.\d+)?(?:e-?\d\d?)?)(?:\s+(.*))?", given)
    multiplier, source = (float(match[1]), _plain(match[2] or "")) if match else (1.0, _plain(given))
    target = _plain(wanted)
    if source == target:
        return multiplier, 0.0
    sizes = next((sizes for sizes in _SIZES if target in sizes), {})
    if source not in sizes:
        choices = f"use one of {', '.join(sizes)}, or " if sizes else ""
        example = f"0.1 {wanted}".strip()
        raise ValueError(
            f"cannot convert {given!r} to the field's unit, {wanted!r}; "
            f"{choices}give a multiple, like {example!r}"
        )
    ratio = sizes[source] / sizes[target]
    return multiplier * ratio, _FREEZING.get(target, 0.0) - _FREEZING.get(source, 0.0) * ratio


def is_unit(text: str) -> bool:
    """
    >>> [is_unit(text) for text in ("ppb", "µg/m³", "ug m-3", "Parts per million", "Unit 7", "A")]
    [True, True, True, True, False, False]
    """
    spelled = re.search(
        r"[a-z]/[a-z0-9]|[%°]|m-3|\bper\b|^(deg|percent|celsius|fahrenheit)", _plain(text).lower()
    )
    return bool(spelled) or text.startswith("°") or any(_plain(text) in sizes for sizes in _SIZES)


def _plain(unit: str) -> str:
    return unicodedata.normalize("NFKC", unit).strip().replace("μ", "u").removeprefix("°")
