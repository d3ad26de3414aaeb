"""How a trace's problems and changes are counted, so that replay, the history and the charts agree."""

from collections import Counter

from workbench.core.values import json_path
from workbench.pipeline.records import Cause, Problem
from workbench.pipeline.trace import Trace


def problem_key(problem: Problem) -> tuple[Cause, str]:
    """The cause and the path. List indexes become `[*]`, so one mistake in many items counts as one kind."""
    return problem.cause, json_path(problem.location, any_index=True)


def problem_groups(trace: Trace) -> dict[tuple[Cause, str], list[Problem]]:
    """The trace's problems by `problem_key`, in the order in which they were found."""
    groups: dict[tuple[Cause, str], list[Problem]] = {}
    for problem in trace.problems:
        groups.setdefault(problem_key(problem), []).append(problem)
    return groups


def change_counts(trace: Trace) -> Counter[tuple[str, str]]:
    """The number of changes for each (stage, kind). A rejected reply may have changes too."""
    return Counter((change.stage, change.kind) for change in trace.changes)
