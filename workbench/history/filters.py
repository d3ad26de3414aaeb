"""The filters that select runs, and their SQL."""

from collections.abc import Sequence
from typing import Any, TypedDict

from workbench.core.values import dump, printable
from workbench.errors import InputError
from workbench.history.tables import searchable


class Filters(TypedDict, total=False):
    """A run must match every filter. A list matches any of its members; None, "" and [] match all runs."""

    text: str | None
    id: str | Sequence[str] | None
    recipe: str | Sequence[str] | None
    snapshot: Sequence[int] | None  # States of a recipe, as `History.lineages` gives them.
    outcome: str | Sequence[str] | None
    model: str | Sequence[str] | None
    experiment: str | Sequence[str] | None
    variant: str | Sequence[str] | None
    scripted: bool | None
    finished: bool | None
    recorded: bool | None  # By the proxy.
    trial: bool | None  # Sent by `optimize` while it searched.
    replaced: bool | None  # An unfinished run that was sent again when its experiment was resumed.
    newest: int | None  # Only this many of the runs that match the other filters, the last ones stored.


_REPLACED = (
    "(NOT runs.finished AND EXISTS (SELECT 1 FROM runs AS later WHERE later.experiment = runs.experiment "
    "AND later.variant = runs.variant AND later.row = runs.row AND later.repeat = runs.repeat "
    "AND later.seq > runs.seq))"
)
_NOT_A_COPY = (
    "NOT EXISTS (SELECT 1 FROM runs AS original WHERE original.id = runs.reused_from AND NOT original.trial)"
)


def where_clause(filters: Filters, *, for_statistics: bool = False) -> tuple[str, list[Any]]:
    """SQL for the table `runs`, and its arguments.

    Statistics across experiments leave out the copies of reused runs, so that each reply counts once.
    Unless they are asked for, they also leave out a search's trials, which are mostly of discarded recipes.
    """
    clauses = []
    if for_statistics and not (filters.get("experiment") or filters.get("id")):
        clauses.append(_NOT_A_COPY)
        if filters.get("trial") is None:
            clauses.append("NOT runs.trial")
    arguments: list[Any] = []
    for name, wanted in filters.items():
        if name not in Filters.__annotations__:
            raise InputError(
                f"There is no filter {name!r}. Choose from {', '.join(Filters.__annotations__)}."
            )
        if name == "newest" or (not wanted and wanted is not False):
            continue
        if name == "text":
            clauses.append("instr((SELECT folded FROM words WHERE words.run = seq), ?)")
            arguments.append(searchable(str(wanted)))
        elif name == "replaced":
            clauses.append(_REPLACED if wanted else f"NOT {_REPLACED}")
        elif name == "id":  # There may be more ids than SQLite allows arguments.
            clauses.append("runs.id IN (SELECT value FROM json_each(?))")
            arguments.append(dump([wanted] if isinstance(wanted, str) else wanted))
        else:
            members = list(wanted) if isinstance(wanted, list | tuple | set) else [wanted]
            clauses.append(f"runs.{name} IN ({', '.join('?' * len(members))})")
            arguments += [printable(member) if isinstance(member, str) else member for member in members]
    where = " AND ".join(clauses) or "1"
    if newest := filters.get("newest"):
        window = f"SELECT seq FROM runs WHERE {where} ORDER BY seq DESC LIMIT ?"
        return f"WHERE runs.seq IN ({window})", [*arguments, newest]
    return f"WHERE {where}", arguments
