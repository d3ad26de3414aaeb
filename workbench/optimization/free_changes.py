"""Changes that need no request: opt-ins, rules and grounding, tried on replies that are already paid for."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from workbench.core.grounding import InputRow, Source, input_text
from workbench.core.values import Json, Location, json_path, walk
from workbench.core.written_values import normalize_text
from workbench.errors import WorkbenchError
from workbench.evaluation.dataset import Case
from workbench.optimization.split import DatasetSplit
from workbench.optimization.trial import Contender
from workbench.pipeline.rules.model import MAX_KEYWORDS
from workbench.recipes.recipe import Recipe
from workbench.schema.index import Outline
from workbench.scoring.expected import as_data
from workbench.suggestions import suggest

_QUOTED_SHARE = 0.9  # Of a field's right answers, for it to count as a quotation of the input.
_QUOTATION = "The right answers quote the input, so a value that is not in it is made up."
_KEYWORD = "In the labelled inputs, these words were nearly always the right answer of this field."
_KEYWORD_SHARE = 0.85  # Of the inputs that have the phrase, for which it must be the right answer.
_KEYWORD_LENGTH = 40

RecipeEdit = Callable[[Recipe], Recipe]


def with_free_changes(candidate: Contender, from_labels: Sequence[RecipeEdit], measure: str) -> Contender:
    """Keep each change that gives more right values. Making a reply valid is not enough."""
    best = candidate.with_recipe(candidate.sent)
    for edit in (*_suggested(candidate), *from_labels):
        try:
            changed = best.with_recipe(edit(best.recipe))
        except WorkbenchError:  # Such as one rule more than a recipe may have.
            continue
        if changed.measure(measure) > best.measure(measure):
            best = changed
    return best


def edits_from_labels(recipe: Recipe, split: DatasetSplit) -> list[RecipeEdit]:
    """The rules that the right answers suggest. They depend on no reply, so a search finds them once."""
    # Keywords are right answers, so none comes from a row that the rule is then scored on.
    return [*_keywords(recipe, split.examples), *_grounding(recipe, [*split.examples, *split.tuning])]


def with_all_keywords(recipe: Recipe, start: Recipe, split: DatasetSplit) -> Recipe:
    """Once the search has chosen its keywords rules, they learn from the tuning rows too."""
    found = keywords_by_field([*split.examples, *split.tuning])
    by_path = {json_path(location): keywords for location, keywords in found.items()}
    rules = [
        rule.model_dump() | {"keywords": by_path[rule.path]}
        if rule.action == "keywords" and rule not in start.rules and rule.path in by_path
        else rule
        for rule in recipe.rules
    ]
    return recipe.edit({"rules": rules})


def _keywords(recipe: Recipe, labelled: Sequence[Case]) -> Iterator[RecipeEdit]:
    outline = Outline(recipe.json_schema or {})
    for location, keywords in keywords_by_field(labelled).items():
        rule = {"action": "keywords", "path": json_path(location), "keywords": keywords, "because": _KEYWORD}
        # The rule may take its keyword out of another field, which must then be allowed to be empty.
        siblings = (key for form in outline.at(location[:-1]) for key in form.required if key != location[-1])
        refills = (_null_if_missing((*location[:-1], key), outline) for key in sorted(set(siblings)))
        yield partial(_with_rules, [rule, *filter(None, refills)])


def _suggested(candidate: Contender) -> Iterator[RecipeEdit]:
    runs = [run for _, run in candidate.replies]
    if any(not attempt.trace.ok for run in runs for attempt in run.attempts):
        fixes = suggest(runs, recipe=candidate.sent.edit({"prompt.examples": []}), schema=candidate.schema)
        yield from (fix.apply for fix in fixes if fix.backtested)


def _grounding(recipe: Recipe, labelled: Sequence[Case]) -> Iterator[RecipeEdit]:
    """For all the fields that quote the input at once, and then for each alone."""
    given, missing, places = Counter[str](), Counter[str](), dict[str, Location]()
    for case in labelled:
        expected = as_data(case.expected)
        for location, node in walk(expected):
            if location and type(node) in (str, int, float):
                places[path := json_path(location, any_index=True)] = location
                given[path] += 1
        ungrounded = InputRow(case.input).ungrounded(expected, ())
        missing.update(json_path(location, any_index=True) for location, _ in ungrounded)
    outline = Outline(recipe.json_schema or {})
    rules = {
        path: _drop_rules(path, places[path], outline)
        for path in sorted(given)
        if 1 - missing[path] / given[path] >= _QUOTED_SHARE
    }
    together = [rule for each in rules.values() for rule in each]
    declared = {json_path((key,)) for form in outline.root.forms for key in form.properties}
    if declared == rules.keys() and len(together) == len(rules):
        together = [{"action": "drop_ungrounded", "path": "$.*", "because": _QUOTATION}]
    yield from (partial(_with_rules, each) for each in (together, *rules.values()) if each)


def _drop_rules(path: str, location: Location, outline: Outline) -> list[dict[str, Json]]:
    drop: dict[str, Json] = {"action": "drop_ungrounded", "path": path, "because": _QUOTATION}
    if not any(location[-1] in form.required for form in outline.at(location[:-1])):
        return [drop]
    refill = _null_if_missing(location, outline)
    return [drop, refill] if refill else []  # Without null, dropping it would only make the reply invalid.


def _null_if_missing(location: Location, outline: Outline) -> dict[str, Json] | None:
    """None where the schema does not allow null."""
    if not any(form.admits(None) for form in outline.at(location)):
        return None
    because = "The field is required, and null means that the input does not give it."
    path = json_path(location, any_index=True)
    return {"action": "default", "path": path, "value": None, "because": because}


def _with_rules(rules: list[dict[str, Json]], recipe: Recipe) -> Recipe:
    """A rule that the recipe already has moves to the end, and is not repeated."""
    kept = [rule for rule in recipe.rules if rule.model_dump() not in rules]
    return recipe.edit({"rules": [*kept, *rules]})


def keywords_by_field(cases: Sequence[Case]) -> dict[Location, list[str]]:
    """For each text field outside lists, the phrases that are its right answer wherever they stand."""
    answers: dict[Location, dict[int, str]] = defaultdict(dict)
    for position, case in enumerate(cases):
        for location, node in walk(as_data(case.expected)):
            is_in_list = any(isinstance(part, int) for part in location)
            if (
                location
                and not is_in_list
                and isinstance(node, str)
                and 0 < len(node.strip()) <= _KEYWORD_LENGTH
            ):
                answers[location][position] = node
    sources = [Source(input_text(case.input)) for case in cases]
    found = {location: _reliable_phrases(by_row, sources) for location, by_row in answers.items()}
    return {location: keywords for location, keywords in found.items() if keywords}


def _reliable_phrases(answers: dict[int, str], sources: Sequence[Source]) -> list[str]:
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    for answer in answers.values():
        spellings[normalize_text(answer)][answer] += 1
    frequent = sorted(spellings, key=lambda text: (-spellings[text].total(), text))
    keywords = []
    for text in frequent[:MAX_KEYWORDS]:
        rows = [position for position, source in enumerate(sources) if source.find_words(text)]
        right = sum(1 for position in rows if normalize_text(answers.get(position, "")) == text)
        if rows and right >= _KEYWORD_SHARE * len(rows):
            keywords.append(spellings[text].most_common(1)[0][0])
    return keywords
