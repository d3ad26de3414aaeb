"""What must hold for every trace, whatever the reply."""

import json

from workbench.core.values import dump, same
from workbench.pipeline.catalogue import STAGES
from workbench.pipeline.trace import Trace


def replayed(trace):
    """The reply with the trace's text edits applied, by nothing but their spans."""
    pieces, position = [], 0
    for change in sorted((change for change in trace.changes if change.span), key=lambda change: change.span):
        start, end = change.span
        assert start >= position, "edits overlap"
        assert trace.text[start:end] == change.before
        pieces += [trace.text[position:start], change.after]
        position = end
    return "".join(pieces) + trace.text[position:]


def assert_sound(trace):
    assert tuple(step.name for step in trace.steps if step.name in STAGES) == STAGES
    assert len(trace.steps) <= len(STAGES) + 1, "at most one notation"
    assert all(change.reason and change.before != change.after for change in trace.changes)
    assert all(problem.message and problem.remedy for problem in trace.problems)
    assert Trace.from_dict(json.loads(dump(trace.to_dict()))).outcome == trace.outcome
    if not trace.ok:
        assert trace.value is None
        assert not any(candidate.won for candidate in trace.candidates)
        return
    shape = trace.step("shape")
    assert same(json.loads(replayed(trace)), json.loads(shape.before))
    assert same(json.loads(trace.steps[-1].after), trace.value)
    assert all(check.passed for check in trace.checks)
    assert bool(trace.changes) == bool(trace.fixed_by)
    assert sum(candidate.won for candidate in trace.candidates) == 1
