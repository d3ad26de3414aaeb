"""Fixes other than rules: opt-ins, the token limit, a worked example, and lines to add to the prompt."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from math import ceil

from workbench.core.attachments import Attachment, attachment_name, split_reference
from workbench.core.messages import SavedReply
from workbench.core.values import dump, json_path, node_at, shorten, walk
from workbench.pipeline.catalogue import OPT_INS
from workbench.pipeline.records import Problem
from workbench.pipeline.rules.model import Rule
from workbench.pipeline.trace import Trace, problem_groups, problem_key
from workbench.providers.request import RequestBody
from workbench.recipes.prompt import build_prompt, variables
from workbench.recipes.sections import Example
from workbench.replaying.check import Task
from workbench.running.retry import repeats_itself
from workbench.suggestions.evidence import Witness, recurs
from workbench.suggestions.fix import Fix
from workbench.suggestions.mining import sample
from workbench.suggestions.ranking import backtest

_MAX_ADVICE = 8
_MAX_EXAMPLES = 3  # With this many examples in the prompt, one more is unlikely to help.
_MAX_EXAMPLE_CHARACTERS = 8000
_CHARACTERS_PER_TOKEN = 3
_ROOMY_LIMIT = 4096  # Tokens.
_WRONG_VALUES = ("enum", "range", "length", "check")

_RELIES_ON = {
    "boolean_words": "the words meaning true and false",
    "thousands_separators": "a comma in a number never being a decimal comma",
    "string_for_list": "the string being one item, and not several run together",
    "first_answer": "the first answer being the one that the model meant",
    "last_answer": "the last answer being the model's correction of the others",
    "finished_items": "a shorter list being better than none: the rest of it is lost",
}
_FIELD_ERRORS = {
    "type": "has the wrong type",
    "range": "is out of range",
    "length": "is too long or too short",
    "enum": "is not an allowed value",
    "check": "fails a check",
}
_UNREADABLE = {
    "no_answer": (
        "replies hold no answer",
        "Never reply without the JSON value, even to a hard or odd input.",
    ),
    "syntax": (
        "replies cannot be read as JSON",
        "Never put sums, code or comments in the JSON: only values.",
    ),
    "ambiguous": ("replies hold several answers", "Never give more than one JSON value, or one key twice."),
    "limit": ("replies are too large", "Never write more than the answer needs."),
    "cut_off": ("replies stop before their end", "Never stop before the JSON value is complete."),
    "loop": (
        "replies repeat themselves until they are cut off",
        "Never repeat yourself. Say each thing once.",
    ),
}


def opt_ins(
    witnesses: Sequence[Witness], left: Sequence[Witness], rules: Mapping[Task, Sequence[Rule]]
) -> Iterator[tuple[Fix, list[Witness]]]:
    """Each helpful opt-in with the witnesses that it fixes. `left` are still rejected after the `rules`."""
    pipeline = cache(lambda task: task.pipeline(task.with_rules(rules.get(task, ()))))
    # Trying every opt-in parses a reply six more times, so try them on a sample.
    tried = sample(left, 150)
    rescues = Counter(
        name
        for witness in tried
        for name in pipeline(witness.task)
        .with_input(witness.reply.input)
        .rescues(witness.reply.text, witness.reply.finish_reason)
    )
    # Offer only one of these. In a tie, prefer the last answer: it is usually the model's correction.
    del rescues["first_answer" if rescues["last_answer"] >= rescues["first_answer"] else "last_answer"]
    for name, times in rescues.most_common():
        if recurs(times, len(tried)):
            yield _opt_in(name, [*left, *(witness for witness in witnesses if witness.trace.ok)], rules)


def _opt_in(
    name: str, witnesses: Sequence[Witness], rules: Mapping[Task, Sequence[Rule]]
) -> tuple[Fix, list[Witness]]:
    fix = Fix(
        kind="opt_in",
        title=f"Allow {name}: {OPT_INS[name][0].lower()}{OPT_INS[name][1:]}",
        because=f"It is off by default, since it relies on {_RELIES_ON[name]}.",
        affects=0,
        opt_in=name,
    )
    tested = backtest(witnesses, lambda task: fix.apply(task.with_rules(rules.get(task, ()))))
    fixed = tested.of_kind("fixed")
    alone = backtest(fixed, lambda task: fix.apply(task.recipe)).of_kind("fixed")
    return replace(fix, affects=len(fixed), fixes_alone=len(alone), **tested.figures()), fixed


def token_limit(witnesses: Sequence[Witness]) -> Iterator[Fix]:
    cut = [
        witness
        for witness in witnesses
        if _hit_token_limit(witness.trace) and not repeats_itself(witness.reply.text)
    ]
    if not recurs(len(cut), sum(1 for witness in witnesses if not witness.trace.ok)):
        return
    current = max(witness.task.recipe.model.max_tokens or 0 for witness in cut)
    if reached := max(_limit_reached(witness.reply) for witness in cut) or current:
        limit = max(512, ceil(2 * reached / 256) * 256)
        title = f"Raise the token limit to {limit:,}"
        because = (
            f"Replies are cut off at {reached:,} tokens, and not because they repeat themselves. "
            "How much more they needed is unknown."
        )
    else:
        # Reasoning counts against the limit without being seen, so the text gives only a lower bound.
        visible = max(len(witness.reply.text) for witness in cut) // _CHARACTERS_PER_TOKEN
        limit = max(_ROOMY_LIMIT, ceil(2 * visible / 256) * 256)
        title = f"Raise the token limit to at least {limit:,}"
        because = (
            "Replies are cut off, and not because they repeat themselves. They record neither their limit "
            "nor their tokens. If your limit is this high already, double it."
        )
    if limit > current:
        yield Fix(kind="token_limit", title=title, because=because, affects=len(cut), max_tokens=limit)


def _limit_reached(reply: SavedReply) -> int:
    """The token limit that cut a reply off, from its usage, its request or its run's recipe. 0 if unknown."""
    in_request = RequestBody(reply.request or {}).token_limit
    in_recipe = Task(None, reply.recipe).recipe.model.max_tokens
    return max(reply.completion_tokens or 0, in_request or 0, in_recipe or 0)


