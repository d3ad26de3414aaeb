from random import Random

import pytest

from workbench import Recipe
from workbench.recipes.near_copies import copy_groups, learned_rows, with_learned

RECIPE = Recipe()
TEXTS = [
    "My card was charged twice for the same coffee this morning",
    "How do I change the address that statements are sent to?",
    "The app closes whenever I open the savings tab",
    "Can I use my card abroad without paying a fee",
    "I never received the refund that the shop promised in March",
    "Please close my account and send the balance to my sister",
    "昨日注文した商品がまだ届いていません",
]


def groups_of(texts):
    return copy_groups(RECIPE, [{"input": text} for text in texts])


@pytest.mark.parametrize(
    "copy",
    [
        pytest.param(lambda text: f"Re: Fwd: {text.upper()} .", id="forwarded"),
        pytest.param(lambda text: f"Hello team,\n{text}\nSent from my phone", id="greeted-and-signed"),
        pytest.param(lambda text: f"{text} (ticket {len(text) * 37})", id="numbered"),
        pytest.param(lambda text: text[:12] + text[13:], id="mistyped"),
    ],
)
def test_a_copy_joins_its_original_and_no_other(copy):
    groups = groups_of([*TEXTS, *map(copy, TEXTS)])
    assert groups[: len(TEXTS)] == groups[len(TEXTS) :]
    assert len(set(groups)) == len(TEXTS)


@pytest.mark.parametrize("rows", [2, 7, 24, 500])
@pytest.mark.parametrize(
    "form", ["Ticket {n}", "Going to Town{n} soon", "Dear team, please send {m} more boxes for order {n}00."]
)
def test_inputs_that_fill_in_one_form_are_no_copies(form, rows):
    assert len(set(groups_of(form.format(n=n + 1, m=n % 5) for n in range(rows)))) == rows


def test_the_groups_do_not_depend_on_order_repeats_or_unread_columns():
    texts = [*TEXTS, *(f"{text} Thanks" for text in TEXTS[:4])]
    others = [*texts, *texts[:3] * 20]
    Random(1).shuffle(others)
    groups = copy_groups(RECIPE, [{"input": text, "id": number} for number, text in enumerate(others)])
    assert dict(zip(others, groups, strict=True)) == dict(zip(texts, groups_of(texts), strict=True))


def test_a_recipe_has_learned_its_examples_and_their_copies():
    recipe = RECIPE.edit({"prompt.examples": [{"input": TEXTS[0], "output": 1}]})
    rows = [{"input": text} for text in (*TEXTS, f"{TEXTS[0]} Thanks, Ann")]
    assert learned_rows(recipe, rows) == {0, len(TEXTS)}


def test_a_recipe_knows_what_it_learned_from_without_holding_the_text():
    recipe = Recipe.from_yaml(with_learned(RECIPE, [{"input": text} for text in TEXTS[:2]]).to_yaml())
    assert (recipe.format, "coffee" in recipe.to_yaml()) == (3, False)
    texts = (TEXTS[2], TEXTS[0], f"{TEXTS[0]} Thanks", f"Fwd: {TEXTS[1]}")
    assert learned_rows(recipe, [{"input": text, "id": 7} for text in texts]) == {1, 2, 3}


@pytest.mark.parametrize(
    ("first", "second", "is_copy"),
    [
        ("Is there a weight limit?", "Is there a weight limit for parcels?", False),
        ("Where do I print a return label?", "Where do I print my shipping label?", False),
        ("The courier lost what I ordered", "What I ordered the courier lost", False),
        ("How can I track the parcel today", "I can not track the parcel today", False),
        ("Hi, my parcel arrived soaked and torn. Ann", "Hello! My parcel arrived soaked and torn. Ann", True),
        ("My parcel arrived soaked and torn", "My parcel arrived soaked and torn - Joost", True),
        ("My parcel arrived soaked and torn", "hi there my parcel arrived soaked and torn", True),
    ],
)
def test_another_customers_similar_question_is_no_copy(first, second, is_copy):
    *_, one, other = groups_of([*TEXTS, first, second])
    assert (one == other) == is_copy


def test_a_row_that_is_asked_about_alone_is_found_in_a_large_pool():
    texts = [*TEXTS[:3], *(f"Ticket {number}" for number in range(1200))]
    pool = [{"input": text, "output": 1} for text in texts]
    recipe = RECIPE.edit({"prompt.nearest_examples": 3, "prompt.examples": pool})
    asked = (TEXTS[0], f"Fwd: {TEXTS[1]}", f"Hi, {TEXTS[2]}. Thanks, Ann", TEXTS[3], "Ticket 1200")
    assert [bool(learned_rows(recipe, [{"input": text}])) for text in asked] == [True] * 3 + [False] * 2
