"""A report's tables and sentences as plain text, which the terminal, HTML and Markdown each lay out."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from workbench.core.values import shorten
from workbench.core.words import count, percent
from workbench.evaluation.results import Result
from workbench.evaluation.slices import EMPTY
from workbench.evaluation.variant import VariantReport
from workbench.render.markup import dollars, duration
from workbench.running.records import USABLE
from workbench.scoring.losses import CAUSES
from workbench.scoring.per_label import Confusion
from workbench.scoring.results import FieldScore, field_name
from workbench.scoring.totals import AS_PARSED
from workbench.scoring.verdicts import measure_title

_MAX_IN_SQUARE = 12  # With more labels, a confusion table would be too wide.
_MAX_DIFF_LINES = 6
_ADVICE = {
    "missing_rows": "Say in the prompt that every row is wanted, or split long documents.",
    "extra_rows": "Say in the prompt which rows to leave out, such as headings and subtotals.",
    "missing": "Describe that field in the schema, or give examples that fill it.",
    "wrong": "Describe that field in the schema, or give examples. If only spellings differ, set `scoring`.",
    "made_up": "Say when to leave that field out, or add a `drop_ungrounded` rule.",
}


class Table(NamedTuple):
    headers: Sequence[str]
    rows: Sequence[Sequence[str]]  # Those that matter most come first, since a long table is cut.
    text_columns: int = 1  # The others hold numbers.


def points(share: float) -> str:
    return "<0.1" if 0 < share < 0.0005 else f"{100 * share:.1f}"


def shows_as_parsed(variants: Sequence[VariantReport], measure: str) -> bool:
    has_parsed = any(each.invalid_score for variant in variants for each in variant.results)
    return has_parsed or measure == AS_PARSED


def overview(variants: Sequence[VariantReport], measure: str) -> Table:
    """A row for each variant. A column is left out where no variant has a figure for it."""
    columns = {"Variant": [each.name for each in variants]}
    if any(each.model and each.model not in each.name for each in variants):
        columns["Model"] = [each.model or "-" for each in variants]
    text_columns = len(columns)
    columns["Inputs"] = [f"{each.inputs:,}" for each in variants]

    def add(title: str, amounts: Sequence[float | None], write: Callable[[float], str]) -> None:
        if any(amounts):
            columns[title] = ["-" if amount is None else write(amount) for amount in amounts]

    add("Left out", [len(each.left_out) for each in variants], "{:,}".format)
    for name in ("usable", "right", "precision", "recall", "f1"):
        title = "Valid" if name == "usable" else name.capitalize()
        columns[title] = [percent(each.measure(name)) for each in variants]
    if shows_as_parsed(variants, measure):
        columns["F1 as parsed"] = [percent(each.f1_as_parsed) for each in variants]
    add("Macro F1", [each.macro_f1 for each in variants], percent)
    add("p50", [each.seconds_p50 for each in variants], duration)
    add("p95", [each.seconds_p95 for each in variants], duration)
    add("Cost per run", [each.cost_per_run for each in variants], dollars)
    add("Cost per right", [each.cost_per_right for each in variants], dollars)
    add("Tokens per right", [each.tokens_per_right for each in variants], "{:,.0f}".format)
    add("Cached per run", [each.per_run.cached_tokens for each in variants], "{:,.0f}".format)
    return Table(list(columns), list(zip(*columns.values(), strict=True)), text_columns)


def slice_table(variants: Sequence[VariantReport], measure: str) -> Table | None:
    """A row for each slice and variant, the worst slice first. Rows with an empty cell come last."""
    scores = defaultdict(list)
    for variant in variants:
        for name, own in variant.slices.items():
            scores[name].append(own.measure(measure) or 0)
    if not scores:
        return None
    measures = list(dict.fromkeys(["usable", "right", "f1", measure]))
    has_several = len(variants) > 1
    rows = [
        (
            shorten(name, 40),
            *([variant.name] if has_several else []),
            f"{variant.slices[name].inputs:,}",
            *(percent(variant.slices[name].measure(each)) for each in measures),
        )
        for name in sorted(scores, key=lambda name: (name == EMPTY, min(scores[name]), name))
        for variant in variants
        if name in variant.slices
    ]
    texts = [f"By {variants[0].by}", *(["Variant"] if has_several else [])]
    return Table([*texts, "Inputs", "Valid", *map(measure_title, measures[1:])], rows, len(texts))


def largest_loss(variant: VariantReport) -> str:
    """What costs the most points, and what to do about it. Empty if F1 lacks none."""
    cause = max(variant.losses, key=variant.losses.__getitem__)
    if not variant.losses[cause]:
        return ""
    lost, total = points(variant.losses[cause]), points(sum(variant.losses.values()))
    part = "all" if lost == total else f"{lost} of the"
    start = f"Largest loss: {CAUSES[cause]}, {part} {total} points that F1 lacks"
    if cause == "invalid":
        return f"{start}. {_about_invalid(variant)}"
    path, *others = variant.losses_by_field[cause]
    advice = _ADVICE[cause]
    pair = next((each for each in variant.confused_pairs if each.path == path), None)
    if cause == "wrong" and pair:
        advice = (
            f"Say in the prompt how {shorten(pair.expected, 50)} differs from {shorten(pair.given, 50)}, "
            "or let `optimize` add examples."
        )
    return f"{start}, {'the most' if others else 'only'} at `{path}`. {advice}"


def _about_invalid(variant: VariantReport) -> str:
    results = [each for own in variant.scored_by_input.values() for each in own if each.outcome not in USABLE]
    sentence = "1 reply is invalid" if len(results) == 1 else f"{len(results):,} replies are invalid"
    paths = _invalid_paths(results)
    if not paths:
        reasons = Counter(each.invalid.reason for each in results if each.invalid)
        reason = f" {min(reasons, key=lambda each: (-reasons[each], each))}" if reasons else ""
        return f"{sentence}, and no value could be parsed.{reason} Try strict mode, or more `max_tokens`."
    path = min(paths, key=lambda each: (-paths[each], each))
    share = "all " if paths[path] == len(results) else f"{paths[path]:,} "
    sentence += f", {share if len(results) > 1 else ''}for `{path}`"
    if as_often := [each for each in paths if each != path and paths[each] == paths[path]]:
        sentence += f", and as many for {count(len(as_often), 'other field')}"
    own = VariantReport(name=variant.name, recipe=variant.recipe, results=results).f1_as_parsed
    if own is not None:
        sentence += (
            f"; as parsed {'they score' if len(results) > 1 else 'it scores'} {percent(own, digits=0)}"
        )
    return f"{sentence}. `workbench suggest` looks for a rule that mends this; or let the schema allow it."


def _invalid_paths(results: Sequence[Result]) -> Counter[str]:
    return Counter(path for each in results if each.invalid for path in each.invalid.paths)


def details_of(variant: VariantReport) -> Iterator[Table]:
    """The fields, then the labels of each field that was ever wrong, then their most confused pairs."""
    if variant.fields:
        yield _field_table(variant)
    for path, table in variant.confusion.items():
        if variant.fields[path].right < 1 and variant.labels[path]:
            yield _label_table(variant, path)
            if len(variant.labels[path]) <= _MAX_IN_SQUARE:
                yield _confusion_table(path, table)
    has_one_field = len(variant.labels) == 1
    if rows := [
        (
            shorten(each.expected if has_one_field else f"{field_name(each.path)}: {each.expected}", 40),
            shorten(each.given, 40),
            each.examples[0].name,
            _number(each.inputs),
        )
        for each in variant.confused_pairs
    ]:
        yield Table(("Most confused: expected", "Given", "Example", "Inputs"), rows, text_columns=3)


def _field_table(variant: VariantReport) -> Table:
    """One invalid field costs a reply all its others. So they are shown as parsed, beside the cause."""
    is_as_parsed = variant.fields_as_parsed is not variant.fields and bool(variant.fields_as_parsed)
    fields = variant.fields_as_parsed if is_as_parsed else variant.fields
    invalid = _invalid_paths(variant.wrong)
    rows = [
        (
            shorten(field_name(path), 50),
            *([f"{invalid[path]:,}"] if is_as_parsed else []),
            f"{totals.runs - totals.right_runs:,}",
            percent(totals.right),
            percent(totals.precision if totals.given else None),
            percent(totals.recall if totals.wanted else None),
            percent(totals.f1 if totals.given or totals.wanted else None),
        )
        for path, totals in sorted(fields.items(), key=lambda item: (-invalid[item[0]], item[1].right))
    ]
    start = ("Field, as parsed", "Invalid runs") if is_as_parsed else ("Field",)
    return Table((*start, "Wrong runs", "Right", "Precision", "Recall", "F1"), rows)


def _label_table(variant: VariantReport, path: str) -> Table:
    rows = [
        (shorten(label, 50), _number(each.support), *map(percent, (each.precision, each.recall, each.f1)))
        for label, each in sorted(variant.labels[path].items(), key=lambda item: item[1].f1)
    ]
    return Table((f"Label of {shorten(field_name(path), 30)}", "Inputs", "Precision", "Recall", "F1"), rows)


def _confusion_table(path: str, counts: Confusion) -> Table:
    labels = list(dict.fromkeys([*counts, *(given for row in counts.values() for given in row)]))
    rows = [
        (shorten(name, 24), *(_number(row.get(given, 0)) for given in labels)) for name, row in counts.items()
    ]
    corner = f"{shorten(field_name(path), 30)}: expected ↓ given →"
    return Table((corner, *(shorten(name, 16) for name in labels)), rows)


def _number(inputs: float) -> str:
    """An input whose runs disagree is shared among their values."""
    return f"{inputs:,.1f}".removesuffix(".0")


def short_diff(result: Result) -> str:
    """A few lines. The same mistake in many items of a list is one line, and so are its missing rows."""
    score = result.score if result.outcome in USABLE else result.invalid_score
    groups: dict[tuple[str, str], list[FieldScore]] = defaultdict(list)
    for each in score.fields if score else ():
        if each.kind != "right":
            place = each.field.partition("[*]")[0] if each.in_unpaired_item else each.field
            groups[place, each.kind].append(each)
    lines = [shorten(result.why_invalid, 160)] if result.why_invalid else []
    for first, *others in groups.values():
        lines.append(first.diff + (f" (and {len(others):,} more like it)" if others else ""))
    more = count(len(lines) - _MAX_DIFF_LINES, "more field")
    return "\n".join([*lines[:_MAX_DIFF_LINES], f"… and {more}"] if len(lines) > _MAX_DIFF_LINES else lines)
