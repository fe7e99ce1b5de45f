"""Writes small Excel workbooks, which the library that reads them cannot."""

import io
import zipfile
from datetime import date, datetime, time
from xml.sax.saxutils import escape, quoteattr

_MAIN = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
_OFFICE = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
_LINKS = (
    '<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">{}</Relationships>'
)
_STYLES = "".join(f'<xf numFmtId="{number}"/>' for number in (0, 22, 14, 21))
_DAY_ZERO = datetime.fromisoformat("1899-12-30")


def _cell(value, place):
    if isinstance(value, str):
        return f'<c r="{place}" t="inlineStr"><is><t xml:space="preserve">{escape(value)}</t></is></c>'
    style = 0
    if isinstance(value, datetime):
        style = 1
    elif isinstance(value, date):
        style, value = 2, datetime.combine(value, time())
    elif isinstance(value, time):
        style, value = 3, datetime.combine(_DAY_ZERO, value)
    number = (value - _DAY_ZERO).total_seconds() / 86_400 if style else value
    return f'<c r="{place}" s="{style}"><v>{number}</v></c>'


def _letters(index):
    return (_letters(index // 26 - 1) if index >= 26 else "") + chr(65 + index % 26)


def _sheet(rows):
    lines = (
        f'<row r="{number}">'
        + "".join(
            _cell(value, f"{_letters(at)}{number}") for at, value in enumerate(row) if value is not None
        )
        + "</row>"
        for number, row in enumerate(rows, 1)
        if row
    )
    return f"<worksheet {_MAIN}><sheetData>{''.join(lines)}</sheetData></worksheet>"


def workbook(sheets, hidden=()):
    """The bytes of a workbook, from each sheet's rows by its name."""
    listed = links = ""
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for number, (name, rows) in enumerate(sheets.items(), 1):
            state = "hidden" if name in hidden else "visible"
            listed += f'<sheet name={quoteattr(name)} sheetId="{number}" state="{state}" r:id="r{number}"/>'
            links += (
                f'<Relationship Id="r{number}" Type="{_OFFICE}/worksheet" '
                f'Target="worksheets/sheet{number}.xml"/>'
            )
            archive.writestr(f"xl/worksheets/sheet{number}.xml", _sheet(rows))
        links += f'<Relationship Id="styles" Type="{_OFFICE}/styles" Target="styles.xml"/>'
        root = f'<Relationship Id="book" Type="{_OFFICE}/officeDocument" Target="xl/workbook.xml"/>'
        archive.writestr("_rels/.rels", _LINKS.format(root))
        archive.writestr("xl/_rels/workbook.xml.rels", _LINKS.format(links))
        archive.writestr("xl/styles.xml", f"<styleSheet {_MAIN}><cellXfs>{_STYLES}</cellXfs></styleSheet>")
        archive.writestr(
            "xl/workbook.xml", f'<workbook {_MAIN} xmlns:r="{_OFFICE}"><sheets>{listed}</sheets></workbook>'
        )
    return packed.getvalue()
