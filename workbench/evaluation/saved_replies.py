"""Put saved replies through the recipes' pipelines, as results for a dataset. No model is called."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache

from workbench.core.messages import SavedReply
from workbench.endpoints.prices import price
from workbench.evaluation.dataset import Case, Dataset
from workbench.evaluation.matching import ReplyMatcher
from workbench.evaluation.report import Collected, LeftOut, Result
from workbench.files.records import BadRow, Note, OnNote
from workbench.logs.report import LogReport
from workbench.providers.reply_builder import ReplyBuilder
from workbench.recipes.prompt import variables
from workbench.replaying.pipelines import Task
from workbench.running.experiment import Variant


def read_replies(
    replies: Iterable[SavedReply | BadRow],
    variants: Sequence[Variant],
    dataset: Dataset,
    chosen: Sequence[Case],
    on_note: OnNote,
) -> list[Collected]:
    """The results for the `chosen` rows, for each recipe and each `variant` or `model` in the log."""
    matcher, log = ReplyMatcher(dataset, [each.recipe for each in variants]), LogReport()
    groups: dict[str | None, list[tuple[Case, SavedReply]]] = defaultdict(list)
    for reply in replies:
        log.add(reply)
        if isinstance(reply, SavedReply) and (
            case := matcher.case_for(reply, group := reply.variant or reply.model)
        ):
            groups[group].append((case, reply))
    matcher.refuse_mismatched_files(log)

    # If the log's variants are named after the recipes, each goes with its own. If not, score all pairs.
    is_named_alike = len(variants) > 1 and groups.keys() == {each.name for each in variants}
    found = []
    for variant in variants:
        for group in [variant.name] if is_named_alike else groups:
            both = len(variants) > 1 and len(groups) > 1 and not is_named_alike
            name = f"{variant.name}: {group}" if both else variant.name if len(variants) > 1 else group
            found.append(_collect(name or variant.name, variant, groups[group], chosen, log))
    if matcher.strays:
        on_note(Note(f"Not scored, because no input matches: {matcher.describe_strays()}."))
    for sentence in log.summary:
        on_note(Note(sentence))
    if log.unreadable:
        first = next((row for row in log.bad_rows if not row.provider_error), "")
        on_note(Note(f"Part of the log could not be read. {first}", is_incomplete=True))
    return found


def _collect(
    name: str,
    variant: Variant,
    pairs: list[tuple[Case, SavedReply]],
    chosen: Sequence[Case],
    log: LogReport,
) -> Collected:
    task, wanted = Task.of(recipe=variant.recipe), {case.number for case in chosen}
    found, repeats = Collected(name, variant.recipe), Counter[int]()
    pipeline = variant.recipe.pipeline(schema=variant.schema, rules=variant.rules, checks=variant.checks)
    # With no schema in the recipe, each reply is checked against the one in its row of either file.
    uses_own_schemas = pipeline.schema is None and not variant.has_code
    prompt_columns, last_run = variables(variant.recipe), None
    for case, reply in pairs:
        if case.number not in wanted:
            continue
        # Rules and checks can read the input. The log need not hold it, nor the dataset if it has ids.
        row = reply.input if case.input.keys().isdisjoint(prompt_columns) else case.input
        if uses_own_schemas:
            schema = reply.schema or case.input.get("schema")
            trace = task.trace(replace(reply, input=row, schema=schema if isinstance(schema, dict) else None))
        else:
            trace = pipeline.with_input(row).repair(reply.text, reply.finish_reason)
        if isinstance(trace, BadRow):
            log.add(trace)
            continue
        found.unchecked.update(trace.unchecked)
        tokens, cost = reply.tokens, _cost(reply)
        outcome, value = (trace.outcome, trace.value) if trace.ok else ("failed", None)
        if reply.run_id and reply.run_id == last_run:
            # A later attempt of the same run. The run ends at its first accepted reply.
            if (earlier := found.results[-1]).outcome == "failed":
                found.results[-1] = earlier._replace(
                    outcome="retried" if trace.ok else outcome,
                    value=value,
                    tokens=tokens and earlier.tokens and tokens + earlier.tokens,
                    cost=cost and earlier.cost and cost + earlier.cost,
                )
            continue
        repeat = repeats.get(case.number, 0)
        repeats[case.number], last_run = repeat + 1, reply.run_id
        found.results.append(Result(case, outcome, value, None, repeat, last_run, False, False, tokens, cost))
    if unanswered := [case for case in chosen if case.number not in repeats]:
        answered = {each.case.key for each in found.results}  # One reply serves for rows that are the same.
        reason = "The log has no reply for it."
        found.left_out = [LeftOut(case, reason) for case in unanswered if case.key not in answered]
    return found


def _cost(reply: SavedReply) -> float | None:
    if reply.model is None or reply.prompt_tokens is None or reply.completion_tokens is None:
        return None
    prompt, completion = _token_prices(reply.model)
    return None if prompt is None else prompt * reply.prompt_tokens + completion * reply.completion_tokens


@lru_cache(maxsize=256)
def _token_prices(model: str) -> tuple[float | None, float]:
    """US dollars for a prompt token and for a completion token. Pricing each reply would be far slower."""
    prompt, completion = (
        price(None, model, ReplyBuilder(prompt_tokens=sent, completion_tokens=1 - sent)) for sent in (1, 0)
    )
    return prompt, completion or 0.0
