"""The methods statement and the tables, to be `\\input` by a paper that loads booktabs."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from crawlerlab.reports.experiment.tables import Table
from crawlerlab.reports.wording import printable

_ESCAPES = str.maketrans(
    {
        **{character: f"\\{character}" for character in "#$%&_{}"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        # At the start of a row, these would be read as arguments of the `\\` before it.
        "[": "{[}",
        "*": "{*}",
        "±": r"$\pm$",
        "−": "$-$",
        "≤": r"$\le$",
        "–": "--",
        "\ufffd": "?",
    }
)
_FIGURE = re.compile(r"[<>+−]?[\d,. ±]+%?|–")


def escape(text: str) -> str:
    return printable(text).translate(_ESCAPES)


def latex_document(summary: dict[str, Any], tables: Iterable[Table]) -> str:
    parts = [
        r"% Made by crawlerlab. It needs \usepackage{booktabs}.",
        *map(escape, summary["methods"].split("\n\n")),
        *(_table(table) for table in tables if table.rows),
    ]
    return "\n\n".join(parts) + "\n"


def _table(table: Table) -> str:
    columns = zip(*table.rows, strict=True)
    alignment = "".join("r" if all(map(_FIGURE.fullmatch, column)) else "l" for column in columns)
    return "\n".join(
        [
            r"\begin{table}[htbp]",
            r"\centering\small",
            rf"\caption{{{escape(f'{table.title}. {table.caption}'.strip())}}}",
            rf"\begin{{tabular}}{{{alignment}}}",
            r"\toprule",
            _row(table.header),
            r"\midrule",
            *map(_row, table.rows),
            r"\bottomrule",
            r"\end{tabular}",
            r"\end{table}",
        ]
    )


def _row(cells: Sequence[str]) -> str:
    return " & ".join(map(escape, cells)) + r" \\"
