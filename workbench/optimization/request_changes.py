"""Changes to what is sent: the examples, how the schema is described, and the output mode."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from typing import Any, NamedTuple

from workbench.core.attachments import is_all_text, with_texts
from workbench.core.grounding import Source, input_text
from workbench.core.values import Json, Location, dump, node_at, shorten, walk
from workbench.evaluation.dataset import Case
from workbench.optimization.split import DatasetSplit
from workbench.recipes.data_files import MAX_POOL, MAX_POOL_CHARACTERS, MAX_POOL_NODES
from workbench.recipes.prompt import example_text, variables
from workbench.recipes.recipe import Recipe
from workbench.recipes.sections import Example
from workbench.schema.references import subschemas
from workbench.scoring.expected import as_data

_MAX_TO_VARY = 1000  # The pool is shuffled, so its start is a fair sample.
_SAMPLE_VALUES = 5
_SAMPLES_START = "For example: "


class Proposal(NamedTuple):
    name: str
    # The edits to the best recipe so far, as `Recipe.edit` takes them. None where it does not apply.
    edits: Callable[[Recipe], dict[str, Any] | None]


def proposals(start: Recipe, split: DatasetSplit, schema: Any) -> Iterator[Proposal]:
    """The changes that help most often come first, since the budget may end before the last."""
    pool = example_pool(start, split.pool, schema)

    def nearest(number: int, only_after: int | None = None) -> Proposal:
        def edits(best: Recipe) -> dict[str, Any] | None:
            if len(pool) <= number or (only_after and best.prompt.nearest_examples != only_after):
                return None
            has_pool = len(best.prompt.examples) == len(pool)  # Then keep the order of its fields.
            return _with_examples(best, best.prompt.examples if has_pool else pool, number)

        return Proposal(f"the {number} nearest examples", edits)

    def fixed(number: int) -> Proposal:
        chosen = _varied(pool[:_MAX_TO_VARY], number)
        return Proposal(
            f"{len(chosen)} fixed examples",
            lambda best: _with_examples(best, chosen, None) if chosen else None,
        )

    yield nearest(8)
    yield Proposal("examples with their fields in the input's order", _in_input_order)
    yield nearest(16)
    if schema is None:  # A Python class brings its own descriptions.
        yield Proposal(
            "sample values in the field descriptions", lambda best: _with_samples(best, split.examples)
        )
    yield _mode("strict")
    yield Proposal(
        "without the schema in the prompt", lambda best: _with_schema_section(best, is_shown=False)
    )
    yield Proposal(
        "with the schema in the prompt",
        lambda best: _with_schema_section(best, is_shown=True) if "schema" in start.prompt.off else None,
    )
    yield fixed(8)
    yield nearest(32, only_after=16)
    yield nearest(3)
    yield from map(_mode, (start.model.mode if start.model.mode != "strict" else "text", "tool", "json"))
    yield fixed(3)


def _mode(mode: str) -> Proposal:
    return Proposal(f"{mode} mode", lambda _: {"model.mode": mode})


def _with_schema_section(recipe: Recipe, *, is_shown: bool) -> dict[str, Any] | None:
    if not (is_shown or recipe.prompt.examples or recipe.model.mode in ("strict", "tool")):
        return None  # Nothing else would tell the model which fields to give.
    off = [name for name in recipe.prompt.off if name != "schema"]
    return {"prompt.off": off if is_shown else [*off, "schema"]}


def _with_examples(recipe: Recipe, examples: Sequence[Example], nearest: int | None) -> dict[str, Any]:
    off = [name for name in recipe.prompt.off if name != "examples"]
    return {"prompt.examples": examples, "prompt.nearest_examples": nearest, "prompt.off": off}


def _in_input_order(recipe: Recipe) -> dict[str, Any]:
    """A model that sees such examples can copy values as it reads the input from left to right."""

    def ordered(example: Example) -> Example:
        if not isinstance(example.output, dict) or len(example.output) < 2:
            return example
        source = Source(input_text(example.input))

        def position(field: tuple[str, Json]) -> int:
            found = None if isinstance(field[1], dict | list) else source.find(field[1])
            return found.span[0] if found else len(source.text)

        return Example(input=example.input, output=dict(sorted(example.output.items(), key=position)))

    return {"prompt.examples": list(map(ordered, recipe.prompt.examples))}


def example_pool(recipe: Recipe, cases: Sequence[Case], schema: Any) -> list[Example]:
    """The recipe's own examples, then each row whose right answer is a whole valid value, while they fit."""
    if recipe.prompt.attachment_columns or recipe.split:
        return []  # An example cannot hold an image, and a whole input is too long beside a part.
    pipeline, names = recipe.pipeline(schema=schema), variables(recipe)
    pool = {example_text(names, each): each for each in recipe.prompt.examples}
    # Half of what a pool may hold, since keys take room too.
    characters, nodes = MAX_POOL_CHARACTERS // 2 - len(dump(recipe.to_dict())), MAX_POOL_NODES // 2
    for case in cases:
        given = {name: case.input[name] for name in names if name in case.input}
        if not is_all_text(given):
            continue  # An example cannot hold a picture.
        given = with_texts(given)
        is_plain = (
            names == ("input",)
            and isinstance(given.get("input"), str)
            and recipe.prompt.user == "{{ input }}"
        )
        answer, bound = as_data(case.expected), pipeline.with_input(case.input)
        # Leave out nulls where the schema allows it: they cost tokens, and invite made-up values.
        for output in (_without_nulls(answer), answer):
            if bound.validate(output).ok:
                example = Example(input=given["input"] if is_plain else given, output=output)
                characters -= len(dump([example.input, output]))
                nodes -= sum(1 for _ in walk([example.input, output]))
                if min(characters, nodes) > 0 and len(pool) < MAX_POOL:
                    pool.setdefault(example_text(names, example), example)
                break
    return list(pool.values())


