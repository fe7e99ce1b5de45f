"""Writes a first pack and ontology for a table of readings."""

import json
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal

from streamapp.domains.pack import CALENDAR, FORMAT
from streamapp.domains.references import ENVELOPE
from streamapp.times import Duration

_RESERVED = (*ENVELOPE, CALENDAR, "refused", "group", "jump", "normal", "elevated", "high", "surge")


@dataclass(frozen=True)
class Outline:
    """What a sample shows."""

    files: dict[str, object]
    """Settings of the files table, but for the columns."""
    key: str | None
    """The column that names what was measured. Without one, each file is about one thing."""
    target: str
    bounds: tuple[float, float]
    """The top of the two lower levels."""
    surge: float
    high: dict[str, float]
    """For each other column of numbers, a value that it seldom passes."""
    unused: list[str]
    window: Duration


class Scaffold:
    def __init__(self, name: str, outline: Outline) -> None:
        self._outline = outline
        self._name = _slug(name).replace("_", "-")[:64] or "domain"
        self._namespace = f"https://streamapp.example/{self._name}#"
        taken = set(_RESERVED)
        self._kind = _unique(re.sub("_(id|name)$", "", _slug(outline.key or "")) or "sensor", taken)
        self._fields = {column: _unique(_slug(column), taken) for column in (outline.target, *outline.high)}
        self._target = self._fields[outline.target]

    def pack(self, holidays: str) -> str:
        outline, kind, target, size = self._outline, self._kind, self._target, self._outline.window
        columns = {field: column for column, field in self._fields.items()}
        files = dict(outline.files)
        if outline.key:
            columns = {kind: outline.key, **columns}
        lines = [
            "# Written by `streamapp init` from a sample. After an edit, run `streamapp check`.",
            f"format = {FORMAT}",
            f'name = "{self._name}"',
            'ontology = ["ontology.ttl"]',
            f'namespace = "{self._namespace}"',
            f"timezone = {_quoted(files.get('timezone', 'UTC'))}",
            f'\n[window]\nsize = "{size}"\nlateness = "{Duration(size // 5)}"',
            "\n# What is forecast. The thresholds of the levels are in the ontology.",
            f'[target]\nkind = "{kind}"\nmeasure = "{target}"\nlevels = ["Normal", "Elevated", "High"]',
            f'horizons = ["{Duration(3 * size)}", "{Duration(12 * size)}"]',
            f'\n[sources.readings]\nkey = "{kind}"\nclass = "{_camel(kind)}"\nidentity = []',
            '\n# Give each field its valid range and unit, like { min = 0, max = 100, unit = "%" }.',
            "[sources.readings.fields]",
            *(f"{field} = {{}}" for field in self._fields.values()),
            "\n# The mean of each field in a window, and the property that asserts it.",
            "[sources.readings.measures]",
            *(f'{field} = {{ property = "{field}" }}' for field in self._fields.values()),
            "\n[sources.readings.files]",
            *(f"{setting} = {_quoted(value)}" for setting, value in files.items()),
            *([] if outline.key else [f"from_name = {{ {kind} = '^[^.]+' }}"]),
            "\n[sources.readings.files.columns]",
            *(f"{field} = {_quoted(column)}" for field, column in columns.items()),
            *([f"# Not used: {_quoted(outline.unused)}"] if outline.unused else []),
            f'\n[groups.group]\nclass = "Group"\nmembers = {{ {kind} = "partOf" }}',
            f'measures.{target} = {{ kind = "{kind}", property = "groupMean" }}',
            f'\n[trends]\njump = {{ kind = "{kind}", of = "{target}", over = "{size}", property = "jump" }}',
            f"\n# Days off, like weekends, have usual values of their own.\n{holidays}",
            "\n# So does each class that is named here, such as a closure that is announced ahead.",
            "[usual]\nsituations = []",
        ]
        return "\n".join(lines) + "\n"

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
        yield from (
            f":{name} a owl:DatatypeProperty ." for name in (*self._fields.values(), "groupMean", "jump")
        )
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
        for column, high in outline.high.items():
            field = self._fields[column]
            yield _rule(f"HighIn_{field}", f"high in {column}", thing, _within(field, minExclusive=high))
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


def _quoted(value: object) -> str:
    """JSON's texts, lists and truth values are also TOML's, and its texts Turtle's."""
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _slug(text: str) -> str:
    """
    >>> _slug("Température (°C)")
    'temperature_c'
    """
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    return "_".join(re.findall("[a-z0-9]+", plain.lower()))


def _unique(name: str, taken: set[str]) -> str:
    name = name if name[:1].isalpha() else f"value_{name}".rstrip("_")
    free = next(one for one in (name, *(f"{name}_{n}" for n in range(2, len(taken) + 3))) if one not in taken)
    taken.add(free)
    return free


def _camel(name: str) -> str:
    return name.title().replace("_", "")
