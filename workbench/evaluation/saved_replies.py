"""Put saved replies through the recipes' pipelines, as results for a dataset. No model is called."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import groupby
from math import fsum
from operator import mul

from workbench.core.messages import SavedReply
from workbench.endpoints.prices import price
from workbench.evaluation.dataset import Case, Dataset
from workbench.evaluation.matching import ReplyMatcher
from workbench.evaluation.results import InvalidReply, LeftOut, Result
from workbench.evaluation.scoring import garbage_collector_paused
from workbench.evaluation.variant import VariantReport
from workbench.files.records import BadRow, Note, OnNote
from workbench.logs.report import LogReport
from workbench.pipeline.validation.classes import received_value
from workbench.providers.reply_builder import ReplyBuilder
from workbench.recipes.prompt import variables
from workbench.replaying.check import Checked, Task, check, first_accepted, run_outcome, total_of
from workbench.reviewing.answer import Answer
from workbench.running.experiment import Variant


@garbage_collector_paused()
def read_replies(
    replies: Iterable[SavedReply | BadRow],
    variants: Sequence[Variant],
    dataset: Dataset,
    chosen: Sequence[Case],
    on_note: OnNote,
) -> list[VariantReport]:
    """The results for the `chosen` rows, for each recipe and each `variant` or `model` in the log."""
    matcher, log = ReplyMatcher(dataset, [each.recipe for each in variants]), LogReport()
    groups: dict[str | None, list[tuple[Case, SavedReply]]] = defaultdict(list)
    for reply in replies:
        log.add(reply)
        if isinstance(reply, SavedReply):
            group = reply.variant or reply.model
            if case := matcher.case_for(reply, group):
                groups[group].append((case, reply))
    matcher.refuse_mismatched_files(log)

    found = [
        _collect(name, variant, groups[group], chosen, log)
        for name, variant, group in _pairings(variants, groups)
    ]
    for sentence in (*matcher.notes(), *log.summary):
        on_note(Note(sentence))
    if log.unreadable:
        first = next((row for row in log.bad_rows if not row.provider_error), "")
        on_note(Note(f"Part of the log could not be read. {first}", is_incomplete=True))
    return found


def _pairings(
    variants: Sequence[Variant], groups: Collection[str | None]
) -> list[tuple[str, Variant, str | None]]:
    """Each recipe with each group of the log, under a name. A group named after a recipe is its own."""
    if len(variants) == 1:
        return [(group or variants[0].name, variants[0], group) for group in groups]
    if set(groups) == {variant.name for variant in variants}:
        return [(variant.name, variant, variant.name) for variant in variants]
    return [
        (f"{variant.name}: {group}" if len(groups) > 1 else variant.name, variant, group)
        for variant in variants
        for group in groups
    ]


def _collect(
    name: str,
    variant: Variant,
    pairs: list[tuple[Case, SavedReply]],
    chosen: Sequence[Case],
    log: LogReport,
) -> VariantReport:
    results, unchecked, repeats = list[Result](), set[str](), Counter[int]()
    wanted = {case.number for case in chosen}
    for case, attempts in _runs(variant, [pair for pair in pairs if pair[0].number in wanted], log):
        accepted = first_accepted(attempts)
        made = attempts[: attempts.index(accepted) + 1] if accepted else attempts
        for attempt in made:
            unchecked.update(attempt.trace.unchecked)
        results.append(
            Result(
                case,
                run_outcome(attempts),
                received_value(accepted.trace.value, accepted.trace.parsed) if accepted else None,
                repeat=repeats[case.number],
                run_id=made[0].reply.run_id,
                tokens=total_of([attempt.reply.tokens for attempt in made]),
                cost=total_of([_cost(attempt.reply) for attempt in made]),
                cached_tokens=sum([attempt.reply.cached_tokens for attempt in made]),
                requests=len(made),
                answer=_answer(made) if variant.recipe.review else None,
                reply=made[0].reply if variant.recipe.review else None,
                model=made[0].reply.model,
                invalid=None if accepted else InvalidReply.of([attempt.trace for attempt in made]),
                seconds=total_of([attempt.reply.seconds for attempt in made]),
            )
        )
        repeats[case.number] += 1
    answered = {each.case.key for each in results}  # One reply serves for rows that are the same.
    left_out = [LeftOut(case, "The log has no reply for it.") for case in chosen if case.key not in answered]
    return VariantReport(
        name=name, recipe=variant.recipe, results=results, left_out=left_out, unchecked=sorted(unchecked)
    )


def _runs(
    variant: Variant, pairs: Iterable[tuple[Case, SavedReply]], log: LogReport
) -> Iterator[tuple[Case, list[Checked]]]:
    """The checked attempts of each run, with the row that it answers."""
    pipeline = variant.recipe.pipeline(schema=variant.schema, rules=variant.rules, checks=variant.checks)
    # With no schema in the recipe, each reply is checked against the one in its row of either file.
    uses_own_schemas = pipeline.schema is None and not variant.has_code
    task = Task.of(recipe=variant.recipe) if uses_own_schemas else pipeline
    prompt_columns = variables(variant.recipe)
    recipe = variant.recipe
    needs_row = bool(uses_own_schemas or variant.has_code or recipe.rules or recipe.checks or recipe.review)
    # A reply with no run id is a run of its own: no two new objects are equal.
    for _, run in groupby(pairs, lambda pair: pair[1].run_id or object()):
        attempts = []
        for case, reply in run:
            completed = _with_row(reply, case, prompt_columns) if needs_row or reply.tool else reply
            if isinstance(checked := next(check([completed], task)), BadRow):
                log.add(checked)
            else:
                attempts.append(checked)
        if attempts:
            own_schema = attempts[0].reply.schema if uses_own_schemas else None
            yield case._replace(schema=own_schema) if own_schema else case, attempts


def _with_row(reply: SavedReply, case: Case, prompt_columns: Sequence[str]) -> SavedReply:
    """Rules and checks can read the input. The log need not hold it, nor the dataset if it has ids."""
    row = reply.input if case.input.keys().isdisjoint(prompt_columns) else case.input
    schema = reply.schema or case.input.get("schema")
    return replace(reply, input=row, schema=schema if isinstance(schema, dict) else None)


def _answer(attempts: Sequence[Checked]) -> Answer:
    return Answer.of([(each.reply, each.trace) for each in attempts]) if attempts[-1].trace.ok else Answer()


def _cost(reply: SavedReply) -> float | None:
    if reply.cost is not None:
        return reply.cost
    if reply.model is None or reply.prompt_tokens is None or reply.completion_tokens is None:
        return None
    if (prices := _token_prices(reply.model)) is None:
        return None
    cached, written = reply.cached_tokens, reply.cache_write_tokens
    tokens = (max(reply.prompt_tokens - cached - written, 0), cached, written, reply.completion_tokens)
    return fsum(map(mul, tokens, prices))


@lru_cache(maxsize=256)
def _token_prices(model: str) -> list[float] | None:
    """US dollars for a token that is sent, read from the cache, written to it, and received.

    Pricing each reply would be far slower.
    """
    usages = (
        ReplyBuilder(prompt_tokens=1, completion_tokens=0),
        ReplyBuilder(prompt_tokens=1, completion_tokens=0, cached_tokens=1),
        ReplyBuilder(prompt_tokens=1, completion_tokens=0, cache_write_tokens=1),
        ReplyBuilder(prompt_tokens=0, completion_tokens=1),
    )
    prices = [price(None, model, usage) for usage in usages]
    return None if prices[0] is None else [each or 0.0 for each in prices]
