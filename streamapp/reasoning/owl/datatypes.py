"""Sets of data values: a literal, a datatype, or a numeric range.

Numbers are compared by value, whichever numeric datatype spells them. OWL 2 keeps xsd:double apart
from xsd:decimal, which would make a threshold miss a reading for the way it was written.
"""

import base64
import math
import re
from collections.abc import Callable
from datetime import datetime
from fractions import Fraction
from typing import TypeAlias

from msgspec import Struct
from msgspec.structs import replace

from streamapp.reasoning.owl.vocabulary import OWL, RDF, RDFS, XSD

Number: TypeAlias = int | float

NUMBER, TEXT, TIME, TRUTH = "number", "text", "time", "truth"
WHOLE, DECIMAL, RATIONAL, REAL = range(4)
WIDEST = 9


class Values(Struct, frozen=True, gc=False):
    """The values of one kind, up to a breadth and within bounds.

    The datatypes of a kind nest (integer, decimal, rational, real), and breadth counts outwards.

    >>> above = restrict(DATATYPES[XSD + "decimal"], XSD + "minExclusive", 35)
    >>> above.includes(single(35.5)), above.includes(single(35))
    (True, False)
    """

    kind: str | None = None
    breadth: int = WIDEST
    low: Number = -math.inf
    high: Number = math.inf
    low_open: bool = False
    high_open: bool = False
    only: str | None = None
    """The canonical spelling of the one member, if there is just one."""

    def includes(self, other: "Values") -> bool:
        return (
            self.kind in (None, other.kind)
            and self.only in (None, other.only)
            and self.breadth >= other.breadth
            and (self.low, self.low_open) <= (other.low, other.low_open)
            and (self.high, not self.high_open) >= (other.high, not other.high_open)
        )

    def meet(self, other: "Values") -> "Values | None":
        """The intersection, or None if it is empty."""
        if self.includes(other):
            return other
        if other.includes(self):
            return self
        if self.kind != other.kind or self.only is not None or other.only is not None:
            return None
        low, low_open = max((self.low, self.low_open), (other.low, other.low_open))
        high, high_closed = min((self.high, not self.high_open), (other.high, not other.high_open))
        return _interval(min(self.breadth, other.breadth), low, high, low_open, not high_closed)

    @property
    def convex(self) -> bool:
        """Whether OWL 2 EL has this set. It admits none that a few others could cover between them."""
        return self.only is not None or (
            self.kind != TRUTH
            and self.high == math.inf
            and (self.low == -math.inf or (self.low, self.breadth) == (0, WHOLE))
        )


def _interval(breadth: int, low: Number, high: Number, low_open: bool, high_open: bool) -> Values | None:
    if breadth == WHOLE and abs(low) != math.inf:
        low, low_open = math.floor(low) + 1 if low_open else math.ceil(low), False
    if breadth == WHOLE and abs(high) != math.inf:
        high, high_open = math.ceil(high) - 1 if high_open else math.floor(high), False
    if low > high or (low == high and (low_open or high_open)):
        return None
    return single(low) if low == high else Values(NUMBER, breadth, low, high, low_open, high_open)


def restrict(values: Values, facet: str, bound: Number) -> Values | None:
    """The part of a numeric set that satisfies one of the four FACETS."""
    is_open = facet.endswith("Exclusive")
    if facet.startswith(XSD + "min"):
        return values.meet(Values(NUMBER, REAL, low=bound, low_open=is_open))
    return values.meet(Values(NUMBER, REAL, high=bound, high_open=is_open))


FACETS = {
    XSD + "minInclusive": ">=",
    XSD + "minExclusive": ">",
    XSD + "maxInclusive": "<=",
    XSD + "maxExclusive": "<",
}

_NAME_START = r"(?:[^\W\d])"
_TEXT_TYPES = {
    "language": re.compile(r"[a-zA-Z]{1,8}(-[a-zA-Z0-9]{1,8})*"),
    "NCName": re.compile(_NAME_START + r"[\w.·-]*"),
    "Name": re.compile(rf"(?:{_NAME_START}|:)[\w.:·-]*"),
    "NMTOKEN": re.compile(r"[\w.:·-]+"),
    "token": re.compile(r"([^ \t\r\n]+( [^ \t\r\n]+)*)?"),
    "normalizedString": re.compile(r"[^\t\r\n]*"),
    "string": re.compile(r".*", re.DOTALL),
}
_OPAQUE_TYPES: dict[str, Callable[[str], str]] = {
    XSD + "hexBinary": lambda text: bytes.fromhex(text).hex(),
    XSD + "base64Binary": lambda text: base64.b64decode(text).hex(),
    **dict.fromkeys([XSD + "anyURI", XSD + "date", XSD + "time", RDF + "XMLLiteral"], str),
}
_WORD_SIZES = {"byte": 8, "short": 16, "int": 32, "long": 64}

