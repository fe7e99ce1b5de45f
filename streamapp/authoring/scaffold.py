"""Writes a first pack and ontology for a table of readings."""

import json
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from streamapp.domains.mappings import HEADER, SHEET
from streamapp.domains.pack import CALENDAR, FORMAT
from streamapp.domains.references import ENVELOPE
from streamapp.times import Duration

EVENTS = "events"
"""The field of an event log that is 1 in every row."""

_RESERVED = (*ENVELOPE, CALENDAR, "refused", "group", "jump", "normal", "elevated", "high", "surge")


@dataclass
class FieldOutline:
    label: str
    """What the file calls it."""
    column: str = ""
    parameter: str = ""
    unit: str = ""
    valid_range: tuple[float, float] | None = None
    missing: tuple[float, ...] = ()
    flag: dict[str, Any] | None = None
    optional: bool = False
    high: float = 0
    """A value that it seldom passes."""


@dataclass(frozen=True)
class Outline:
    """What a sample shows."""

    files: dict[str, object]
    """Settings of the files table, but for those of single fields."""
    key: list[str]
    """The columns that name what was measured. Without any, each file is about one thing."""
    kind: str
    """The one of them that says best what kind of thing that is, if any."""
    parameter: str
    fields: list[FieldOutline]
    """The target comes first."""
    bounds: tuple[float, float]
    """The top of the two lower levels."""
    surge: float
    unused: list[str]
    window: Duration
    timezone: str = "UTC"
    local_days: bool = False
    events: bool = False
    blended: bool = False
    notes: list[str] = field(default_factory=list)
    """What was guessed, and which option says otherwise."""

    @property
    def target(self) -> str:
        return self.fields[0].label

    @property
    def entity(self) -> str:
        return " and ".join({HEADER: "column", SHEET: "sheet"}.get(name, name) for name in self.key) or "file"


class Scaffold:
    def __init__(self, name: str, outline: Outline) -> None:
        self._outline = outline
        self._name = _slug(name).replace("_", "-")[:64] or "domain"
        self._namespace = f"https://streamapp.example/{self._name}#"
        taken = set(_RESERVED)
        kind = re.sub("_(id|name|num|code|no)$", "", _slug(outline.kind))
        self._kind = _unique(kind or "sensor", taken)
        self._fields = {_unique(_slug(one.label), taken): one for one in outline.fields}
        self._target = next(iter(self._fields))

    def pack(self, holidays: str) -> str:
        outline, kind, target, size = self._outline, self._kind, self._target, self._outline.window
        unit = outline.fields[0].unit
        lines = [
            "# Written by `streamapp init` from a sample. After an edit, run `streamapp check`.",
            f"format = {FORMAT}",
            f'name = "{self._name}"',
            'ontology = ["ontology.ttl"]',
            f'namespace = "{self._namespace}"',
            f"timezone = {_quoted(outline.timezone)}",
            f'\n[window]\nsize = "{size}"\nlateness = "{Duration(size // 5)}"',
            *(["local_days = true"] if outline.local_days else []),
            "\n# What is forecast. The thresholds of the levels are in the ontology.",
            f'[target]\nkind = "{kind}"\nmeasure = "{target}"\nlevels = ["Normal", "Elevated", "High"]',
            f'horizons = ["{Duration(3 * size)}", "{Duration(12 * size)}"]',
            *([f"unit = {_quoted(unit)}"] if unit else []),
            *self._source(),
            *self._files(),
            f'\n[groups.group]\nclass = "Group"\nmembers = {{ {kind} = "partOf" }}',
            f'measures.{target} = {{ kind = "{kind}", property = "groupMean" }}',
            f'\n[trends]\njump = {{ kind = "{kind}", of = "{target}", over = "{size}", property = "jump" }}',
            f"\n# Days off, like weekends, have usual values of their own.\n{holidays}",
            "\n# So does each class that is named here, such as a closure that is announced ahead.",
            "[usual]\nsituations = []",
        ]
        return "\n".join(lines) + "\n"

    def _source(self) -> Iterator[str]:
        outline = self._outline
        yield f'\n[sources.readings]\nkey = "{self._kind}"\nclass = "{_camel(self._kind)}"'
        if outline.events:
            yield "# Each row is an event, and a window without one counts as 0.\nevents = true"
        elif not outline.blended:
            yield "identity = []"
        yield "\n# A value outside its range goes to the dead letters. These ranges are 20 times as wide as"
        yield '# the sample. Narrow them to what can be, and add units: { min = 0, max = 100, unit = "%" }.'
        yield "[sources.readings.fields]"
        for name, one in self._fields.items():
            settings: dict[str, object] = dict(zip(("min", "max"), one.valid_range or (), strict=False))
            settings |= {"unit": one.unit} if one.unit else {}
            yield f"{name} = {_quoted(settings if one.column else {'default': 1})}"
        summary = "sum" if outline.events else "mean"
        yield f"\n# The {summary} of each field in a window, and the property that asserts it."
        yield "[sources.readings.measures]"
        for name in self._fields:
            yield f"{name} = {_quoted(({'aggregate': 'sum'} if outline.events else {}) | {'property': name})}"

    def _files(self) -> Iterator[str]:
        outline, fields = self._outline, self._fields
        key = {self._kind: outline.key if len(outline.key) > 1 else outline.key[0]} if outline.key else {}
        yield "\n[sources.readings.files]"
        yield from _settings(outline.files)
        if not key:
            yield f"from_name = {{ {self._kind} = '^[^.]+' }}"
        if outline.parameter:
            yield from _settings({"parameter": outline.parameter, "value": outline.fields[0].column})
        if optional := [name for name, one in fields.items() if one.optional]:
            yield from _settings({"optional": optional})
        tables: dict[str, dict[str, object]] = {
            "parameters": {name: one.parameter for name, one in fields.items() if one.parameter},
            "constants": {name: "1" for name, one in fields.items() if not one.column},
            "missing_in": {name: one.missing for name, one in fields.items() if one.missing},
            "flags": {name: one.flag for name, one in fields.items() if one.flag},
            "columns": {
                **key,
                **{n: one.column for n, one in fields.items() if one.column and not one.parameter},
            },
        }
        for name, table in tables.items():
            if table:
                yield f"\n[sources.readings.files.{name}]"
                yield from _settings(table)
        if outline.unused:
            yield f"# Not used: {_quoted(outline.unused)}"

    def ontology(self) -> str:
        return "\n".join(self._statements()) + "\n"

    def _statements(self) -> Iterator[str]:
        outline, thing, target = self._outline, _camel(self._kind), self._target
        normal, elevated = outline.bounds
        yield "# The thresholds are quantiles of a sample. Replace them with your own."
        yield '# A label is shown after "<name> is now ...".\n'
        yield f"@prefix : <{self._namespace}> ."
        yield "@prefix owl: <http://www.w3.org/2002/07/owl#> ."
        yield "@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> ."
        yield "@prefix xsd: <http://www.w3.org/2001/XMLSchema#> ."
        yield "\n### What the pack asserts\n"
        yield f":{thing} a owl:Class .\n:Group a owl:Class ."
        yield ':partOf a owl:ObjectProperty ; rdfs:label "is part of" .'
        yield from (f":{name} a owl:DatatypeProperty ." for name in (*self._fields, "groupMean", "jump"))
        yield "\n### Levels"
        levels = {
            "Normal": {"maxInclusive": normal},
            "Elevated": {"minExclusive": normal, "maxInclusive": elevated},
            "High": {"minExclusive": elevated},
        }
        for level, facets in levels.items():
            yield _rule(level, level, thing, _within(target, **facets))
        yield "\n[ a owl:AllDisjointClasses ; owl:members ( :Normal :Elevated :High ) ] ."
        yield "\n### Other conditions, which explain drift and inform the forecasts"
        yield _rule(
            "Surge", f"rising fast in {outline.target}", thing, _within("jump", minExclusive=outline.surge)
        )
        for name, one in list(self._fields.items())[1:]:
            yield _rule(f"HighIn_{name}", f"high in {one.label}", thing, _within(name, minExclusive=one.high))
        yield _rule("CalmGroup", "normal on average", "Group", _within("groupMean", maxInclusive=normal))
        alone = "[ a owl:Restriction ; owl:onProperty :partOf ; owl:someValuesFrom :CalmGroup ]"
        yield _rule("HighAlone", "high while the group is normal", "High", alone)


