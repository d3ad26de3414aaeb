"""Count the replies by what went wrong in them and what fixed it. Each row lists the `ids` of its replies."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from workbench.pipeline.catalogue import REPAIRS, stage_named
from workbench.replaying.columns import from_columns, from_rows
from workbench.replaying.frames import Frames

CAUSES = {
    "cut_off": "cut off", "no_answer": "no answer", "syntax": "broken JSON", "ambiguous": "ambiguous",
    "limit": "over a limit", "missing": "missing", "extra": "forbidden key", "type": "wrong type",
    "range": "out of range", "length": "wrong length", "enum": "not in the enum", "pattern": "wrong pattern",
    "format": "wrong format", "schema": "does not fit", "check": "fails a check",
    "conflict": "parts disagree",
}  # fmt: skip
_MISMATCHES = {
    "wrong": "wrong value",
    "missing": "value left out",
    "made_up": "made-up value",
    "order": "items out of order",
}
_MAX_PERIODS, _MAX_MODELS = 40, 12
_PERIODS = (("min", 60), ("10min", 600), ("h", 3600), ("6h", 21_600), ("D", 86_400), ("7D", 604_800))


def flow(frames: Frames) -> pd.DataFrame:
    """For first replies: the last fix or the first problem, and how the run ended."""
    first = frames.replies[frames.replies["attempt"] == 1]
    causes = frames.problems.drop_duplicates("reply").set_index("reply")["cause"]
    cause = causes.reindex(first["id"]).set_axis(first.index).map(CAUSES).astype("str")
    step = cause.fillna("fixed by " + first["fixed_by"]).fillna("valid as sent")
    wrong = frames.replies[frames.replies["id"].isin(frames.wrong["reply"])]
    retry_is_wrong = (first["verdict"] == "rejected") & first["run"].isin(wrong["run"].dropna())
    ends_wrong = first["id"].isin(wrong["id"]) | retry_is_wrong
    rows = first.assign(reply=first["id"], step=step, outcome=first["outcome"].mask(ends_wrong, "wrong"))
    return from_columns("flow", _counted(rows, ["verdict", "step", "outcome"]))


def fixes(frames: Frames) -> pd.DataFrame:
    """Which stage made which kind of change, in the replies that were repaired."""
    return from_columns("fixes", _counted(frames.changes, ["stage", "kind"]))


def field_causes(frames: Frames) -> pd.DataFrame:
    """Which field was rejected for which cause."""
    return from_columns("field_causes", _counted(frames.problems, ["path", "cause"]))


def mistakes(frames: Frames) -> pd.DataFrame:
    """Every kind of mistake, the commonest first: rejections, wrong values, and what was repaired."""
    rejected, repaired = field_causes(frames), fixes(frames)
    examples = frames.problems.drop_duplicates(["path", "cause"]).set_index(["path", "cause"])["message"]
    places = list(zip(rejected["path"], rejected["cause"], strict=True))
    wrong = pd.DataFrame(_counted(frames.wrong, ["path", "kind"]))
    diffs = frames.wrong.drop_duplicates(["path", "kind"]).set_index(["path", "kind"])["message"]
    wrong_places = list(zip(wrong["path"], wrong["kind"], strict=True))
    both = pd.concat(
        [
            wrong.assign(
                mistake=[f"{field_name(path)}: {_MISMATCHES[kind]}" for path, kind in wrong_places],
                verdict="wrong",
                example=diffs.reindex(wrong_places).to_list() if wrong_places else [],
            ),
            rejected.assign(
                mistake=[f"{field_name(path)}: {CAUSES[cause]}" for path, cause in places],
                verdict="rejected",
                example=examples.reindex(places).to_list() if places else [],
            ),
            repaired.assign(
                mistake=list(map(fix_name, repaired["stage"], repaired["kind"])),
                verdict="repaired",
                example=None,
            ),
        ]
    ).sort_values("replies", ascending=False, kind="stable", ignore_index=True)
    return from_columns("mistakes", both.assign(share=both["replies"] / len(frames.replies)))


def by_model(frames: Frames) -> pd.DataFrame:
    """The verdicts on each model's first replies, for the models that were called most."""
    replies = _first_replies(frames, "model")
    models = list(replies["model"].value_counts().index[:_MAX_MODELS])
    return _shares((model, replies[replies["model"] == model]) for model in models)


def over_time(frames: Frames) -> pd.DataFrame:
    """The verdicts on first replies in each period. `group` is the period's start, in UTC."""
    replies = _first_replies(frames, "time")
    replies = replies[replies["time"].dt.year > 1970]  # Undated recordings are given the start of 1970.
    if replies.empty:
        return _shares(())
    seconds = (replies["time"].max() - replies["time"].min()).total_seconds()
    period = next((name for name, length in _PERIODS if seconds <= length * _MAX_PERIODS), "30D")
    starts = replies["time"].dt.floor(period).dt.strftime("%Y-%m-%d" if "D" in period else "%Y-%m-%d %H:%M")
    return _shares((str(start), members) for start, members in replies.groupby(starts))


def _first_replies(frames: Frames, column: str) -> pd.DataFrame:
    return frames.replies[(frames.replies["attempt"] == 1) & frames.replies[column].notna()]


def _shares(groups: Iterable[tuple[str, pd.DataFrame]]) -> pd.DataFrame:
    rows = [
        (name, verdict, len(ids) / len(members), len(ids), ids)
        for name, members in groups
        for verdict in ("valid", "repaired", "rejected")
        if (ids := members.loc[members["verdict"] == verdict, "id"].to_list())
    ]
    return from_rows("shares", rows)


def field_name(path: str) -> str:
    return path.removeprefix("$").removeprefix(".") or "whole reply"


def fix_name(stage: str, kind: str) -> str:
    if stage == "rules":
        return f"Fixed by a rule ({kind})"
    return REPAIRS.get(kind) or stage_named(stage).fixes or kind.replace("_", " ").capitalize()


def _counted(rows: pd.DataFrame, keys: list[str]) -> dict[str, list[object]]:
    """The replies of each combination of `keys`, the largest group first."""
    ids = rows["reply"].to_numpy(dtype=object)
    found: dict[Any, Any] = rows.groupby(keys).indices
    groups = sorted(found.items(), key=lambda group: (-len(group[1]), group[0]))
    columns = {name: [key[index] for key, _ in groups] for index, name in enumerate(keys)}
    members = [ids[positions].tolist() for _, positions in groups]
    return columns | {"replies": list(map(len, members)), "ids": members}
