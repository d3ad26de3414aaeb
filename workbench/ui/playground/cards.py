"""HTML for the Playground: the welcome, the request, batch summaries, and replies that are streaming."""

import re
from collections.abc import Mapping, Sequence

from workbench.core.attachments import attachment_name
from workbench.core.messages import Message
from workbench.core.values import dump, shorten
from workbench.core.words import count
from workbench.endpoints.request_body import PreparedRequest
from workbench.recipes.editor_texts import cell_text
from workbench.recipes.prompt import build_prompt
from workbench.recipes.recipe import Example
from workbench.recipes.versions import diff
from workbench.render.diff import diff_html
from workbench.render.markup import (
    badge,
    code,
    dollars,
    escape,
    fold,
    inline,
    notice,
    quiet,
    table,
    tag,
    visible,
)
from workbench.running.batch import Batch
from workbench.running.jobs import Live
from workbench.running.records import USABLE, Run, RunKey
from workbench.running.run_view import request_view
from workbench.scoring.agreement import disagreements
from workbench.scoring.results import Score
from workbench.ui.workspace.draft import Work

_OUTCOMES = {
    "valid": "Valid as the model sent it.",
    "repaired": "Fixed in code, with no second request.",
    "retried": "Sent back with its errors, then valid.",
    "fallback": "No valid reply, so the fallback value is used.",
    "failed": "No valid reply, and the recipe has no fallback value.",
}
_STATES = {
    "sent": "waiting for the model",
    "text": "writing",
    "reasoning": "reasoning",
    "lookup": "looking up",
    "waiting": "waiting",
    "loading": "loading the model",
}
_BASE64 = re.compile(r"[A-Za-z0-9+/]{1000,}=*")  # An attachment. Copy JSON gives all of it.
_TAIL = 1_500  # How many characters to show from the end of a streaming reply.


def welcome(work: Work) -> str:
    absent = "failed" if work.recipe.fallback else "fallback"
    tiles = "".join(
        f"<div>{badge(name)}<p>{quiet(text)}</p></div>" for name, text in _OUTCOMES.items() if name != absent
    )
    prompt, reading = build_prompt(work.recipe, work.row), ""
    if messages := [message for message in prompt.messages if message["content"]]:
        hint = f"on the route {prompt.route}" if prompt.route else "it follows your edits"
        reading = fold("What the model will read", request_view(messages), aside=hint)
    return (
        '<div class="wb-stack"><h2>Press Send to try the prompt on the input</h2>'
        "<p>Each run ends in one of these ways, and you can open it to see why.</p>"
        f'<div class="pg-tiles">{tiles}</div>{reading}</div>'
    )


def request(prepared: PreparedRequest, messages: Sequence[Message]) -> str:
    parts = [notice("info", note) for note in prepared.notes]
    body = _BASE64.sub(
        lambda data: f"{data[0][:40]}… ({len(data[0]):,} characters)", dump(prepared.body, indent=2)
    )
    parts.append(fold("Exact body", code(body, is_json=True), aside=", ".join(prepared.body)))
    parts.append(request_view(messages))
    return f'<div class="wb-stack wb-tight pg-whole">{"".join(parts)}</div>'


def picked_examples(picked: Sequence[Example], pool: Sequence[Example]) -> str:
    numbers = {id(example): number for number, example in enumerate(pool, 1)}
    rows = (
        (quiet(str(numbers[id(each)])), escape(cell_text(each.input), 160), inline(dump(each.output), 160))
        for each in reversed(picked)
    )
    aside = (
        f"the {len(picked):,} of {len(pool):,} nearest to this input; the nearest is first here and sent last"
    )
    return fold("Picked examples", table(("No.", "Input", "Output"), rows), aside=aside, is_open=True)


def batch_heading(name: str, batch: Batch, scores: Mapping[str, Score | None]) -> str:
    runs = [run for run in batch.runs.values() if run.finished]
    usable = f"{sum(run.outcome in USABLE for run in runs)} of {len(runs)} gave a valid value" if runs else ""
    verdicts = [score.right for run in runs if (score := scores[run.id])]
    if verdicts and None not in verdicts:  # With a field that no model has graded yet, the count is unknown.
        usable += f", {verdicts.count(True)} right"
    if batch.running:
        usable = f"{len(batch.runs)} of {batch.experiment.size} ended"
    elif any(run.scripted for run in runs):
        usable = "scripted"  # A rate of scripted replies could be mistaken for a result of the prompt.
    given = " · ".join(attachment_name(cell_text(cell)) for cell in batch.row.values())
    return (
        f'<p class="pg-title"><b>{name}</b> {quiet(usable)}</p>'
        f'<p class="pg-input wb-quiet">{escape(shorten(f"{batch.recipe.name} · {given}", 200))}</p>'
    )