def _without_nulls(value: Json) -> Json:
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return list(map(_without_nulls, value)) if isinstance(value, list) else value


def _given(value: Json) -> Iterator[tuple[Location, Json]]:
    """Each scalar that is given, with its location without list positions."""
    for location, node in walk(value):
        if not isinstance(node, dict | list | None):
            yield tuple(part for part in location if isinstance(part, str)), node


def _varied(pool: Sequence[Example], number: int) -> list[Example]:
    """Examples that together show as many of the fields, and of their frequent values, as possible."""
    facts = [{*(keys for keys, _ in _given(each.output)), *_given(each.output)} for each in pool]
    frequency = Counter(fact for each in facts for fact in each)
    shown, left, chosen = Counter[object](), list(range(len(pool))), list[Example]()

    def novelty(position: int) -> float:
        """Each time that a frequent fact was shown, showing it again is worth a quarter as much."""
        return sum(1 / 4 ** shown[fact] for fact in facts[position] if frequency[fact] > 2)

    while left and len(chosen) < number:
        best = max(left, key=novelty)
        left.remove(best)
        chosen.append(pool[best])
        shown.update(facts[best])
    return chosen


def _with_samples(recipe: Recipe, cases: Sequence[Case]) -> dict[str, Any] | None:
    """Add each text field's most frequent right answers to its description."""
    seen: dict[str, Counter[str]] = defaultdict(Counter)
    for keys, scalar in (each for case in cases for each in _given(as_data(case.expected))):
        if keys and isinstance(scalar, str) and shorten(scalar, 40) == scalar:
            seen[str(keys[-1])][scalar] += 1
    descriptions = {}
    for location, node in described_fields(recipe):
        before, values = str(node.get("description", "")), seen[str(location[-1])].most_common(_SAMPLE_VALUES)
        if values and node.keys().isdisjoint(("enum", "const", "$ref")) and _SAMPLES_START not in before:
            descriptions[location] = (
                f"{before} {_SAMPLES_START}{', '.join(dump(text) for text, _ in values)}.".lstrip()
            )
    return {"schema": with_descriptions(recipe, descriptions)} if descriptions else None


def described_fields(recipe: Recipe) -> Iterator[tuple[Location, dict[str, Json]]]:
    """Each property of the schema, with its location in the schema."""
    for location, node in subschemas(recipe.json_schema or {}):
        if location[-2:-1] == ("properties",):
            yield location, node


def with_descriptions(recipe: Recipe, descriptions: dict[Location, str]) -> Json:
    """The schema with these descriptions. Nothing else changes, so it accepts the same values."""
    schema = deepcopy(recipe.json_schema)
    for location, text in descriptions.items():
        node_at(schema, location)["description"] = text
    return schema
