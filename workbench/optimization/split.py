"""Divide a dataset into rows for examples, rows for comparing candidates, and rows for the final test."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from workbench.core.values import Location, dump, walk
from workbench.core.words import count
from workbench.errors import InputError
from workbench.evaluation.dataset import Case
from workbench.recipes.data_files import MAX_POOL
from workbench.recipes.near_copies import copy_groups, learned_rows
from workbench.recipes.recipe import Recipe
from workbench.schema.index import Outline
from workbench.scoring.expected import as_data

MIN_TEST_ROWS = 10  # With fewer, even a large gain could be chance.
MIN_ROWS = 2 * MIN_TEST_ROWS
MIN_BUDGET = 4 * MIN_TEST_ROWS  # Two recipes on the test rows, and two on the tuning rows.
ROWS_PER_LABEL = 2  # In the final test, as far as the budget allows.
_MAX_STUDIED = 1000  # The rows that rules and wording are learned from. Further rows are only examples.


@dataclass(frozen=True, slots=True, kw_only=True)
class DatasetSplit:
    """No row that is scored has a repeat or a near copy on another side."""

    examples: Sequence[Case]  # Only ever shown to the model, or to the teacher.
    tuning: Sequence[Case]  # Candidates are compared on these. They are in the example pool too.
    pool_only: Sequence[Case] = ()  # They are in the example pool, and used for nothing else.
    test: Sequence[Case]  # Held out: neither scored nor shown until the search has ended.
    copies: int  # Rows that are left out because another stands for them.
    unused: int  # Inputs that are left out because a recipe cannot hold so many.
    labels: int  # The most members of one enum that the right answers use.

    @property
    def pool(self) -> list[Case]:
        return [*self.examples, *self.tuning, *self.pool_only]


def split_rows(cases: Sequence[Case], recipe: Recipe, budget: int) -> DatasetSplit:
    """The same rows always give the same split, in any order, so that a stopped search can resume."""
    labelled = [case for case in cases if case.expected is not None]
    rows = [case.input for case in labelled]
    group_numbers = copy_groups(recipe, rows)
    groups: dict[int, list[Case]] = defaultdict(list)
    for case, number in zip(labelled, group_numbers, strict=True):
        groups[number].append(case)
    chosen = {number: _standing_for(group) for number, group in groups.items()}
    learned = {chosen[group_numbers[position]].key for position in learned_rows(recipe, rows)}
    shuffled = sorted(chosen.values(), key=lambda case: case.key[::-1])  # Keys are hashes.
    unseen = [case for case in shuffled if case.key not in learned]
    if missing := max(MIN_ROWS - len(shuffled), MIN_TEST_ROWS - len(unseen), 0):
        raise InputError(
            f"The dataset has {count(len(shuffled), 'distinct labelled input')}, too few to prove a gain. "
            f"It needs at least {MIN_ROWS} rows that are not near copies of each other, {MIN_TEST_ROWS} of "
            "them new to the recipe. "
            f"Add {count(missing, 'labelled row')}; 100 or more can show smaller gains."
        )
    if budget < MIN_BUDGET:
        raise InputError(
            f"A budget of {budget:,} is too small to prove a gain. Allow at least {MIN_BUDGET} requests."
        )
    label_of = _labels_by_input(shuffled, recipe)
    labels = len(set(label_of.values()))
    wanted = max(MIN_TEST_ROWS + budget // 10, ROWS_PER_LABEL * labels)
    test = _sample(unseen, max(min(wanted, len(shuffled) // 3, budget // 4), MIN_TEST_ROWS), label_of)
    held_out = {case.key for case in test}
    rest = [case for case in shuffled if case.key not in held_out]
    # About eight candidates should fit into what the test leaves of the budget.
    tuning = max(min(len(rest) * 2 // 3, (budget - 2 * len(test)) // 9, _MAX_STUDIED // 2), MIN_TEST_ROWS)
    pool_only = rest[_MAX_STUDIED:]
    kept_apart = held_out | {case.key for case in rest[:tuning]}
    # In a small pool, near copies would crowd the other examples out of a prompt.
    copies = _other_inputs(groups, chosen, kept_apart) if pool_only else []
    pool_only += copies
    room = MAX_POOL - _MAX_STUDIED
    test = _apart_from([*rest[:_MAX_STUDIED], *pool_only[:room]], test, recipe)
    return DatasetSplit(
        examples=rest[tuning:_MAX_STUDIED],
        pool_only=pool_only[:room],
        tuning=rest[:tuning],
        test=test,
        copies=len(labelled) - len(rest) - len(test) - len(copies),
        unused=len(pool_only[room:]),
        labels=labels,
    )


def _apart_from(pool: Sequence[Case], test: Sequence[Case], recipe: Recipe) -> Sequence[Case]:
    """Scoring looks for near copies among only these rows, where other words are rare than in the dataset."""
    while True:
        groups = copy_groups(recipe, [case.input for case in (*test, *pool)])
        of_pool = set(groups[len(test) :])
        kept = [case for case, group in zip(test, groups, strict=False) if group not in of_pool]
        if len(kept) in (0, len(test)):
            return test
        test = kept


def _other_inputs(
    groups: Mapping[int, Sequence[Case]], chosen: Mapping[int, Case], kept_apart: set[str]
) -> list[Case]:
    """The near copies of the chosen rows, except of those whose keys are `kept_apart`."""
    by_key = defaultdict(list)
    for number, group in groups.items():
        if chosen[number].key not in kept_apart:
            for case in group:
                if case.key != chosen[number].key:
                    by_key[case.key].append(case)
    return [_standing_for(by_key[key]) for key in sorted(by_key)]


def _sample(shuffled: Sequence[Case], size: int, label_of: Mapping[str, str]) -> Sequence[Case]:
    """If chance leaves out a label, take one input of each, and the rest in proportion to the labels' rows.

    A label's only input is left for the examples.
    """
    totals = Counter(label_of.get(case.key) for case in shuffled)
    wanted = {label for label, total in totals.items() if total > 1}
    if len(wanted) > size or wanted <= {label_of.get(case.key) for case in shuffled[:size]}:
        return shuffled[:size]
    seen, turns = Counter[str | None](), []
    for case in shuffled:
        label = label_of.get(case.key)
        turns.append((seen[label] + 0.5) / totals[label] if seen[label] or label not in wanted else 0)
        seen[label] += 1
    return [shuffled[at] for at in sorted(sorted(range(len(shuffled)), key=turns.__getitem__)[:size])]


def _standing_for(group: Sequence[Case]) -> Case:
    """A row with the answer that most of the group's inputs have, whatever the rows' order and repeats."""
    distinct = {(case.key, dump(as_data(case.expected))): case for case in group}
    votes = Counter(answer for _, answer in distinct)
    return distinct[min(distinct, key=lambda pair: (-votes[pair[1]], pair))]


def _labels_by_input(cases: Sequence[Case], recipe: Recipe) -> dict[str, str]:
    """By the inputs' keys, for the enum of which the right answers use the most members."""
    answers: dict[Location, dict[str, str]] = defaultdict(dict)
    for case in cases:
        for location, node in walk(as_data(case.expected)):
            if isinstance(node, str):
                answers[location][case.key] = node
    outline = Outline(recipe.json_schema or {})
    of_enums = (own for place, own in answers.items() if any(form.members for form in outline.at(place)))
    return max(of_enums, key=lambda own: len(set(own.values())), default={})
