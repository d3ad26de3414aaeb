"""One reply's trace: the verdict, the stage rail, and what each stage did."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import takewhile
from operator import itemgetter
from typing import TYPE_CHECKING

from workbench.core.values import Location, Span, dump, json_path, shorten
from workbench.core.words import count
from workbench.pipeline.records import MAX_PROBLEMS, Change, CheckResult, Problem, Step
from workbench.render.diff import diff_html, readable
from workbench.render.markup import (
    MAX_ROWS,
    banner,
    code,
    duration,
    escape,
    fold,
    inline,
    marked,
    notice,
    quiet,
    table,
    tag,
)
from workbench.render.theme import STATUS_SYMBOLS
from workbench.schema.keywords import NEVER_RUN

if TYPE_CHECKING:  # A trace draws itself in a notebook, so it imports this module.
    from workbench.pipeline.trace import Trace

_STATUS_TONES = {"done": "valid", "partial": "repaired", "failed": "failed"}
# What a change did to the content, as the words and the colour of its tag.
_EFFECTS = {
    "lossless": ("nothing lost", "valid"),
    "reinterpreted": ("reinterpreted", "repaired"),
    "dropped": ("dropped", "fallback"),
    "supplied": ("set by a rule", "retried"),
    "guessed": ("guessed", "failed"),
}
_MAX_PROBLEMS = 20
_FEW_FIELDS = 6  # More fields that passed their checks are folded away.
_MAX_CHANGES = 50  # Each stage has such a table, and the diff above it shows the rest.


def trace_view(trace: Trace) -> str:
    return f'<div class="wb-stack">{verdict(trace)}{trace_body(trace)}</div>'


def verdict(trace: Trace) -> str:
    if trace.outcome == "repaired":
        effect = trace.summary.partition("; ")[2]  # The rail below names the stages.
        return banner(trace.outcome, f"{trace.repairs_in_words} {effect.capitalize()}")
    return banner(trace.outcome, trace.summary)


def trace_body(trace: Trace, *, with_value: bool = True) -> str:
    """Everything under the verdict."""
    # The candidates explain an ambiguous reply, so they come first there and last otherwise.
    is_ambiguous = any(problem.cause == "ambiguous" for problem in trace.problems)
    parts = [_problems(trace)]
    if is_ambiguous:
        parts.append(_candidates(trace))
    parts += map(_warning, trace.warnings[:_MAX_PROBLEMS])
    parts.append(_stages(trace))
    if trace.preview is not None:
        aside = "a preview, not a value to use"
        parts.append(
            fold(
                "The part that arrived complete", code(trace.preview, is_json=True), aside=aside, is_open=True
            )
        )
    parts.append(_guess(trace))
    if trace.ok and with_value:
        parts.append(fold("Value", code(dump(trace.value, indent=2), is_json=True), is_open=True))
    parts.append(_all_changes(trace))
    if not is_ambiguous:
        parts.append(_candidates(trace))
    return f'<div class="wb-stack">{"".join(parts)}</div>'


def alone_view(steps: Iterable[Step]) -> str:
    """A table of each strategy's result when it runs alone."""
    rows = [
        (
            inline(step.name),
            _status(step),
            f"<p>{escape(step.note)}</p>" + (inline(_one_line(step.after), 200) if step.after else ""),
        )
        for step in steps
    ]
    return table(("Strategy", "Status", "Result"), rows)


def _one_line(text: str) -> str:
    return " ".join(line.strip() for line in readable(text)[:2000].split("\n"))


def _status(step: Step) -> str:
    return tag(f"{STATUS_SYMBOLS[step.status]} {step.status}", _STATUS_TONES.get(step.status, "cancelled"))


def _stages(trace: Trace) -> str:
    # Radio buttons and CSS switch the panels, so no script is needed. Each rail has its own form,
    # so that its radio buttons do not affect other rails on the page.
    first = _step_to_open(trace)
    stops, panels = [], []
    for step in trace.steps:
        tone = _STATUS_TONES.get(step.status, "cancelled")
        word: str = step.status
        if step.name == "validate" and step.status == "done" and trace.checks:
            word = count(len(trace.checks), "check")
        checked = " checked" if step is first else ""
        stops.append(
            f'<label class="wb-{tone}" title="{escape(step.note)}">'
            f'<input type="radio" name="stage" value="{escape(step.name)}"{checked}>'
            f'<span class="wb-symbol">{STATUS_SYMBOLS[step.status]}</span> <b>{escape(step.name)}</b> '
            f"<small>{word}</small></label> "
        )
        panels.append(f'<section class="wb-stack">{_step_heading(step)}{_panel(trace, step)}</section>')
    return (
        f'<div class="wb-stages"><form class="wb-rail" autocomplete="off" aria-label="Stages">'
        f'{"".join(stops)}</form><div class="wb-panels">{"".join(panels)}</div></div>'
    )