def prompt_advice(left: Sequence[Trace], rejected: int) -> list[Fix]:
    """Prompt changes for the mistakes that still recur after the suggested rules are applied."""
    found: dict[tuple[str, str], dict[int, Problem]] = defaultdict(dict)  # By position in `left`.
    for index, trace in enumerate(left):
        if not _hit_token_limit(trace):
            for problem in trace.problems:
                found[problem_key(problem)][index] = problem
        elif repeats_itself(trace.text):
            found["loop", "$"][index] = trace.problems[0]
    # Fields that are missing from the very same replies are one mistake.
    mistakes: dict[tuple[str, object], list[str]] = defaultdict(list)
    for (cause, path), problems in sorted(found.items(), key=lambda item: -len(item[1])):
        if recurs(len(problems), rejected):
            mistakes[cause, tuple(problems) if cause == "missing" else path].append(path)
    return [
        _advice(cause, paths, [(problem, left[at]) for at, problem in found[cause, paths[0]].items()])
        for (cause, _), paths in list(mistakes.items())[:_MAX_ADVICE]
    ]


def worked_example(witnesses: Sequence[Witness]) -> Iterator[Fix]:
    """Suggest the valid reply that shows the right shape to the most rejected replies."""
    recipe, rejected = (
        witnesses[0].task.recipe,
        [witness.trace for witness in witnesses if not witness.trace.ok],
    )
    # One example cannot teach which label or number is right for another input.
    mistakes = [
        {(cause, path) for cause, path in problem_groups(trace) if cause not in _WRONG_VALUES}
        for trace in rejected
        if not _hit_token_limit(trace)
    ]
    counts = Counter(mistake for own in mistakes for mistake in own)
    recurring = {mistake for mistake, times in counts.items() if recurs(times, len(rejected))}
    known = [example.output for example in recipe.prompt.examples]
    if not recurring or len(known) >= _MAX_EXAMPLES or set(variables(recipe)) - {"input"}:
        return

    def usefulness(witness: Witness) -> tuple[int, int, int]:
        """First the number of replies with a mistake that this one shows done right."""
        nodes = walk(witness.trace.value)
        filled = {json_path(place, any_index=True) for place, node in nodes if node not in (None, "", [], {})}
        shown = {(cause, path) for cause, path in recurring if path in filled or cause == "extra"}
        return sum(1 for own in mistakes if not shown.isdisjoint(own)), len(filled), -len(witness.reply.text)

    valid = [
        witness
        for witness in witnesses
        if witness.trace.outcome == "valid"
        and len(witness.reply.text) <= _MAX_EXAMPLE_CHARACTERS
        and witness.trace.value not in known
    ]
    for witness in sorted(valid, key=usefulness, reverse=True)[:20]:
        text, (affects, _, _) = (witness.reply.input or {}).get("input"), usefulness(witness)
        if affects and isinstance(text, str) and text.strip():
            if split_reference(text) and not isinstance(text, Attachment):
                continue  # The log only names the document.
            asked = build_prompt(recipe, {"input": text}).messages[-1]["content"]
            yield Fix(
                kind="example",
                title="Add a valid reply as a worked example",
                because=f"The reply to {dump(shorten(attachment_name(text)))} was valid as sent, and shows "
                "the shape that other replies get wrong. That input and its reply go into the recipe. Check "
                "that the values are right, as the model will copy them.",
                affects=affects,
                example=Example(input=asked, output=witness.trace.value),
            )
            return


