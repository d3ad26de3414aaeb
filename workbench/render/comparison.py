"""The tables that compare variants, for the Experiments page and the HTML export.

They take the rows of `analysis.compare`'s frames as dicts, and give each variant a column.
"""

from collections.abc import Callable, Mapping, Sequence
from math import isnan
from typing import Any, TypeAlias

from workbench.core.words import count
from workbench.render.markup import dollars, duration, escape, quiet, table

Row: TypeAlias = Mapping[Any, Any]

_MAX_RATES = 40
_SPENDING: tuple[tuple[str, str, Callable[[float], str]], ...] = (
    ("Model calls", "calls", "{:.2f}".format),
    ("Tokens", "tokens", "{:,.0f}".format),
    ("Cost", "cost", dollars),
    ("Time, median (p50)", "p50", duration),
    ("Time, slow end (p95)", "p95", duration),
)


def rate_table(rates: Sequence[Row], by: str, title: Callable[[str], str]) -> str:
    """A line for each value of the column `by`, such as each measure or each field."""
    cells = {(row[by], row["variant"]): row for row in rates}
    names, variants = (list(dict.fromkeys(row[column] for row in rates)) for column in (by, "variant"))
    lines = [
        [escape(title(name)), *(_rate(cells.get((name, variant))) for variant in variants)]
        for name in names[:_MAX_RATES]
    ]
    return table(["", *variants], lines, len(names))


def _rate(row: Row | None) -> str:
    if row is None:
        return quiet("–")
    interval = "" if isnan(row["low"]) else quiet(f"{row['low'] * 100:.0f}–{row['high']:.0%}")
    counts = f"{row['hits']:,} of {count(row['runs'], 'run')}, {count(row['inputs'], 'input')}"
    return f'<span class="wb-rate" title="{counts}"><b>{row["rate"]:.0%}</b> {interval}</span>'


def accuracy_table(accuracy: Sequence[Row]) -> str:
    titles = {
        "right": "Runs with every field right",
        "precision": "Precision",
        "recall": "Recall",
        "f1": "F1",
    }
    lines = [[title, *(f"<b>{row[name]:.0%}</b>" for row in accuracy)] for name, title in titles.items()]
    scored = ["Scored runs", *(f"{row['runs']:,}" for row in accuracy)]
    return table(["", *(row["variant"] for row in accuracy)], [*lines, scored])


def spending_table(spending: Sequence[Row], monthly_runs: int | None = None) -> str:
    monthly = [(f"A month of {count(monthly_runs, 'run')}", "monthly_cost", dollars)] if monthly_runs else []
    lines = [
        [label, *(_amount(row, column, write) for row in spending)]
        for label, column, write in (*_SPENDING, *monthly)
    ]
    finished = ["Finished runs", *(f"{row['runs']:,}" for row in spending)]
    return table(["", *(row["variant"] for row in spending)], [*lines, finished])


def _amount(row: Row, column: str, write: Callable[[float], str]) -> str:
    if not isnan(row[column]):
        return f"<b>{escape(write(row[column]))}</b>"
    if row["scripted"]:
        return quiet("scripted")
    if not row["usable"] and column != "monthly_cost":
        return quiet("no valid value")
    return quiet("price unknown" if "cost" in column else "unknown")
