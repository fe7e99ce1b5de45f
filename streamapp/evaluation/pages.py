"""A self-contained HTML page of tables and charts."""

from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path

import plotly.graph_objects as go
from plotly.offline import get_plotlyjs

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555")
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2430 }
body { max-width: 72rem; margin: 2rem auto; padding: 0 1rem }
h2 { margin: 2.5rem 0 .25rem } p { max-width: 48rem } .table { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .3rem .8rem; border-bottom: 1px solid #d8dde5; text-align: right }
th:first-child, td:first-child { text-align: left }
.prose td { white-space: nowrap; vertical-align: top }
.prose :is(th, td):last-child { min-width: 20rem; text-align: left; white-space: normal }
"""


class Page:
    """Every text is escaped, but that in figures, which is the caller's to escape."""

    def __init__(self, title: str) -> None:
        self._title = escape(title)
        self._parts = [f"<h1>{self._title}</h1>"]

    def heading(self, text: str) -> None:
        self._parts.append(f"<h2>{escape(text)}</h2>")

    def text(self, text: str) -> None:
        self._parts.append(f"<p>{escape(text)}</p>")

    def table(
        self, header: Sequence[str], rows: Iterable[Sequence[str]], ends_in_prose: bool = False
    ) -> None:
        lines = ["".join(f"<th>{escape(cell)}</th>" for cell in header)]
        lines += ["".join(f"<td>{escape(cell)}</td>" for cell in row) for row in rows]
        kind = "table prose" if ends_in_prose else "table"
        self._parts.append(f'<div class="{kind}"><table><tr>{"</tr><tr>".join(lines)}</tr></table></div>')

    def figure(self, figure: go.Figure, height: int) -> None:
        margin = {"l": 10, "r": 10, "t": 40, "b": 10}
        figure.update_layout(template="plotly_white", height=height, margin=margin, colorway=COLOURS)
        name, config = f"figure-{len(self._parts)}", {"displaylogo": False}
        self._parts.append(figure.to_html(config, include_plotlyjs=False, full_html=False, div_id=name))

    def write(self, path: Path) -> None:
        head = (
            '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
            f"<title>{self._title}</title><style>{_STYLE}</style><script>{get_plotlyjs()}</script>"
        )
        body = "\n".join(self._parts)
        page = f'<!doctype html>\n<html lang="en"><head>{head}</head><body>\n{body}\n</body></html>\n'
        path.write_text(page, encoding="utf-8")