def _hit_token_limit(trace: Trace) -> bool:
    return trace.finish_reason == "length" and any(problem.cause == "cut_off" for problem in trace.problems)


def _advice(cause: str, paths: list[str], found: list[tuple[Problem, Trace]]) -> Fix:
    problems = [problem for problem, _ in found]
    usual, _ = Counter(problems).most_common(1)[0]
    *others, place = ["the value" if path == "$" else shorten(path.removeprefix("$."), 200) for path in paths]
    if cause in _UNREADABLE:
        title, line = _UNREADABLE[cause]
    elif others:
        title = f"{shorten(', '.join(others), 120)} and {place} are left out"
        line = f"Never leave out {', '.join(others)} or {place}."
    elif cause == "missing":
        title, line = f"{place} is left out", f"Never leave out {place}."
    elif cause == "extra":
        title, line = f"{place} is not in the schema", f"Never add {place}."
    else:
        title = f"{place} {_FIELD_ERRORS.get(cause, 'does not fit the schema')}"
        line = _field_advice(cause, place, usual, found)
    return Fix(
        kind="prompt",
        title=f"The prompt needs work: {title}",
        because=f"No rule can fix this without guessing the answer. For example: {usual.message}",
        affects=len(problems),
        # A prohibition is a template, and a key from a reply must not become an expression in it.
        prohibition=line.replace("{", "{{ '{' }}"),
    )


def _field_advice(cause: str, place: str, usual: Problem, found: list[tuple[Problem, Trace]]) -> str:
    """Quote what the model wrote, since the prompt already describes what the schema wants."""
    if cause == "check":  # The prompt does not describe checks.
        return f"Never repeat this mistake from earlier replies: {usual.message} {usual.remedy}"
    written = Counter[str]()
    for problem, trace in found:
        with suppress(LookupError, TypeError):
            written[shorten(dump(node_at(trace.draft, problem.location)), 40)] += 1
    examples = " or ".join(text for text, _ in written.most_common(3)) or "another kind of value"
    return f"Never give {examples} for {place}, as earlier replies did. {usual.remedy}"