def _step_to_open(trace: Trace) -> Step | None:
    """The step shown first: the one that fixed the reply, or the one that failed."""
    steps = {step.name: step for step in trace.steps}
    if trace.ok:
        return steps.get(trace.fixed_by or "validate")
    if trace.parsed_by:
        return steps["validate" if steps["validate"].status == "failed" else trace.parsed_by]
    failed = [step for step in trace.steps if step.status == "failed" and step.name != "json-repair"]
    return failed[-1] if failed else steps.get("direct")


def _step_heading(step: Step, *, is_rule: bool = False) -> str:
    time = quiet(duration(step.seconds)) if step.seconds else ""
    name = f"<b>{escape(step.name)}</b>"
    because = quiet("Because: ") if is_rule and step.note else ""
    return f'<div class="wb-line">{name} {_status(step)} <p>{because}{escape(step.note)}</p> {time}</div>'


def _panel(trace: Trace, step: Step) -> str:
    if step.name == "validate":
        changed = _diff_and_changes(trace, step) if step.changes else ""  # By a class's validators.
        return changed + _checks(trace.checks) + (_draft(trace) if trace.parsed_by and not trace.ok else "")
    if step.parts:
        rules = step.parts[:MAX_ROWS]
        applied = [
            _step_heading(rule, is_rule=True) + _diff_and_changes(trace, rule)
            for rule in rules
            if rule.changes
        ]
        idle = [_step_heading(rule, is_rule=True) for rule in rules if not rule.changes]
        return "".join(f'<div class="wb-rule wb-stack">{html}</div>' for html in applied + idle)
    if work := _diff_and_changes(trace, step):
        return work
    if step.name == "direct" or step is _step_to_open(trace):
        if step.status == "done":
            return code(readable(trace.text), is_json=True)
        return marked(trace.text, [_widened(p.span, trace.text) for p in trace.problems if p.span])
    return ""


def _widened(span: Span, text: str) -> Span:
    """An empty span, such as the end of a cut-off reply, marks the character beside it."""
    start = max(0, min(span[0], len(text) - 1))
    return start, max(span[1], start + 1)


def _diff_and_changes(trace: Trace, step: Step) -> str:
    diff = ""
    if step.after and step.before != step.after:
        before, after = readable(step.before), readable(step.after)
        # Decoding the \u escapes of one side only would show changes that were never made.
        if before == step.before and "\\u" in before and step.changes and step.changes[0].span:
            after = step.after
        diff = diff_html(before, after, numbers=_line_numbers(trace, step))
    return diff + _changes(trace, step.changes)


def _line_numbers(trace: Trace, step: Step) -> tuple[list[int], list[int]] | None:
    """Number a diff's lines as in the reply, so that they match the places in the table of changes."""
    if not (step.changes and step.changes[0].span):
        return None  # This stage works on the value, which has no lines in the reply.
    earlier = [
        change
        for other in takewhile(lambda other: other is not step, trace.steps)
        for change in other.changes
    ]
    return _reply_lines(trace.text, earlier), _reply_lines(trace.text, [*earlier, *step.changes])


def _reply_lines(text: str, changes: Iterable[Change]) -> list[int]:
    """For each line of the text after these changes, the line of the reply that it came from."""
    edits = sorted(((change.span, change.after) for change in changes if change.span), key=itemgetter(0))
    numbers, line, position, line_is_empty = [1], 1, 0, True
    for (start, end), after in [*edits, ((len(text), len(text)), "")]:
        kept = text.count("\n", position, start)
        numbers += range(line + 1, line + kept + 1)
        numbers += range(numbers[-1] + 1, numbers[-1] + after.count("\n") + 1)
        if written := text[position:start] + after:
            line_is_empty = written.endswith("\n")
        line, position = line + kept + text.count("\n", start, end), end
        if line_is_empty:
            numbers[-1] = line
    return numbers


def _draft(trace: Trace) -> str:
    return fold("The value that was checked", code(dump(trace.draft, indent=2), is_json=True))


def _place(trace: Trace, location: Location | None, span: Span | None) -> str:
    if span is not None and not location:
        line = trace.text.count("\n", 0, span[0]) + 1
        column = span[0] - trace.text.rfind("\n", 0, span[0])
        return f'<span class="wb-place" title="line {line}, column {column}">line {line}:{column}</span>'
    return inline(json_path(location or ()))


