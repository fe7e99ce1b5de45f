"""Says in plain words why a reading was refused."""

import json
import re
from collections.abc import Mapping

from streamapp.domains.sources import Field
from streamapp.windowing.readings import RefusalError

_KINDS = {
    "float": "a number",
    "int": "a number",
    "str": "text",
    "bool": "true or false",
    "null": "null",
    "object": "a JSON object",
    "array": "a list",
}
_SPANS = ((365.25 * 86_400, "years"), (86_400, "days"), (3_600, "h"), (60, "min"))
_QUOTED_LENGTH = 60


def roughly(seconds: float) -> str:
    """
    >>> roughly(900), roughly(3.2e8), roughly(90)
    ('15 min', '10 years', '90 s')
    """
    size, unit = next(((size, unit) for size, unit in _SPANS if seconds >= 2 * size), (1, "s"))
    return f"{seconds / size:,.0f} {unit}"


def misfit(message: str, element: bytes, fields: Mapping[str, Field]) -> RefusalError:
    """Rewrites the decoder's complaint about valid JSON of the wrong shape.

    >>> print(misfit("Expected `float` <= 9.0 - at `$.pm25`", b'{"pm25": 12}', {}))
    pm25 is 12, which is above its maximum, 9
    """
    complaint, _, path = message.rpartition(" - at `$.") if " - at `$." in message else (message, "", "")
    if lacking := re.fullmatch(r"Object missing required field `(.*)`", complaint, re.DOTALL):
        return RefusalError("invalid", f"the reading lacks the field {lacking[1]}")
    kinds = re.fullmatch(r"Expected `([\w |]+)`, got `(\w+)`", complaint)
    if not (name := path.removesuffix("`")):
        found = f", and this is {_KINDS.get(kinds[2], kinds[2])}" if kinds else ""
        return RefusalError("invalid", f"a reading must be a JSON object{found}")
    said = f"{name} is {_quoted(element, name)}"
    if kinds:
        wanted = " or ".join(_KINDS.get(kind, kind) for kind in kinds[1].split(" | ") if kind != "null")
        return RefusalError("invalid", f"{said}, and must be {wanted}")
    if bound := re.fullmatch(r"Expected `float` ([<>])= (\S+)", complaint):
        side = "above its maximum" if bound[1] == "<" else "below its minimum"
        return RefusalError("out_of_range", f"{said}, which is {side}, {float(bound[2]):.12g}")
    if complaint.startswith("Number out of range"):
        return RefusalError("out_of_range", f"{name} is too large a number")
    if longest := re.fullmatch(r"Expected `str` of length <= (\d+)", complaint):
        return RefusalError("limit", f"{name} is longer than {longest[1]} characters")
    if complaint.startswith("Expected `str` of length >="):
        return RefusalError("invalid", f"{name} is empty")
    if complaint.startswith("Expected `str` matching"):
        rule = "up to 64 letters, digits, _, . and -, beginning with a letter or digit"
        return RefusalError("invalid", f"{said}, and must be {rule}")
    if name in fields and fields[name].values:
        return RefusalError("invalid", f"{said}, and must be one of: {', '.join(fields[name].values)}")
    return RefusalError("invalid", f"{said}, which is not allowed there")


def _quoted(element: bytes, name: str) -> str:
    try:
        text = json.dumps(json.loads(element)[name], ensure_ascii=False)
    except (ValueError, LookupError, TypeError):
        return "unreadable"
    text = text.encode(errors="backslashreplace").decode()
    return text if len(text) <= _QUOTED_LENGTH else text[:_QUOTED_LENGTH] + "…"