def batch_usage(batch: Batch, earlier: Batch | None) -> str:
    runs = list(batch.runs.values())
    facts = [escape(count(sum(run.requests for run in runs), "request"))]
    if any(run.played_back for run in runs):
        facts = ["one recorded reply", "no tokens spent"]
    elif any(run.scripted for run in runs):
        facts.append("no tokens spent")
    elif batch.prompt_tokens is None:
        facts.append("tokens unknown")
    else:
        facts.append(
            _tokens(batch.prompt_tokens, earlier.prompt_tokens if earlier else None, "prompt tokens")
        )
        if batch.tokens is not None:
            facts.append(_tokens(batch.tokens, earlier.tokens if earlier else None, "tokens a run"))
        if all(run.cost is not None for run in runs):
            facts.append(dollars(sum(run.cost or 0 for run in runs)))
    return f'<p class="pg-facts wb-quiet">{" ".join(f"<span>{fact}</span>" for fact in facts)}</p>'


def _tokens(now: float, before: float | None, unit: str) -> str:
    if before is None:
        return f"{now:,.0f} {unit}"
    change = round(now) - round(before)
    return f"{now:,.0f} {unit} <b>({f'{change:+,}'.replace('-', '−') if change else '±0'})</b>"


def changes(before: Batch, after: Batch, other_changes: list[str]) -> str:
    edits = [change.summary for change in diff(before.recipe, after.recipe) if change.section != "prompt"]
    settings = " · ".join(edits + other_changes)
    if before.prompt == after.prompt:
        return f"<p><b>Same prompt</b> {quiet(settings or 'and the same settings')}</p>"
    is_edited = before.recipe.prompt != after.recipe.prompt or before.row == after.row
    prompts = diff_html(before.prompt, after.prompt, ("previous", "latest"))
    title = "Prompt changed" if is_edited or "schema" in settings else "Another input"
    return fold(title, f'<div class="pg-changes">{prompts}</div>', aside=settings)


def agreement(batch: Batch) -> str:
    """The fields on which the runs differ. A valid value can be wrong, and disagreement is a sign of it."""
    values = list(batch.model_values.values())
    if len(values) < 2:
        return ""
    if not (fields := disagreements(values)):
        return f"<p><b>Same value</b> {quiet(f'in all {len(values)} runs with a valid value')}</p>"
    rows = (
        (escape(field, 60), "".join(f"<p>{quiet(f'{n} ×')} {inline(text, 120)}</p>" for text, n in tally))
        for field, tally in fields.items()
    )
    aside = shorten(f"on {', '.join(fields)}", 70)
    return fold("The runs disagree", table(("Field", "Values"), rows, len(fields)), aside=aside)


def values_side_by_side(before: Run, after: Run) -> str:
    old, new = dump(before.value, indent=2), dump(after.value, indent=2)
    if old == new:
        return f"<p><b>Same value</b> {quiet('as this run had the previous time')}</p>"
    labels = (f"previous: {before.outcome}", f"latest: {after.outcome}")
    return fold("Value beside the previous one", diff_html(old, new, labels), is_open=True)


def in_flight(batch: Batch, live: Mapping[RunKey, Live]) -> str:
    cards = []
    for key in batch.experiment.keys:
        if key.repeat + 1 not in batch.runs:
            now = live.get(key, Live(state="waiting", detail="Not sent yet."))
            label = tag(_STATES[now.state], "repaired" if now.state == "text" else "cancelled")
            text = f"<div><pre>{visible(now.text[-_TAIL:])}</pre></div>" if now.text else ""
            cards.append(
                f"<section><p><b>Run {key.repeat + 1}</b> {label} {quiet(now.detail)}</p>{text}</section>"
            )
    return f'<div class="pg-live">{"".join(cards)}</div>'