def _changes(trace: Trace, changes: Sequence[Change], *, with_stage: bool = False) -> str:
    def row(change: Change) -> list[str]:
        old, new = f"<del>{_excerpt(change.before)}</del>", f"<ins>{_excerpt(change.after)}</ins>"
        if change.before and change.after:
            what = f"{old} → {new}"
        elif change.before:
            what = f"{quiet('removed')} {old}"
        else:
            what = f"{quiet('added')} {new}"
        effect = tag(*_EFFECTS[change.fidelity])
        cells = [_place(trace, change.location, change.span), what, escape(change.reason), effect]
        return [escape(change.stage), *cells] if with_stage else cells

    if not changes:
        return ""
    headers = ["Place", "What", "Why", "Effect on content"]
    if with_stage:
        headers.insert(0, "Stage")
    return table(headers, map(row, changes[:_MAX_CHANGES]), len(changes))


def _excerpt(text: str) -> str:
    return inline(text.replace("\n", "↵").replace("\t", "⇥"), 60)


def _all_changes(trace: Trace) -> str:
    changes = trace.changes
    if len({change.stage for change in changes}) < 2:
        return ""
    return fold("All changes", _changes(trace, changes, with_stage=True), aside=f"{len(changes):,}")


def _cause(problem: Problem) -> str:
    return tag(problem.cause.replace("_", " "), "failed")


def _warning(text: str) -> str:
    """A page that says beside the schema what its source loses hides `wb-never-run`."""
    html = notice("warning", text)
    return f'<div class="wb-never-run">{html}</div>' if text.startswith(NEVER_RUN) else html


def _problems(trace: Trace) -> str:
    if not trace.problems:
        return ""
    if len(trace.problems) == 1:  # The verdict has already said what it is.
        (only,) = trace.problems
        place = _place(trace, only.location, only.span) if only.location or only.span else ""
        remedy = f"<p>{quiet('Remedy:')} {escape(only.remedy)}</p>"
        return f'<div class="wb-line">{_cause(only)} {place} {remedy}</div>'
    rows = [
        (
            _cause(problem),
            _place(trace, problem.location, problem.span),
            f"<p>{escape(problem.message)}</p>{quiet(problem.remedy)}",
        )
        for problem in trace.problems[:_MAX_PROBLEMS]
    ]
    return table(
        ("Cause", "Place", "Problem and remedy"),
        rows,
        len(trace.problems),
        at_least=len(trace.problems) >= MAX_PROBLEMS,
    )


def _checks(checks: Sequence[CheckResult]) -> str:
    fields: dict[Location, list[CheckResult]] = {check.location: [] for check in checks if not check.passed}
    for check in checks:
        fields.setdefault(check.location, []).append(check)

    def chip(check: CheckResult) -> str:
        symbol, tone = ("✓", "valid") if check.passed else ("✗", "failed")
        expected = f" {quiet(shorten(check.expected, 120))}" if check.expected else ""
        label = f'<span class="wb-check wb-{tone}"><i>{symbol}</i> {escape(check.check)}{expected}</span> '
        return f"{label}<p>{escape(check.found)}</p>" if check.found else label

    def listed(locations: list[Location], result: str) -> str:
        rows = [
            (inline(json_path(at)), "".join(map(chip, fields[at][:MAX_ROWS])), result)
            for at in locations[:MAX_ROWS]
        ]
        return table(("Field", "Checks", "Result"), rows, len(locations)) if rows else ""

    failed = [at for at, results in fields.items() if not all(result.passed for result in results)]
    passed = [at for at, results in fields.items() if all(result.passed for result in results)]
    html = listed(passed, tag("passed", "valid"))
    if passed and (failed or len(passed) > _FEW_FIELDS):
        html = fold(f"{count(len(passed), 'field')} passed every check", html)
    return listed(failed, tag("failed", "failed")) + html


def _candidates(trace: Trace) -> str:
    candidates = trace.candidates
    if len(candidates) < 2:
        return ""
    rows = [
        (
            tag("✓ chosen", "valid") if candidate.won else tag("– not chosen"),
            _place(trace, None, candidate.span),
            f"<p>{inline(_one_line(candidate.excerpt))}</p>",
            escape(candidate.reason),
        )
        for candidate in sorted(candidates, key=lambda candidate: not candidate.won)[:MAX_ROWS]
    ]
    html = table(("Result", "Place", "Text", "Why"), rows, len(candidates))
    return fold("Candidates", html, aside=f"{len(candidates):,} found in the reply", is_open=True)


def _guess(trace: Trace) -> str:
    if (guess := trace.guess) is None:
        return ""
    html = marked(guess.text, guess.invented)
    if guess.dropped:
        html += (
            f"<p>{quiet('It would have dropped')} {' '.join(map(inline, guess.dropped[:_MAX_PROBLEMS]))}</p>"
        )
    aside = "not accepted; invented parts are marked" if guess.invented else "not accepted"
    return fold("json-repair would have given this", html, aside=aside, is_open=bool(guess.invented))