def _rule(name: str, label: str, base: str, condition: str) -> str:
    return (
        f"\n:{name} a owl:Class ; rdfs:label {_quoted(label)} .\n"
        f"[ a owl:Class ; owl:intersectionOf ( :{base}\n    {condition} ) ]\n  rdfs:subClassOf :{name} ."
    )


def _within(name: str, **facets: float) -> str:
    limits = " ".join(
        f"[ xsd:{facet} {Decimal(repr(value)).normalize():f} ]" for facet, value in facets.items()
    )
    return (
        f"[ a owl:Restriction ; owl:onProperty :{name} ; owl:someValuesFrom\n"
        "      [ a rdfs:Datatype ; owl:onDatatype xsd:decimal ;\n"
        f"        owl:withRestrictions ( {limits} ) ] ]"
    )


def _settings(table: dict[str, object]) -> Iterator[str]:
    for name, value in table.items():
        yield f"{name if re.fullmatch('[A-Za-z0-9_]+', name) else _quoted(name)} = {_quoted(value)}"


def _quoted(value: object) -> str:
    """JSON's texts, lists and truth values are also TOML's, and its texts Turtle's."""
    if isinstance(value, dict):
        return f"{{ {', '.join(_settings(value))} }}" if value else "{}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_quoted, value))}]"
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return str(int(value))
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _slug(text: str) -> str:
    """
    >>> _slug("Température (°C)")
    'temperature_c'
    """
    plain = unicodedata.normalize("NFKD", re.sub(r"</?su[bp]>", "", text)).encode("ascii", "ignore").decode()
    return "_".join(re.findall("[a-z0-9]+", plain.lower()))


def _unique(name: str, taken: set[str]) -> str:
    name = name if name[:1].isalpha() else f"value_{name}".rstrip("_")
    free = next(one for one in (name, *(f"{name}_{n}" for n in range(2, len(taken) + 3))) if one not in taken)
    taken.add(free)
    return free


def _camel(name: str) -> str:
    return name.title().replace("_", "")