DATATYPES: dict[str, Values] = {
    RDFS + "Literal": Values(),
    OWL + "real": Values(NUMBER, REAL),
    OWL + "rational": Values(NUMBER, RATIONAL),
    **{XSD + name: Values(NUMBER, DECIMAL) for name in ("decimal", "double", "float")},
    XSD + "integer": Values(NUMBER, WHOLE),
    XSD + "nonNegativeInteger": Values(NUMBER, WHOLE, low=0),
    XSD + "positiveInteger": Values(NUMBER, WHOLE, low=1),
    XSD + "nonPositiveInteger": Values(NUMBER, WHOLE, high=0),
    XSD + "negativeInteger": Values(NUMBER, WHOLE, high=-1),
    **{
        XSD + name: Values(NUMBER, WHOLE, -(2 ** (n - 1)), 2 ** (n - 1) - 1)
        for name, n in _WORD_SIZES.items()
    },
    **{f"{XSD}unsigned{name.title()}": Values(NUMBER, WHOLE, 0, 2**n - 1) for name, n in _WORD_SIZES.items()},
    RDF + "PlainLiteral": Values(TEXT),
    **{XSD + name: Values(TEXT, breadth) for breadth, name in enumerate(_TEXT_TYPES)},
    XSD + "dateTime": Values(TIME),
    XSD + "dateTimeStamp": Values(TIME, 0),
    XSD + "boolean": Values(TRUTH),
    **{iri: Values(iri) for iri in _OPAQUE_TYPES},
}


def single(value: bool | Number | str) -> Values:
    """The set that holds just this value. NaN stands for a number that is not known."""
    if isinstance(value, bool):
        return Values(TRUTH, only=str(value))
    if isinstance(value, str):
        breadth = next(n for n, pattern in enumerate(_TEXT_TYPES.values()) if pattern.fullmatch(value))
        return Values(TEXT, breadth, only=value + "@")
    if value != value:
        return Values(NUMBER, DECIMAL)
    if value % 1 == 0:
        return Values(NUMBER, WHOLE, int(value), int(value), only=str(int(value)))
    return Values(NUMBER, DECIMAL, value, value, only=repr(float(value)))


def python_value(text: str, datatype: str | None) -> bool | Number | str:
    """A literal as a number, a truth value or else its text. Raises ValueError if it is ill-typed."""
    space = DATATYPES.get(datatype or "", Values())
    if space.kind == TRUTH:
        return ["false", "true", "0", "1"].index(text.strip()) % 2 == 1
    if space.kind != NUMBER:
        return text
    if datatype == OWL + "rational":
        numerator, _, denominator = text.partition("/")
        if int(denominator or 1) <= 0:
            raise ValueError(text)
        return int(numerator) / int(denominator or 1)
    number = int(text) if text.strip().lstrip("+-").isdigit() else float(text)
    if not space.includes(single(number)):
        raise ValueError(text)
    return number


def literal(text: str, datatype: str | None, language: str | None) -> Values:
    """The set that holds just this RDF literal. Raises ValueError if it is ill-typed."""
    if datatype == RDF + "PlainLiteral":
        text, _, language = text.rpartition("@") if "@" in text else (text, "", "")
    if language:
        return Values(TEXT, only=f"{text}@{language.lower()}")
    space = DATATYPES.get(datatype or XSD + "string", Values(datatype))
    if space.kind == TIME:
        time = datetime.fromisoformat(text.strip())
        value = Values(TIME, 0 if time.tzinfo else WIDEST, only=time.isoformat())
    elif space.kind in (NUMBER, TEXT, TRUTH, None):
        value = single(python_value(text, datatype))
    else:
        value = replace(space, only=_OPAQUE_TYPES.get(space.kind, str)(text))
    if not space.includes(value):
        raise ValueError(text)
    if datatype in (XSD + "float", XSD + "double") and value.only == "0" and text.strip().startswith("-"):
        return replace(value, only="-0")  # Equal to zero in every comparison, yet another value.
    if datatype == OWL + "rational" and 10**64 % Fraction(text).denominator:
        return replace(value, breadth=RATIONAL, only=str(Fraction(text)))
    return value
