import pytest

from workbench import Recipe, WorkbenchError
from workbench.recipes.nearest import TextIndex
from workbench.recipes.prompt import build_prompt

INPUTS = [
    "book a table",
    "rain in Ely",
    "snow in Ely today",
    "play some jazz",
    "내일 서울 날씨",
    "음악 틀어줘",
]


def shown(row, **prompt):
    examples = [{"input": text, "output": {"n": n}} for n, text in enumerate(INPUTS)]
    recipe = Recipe.from_dict({"prompt": {"examples": examples, **prompt}})
    return [message["content"] for message in build_prompt(recipe, row).messages[:-1:2]]


def test_the_nearest_examples_are_shown_with_the_nearest_last():
    assert shown({"input": "Will it snow in Ely?"}, nearest_examples=2) == [
        "rain in Ely",
        "snow in Ely today",
    ]
    assert shown({"input": "부산날씨는"}, nearest_examples=1) == ["내일 서울 날씨"]


def test_an_input_is_never_picked_as_its_own_example():
    assert shown({"input": " RAIN in Ely"}, nearest_examples=1) == ["snow in Ely today"]


def test_a_fixed_example_is_hidden_only_from_its_own_input_while_that_is_scored():
    assert shown({"input": "rain in Ely"}) == INPUTS
    assert shown({"input": "rain in Ely", "expected.n": 1}) == [INPUTS[0], *INPUTS[2:]]


def test_the_time_to_search_a_pool_is_not_held_against_the_templates(monkeypatch):
    searches = []
    for clock in ("monotonic", "thread_time"):
        monkeypatch.setattr(f"workbench.recipes.sandbox.{clock}", lambda: 60 * len(searches))
    monkeypatch.setattr(TextIndex, "examples_for", lambda *_: searches.append("a minute") or [0])
    assert shown({"input": "rain"}, nearest_examples=1, user="Q: {{ input | upper }}") == ["Q: BOOK A TABLE"]


def test_only_a_pool_may_be_large():
    examples = [{"input": str(n), "output": n} for n in range(101)]
    assert Recipe.from_dict({"prompt": {"examples": examples, "nearest_examples": 4}}).format == 2
    with pytest.raises(WorkbenchError, match="nearest_examples"):
        Recipe.from_dict({"prompt": {"examples": examples}})


def test_the_examples_cover_every_part_of_the_input():
    texts = ["rain in ely today", "rain in ely tonight", "rain in ely soon", "wind chill", "play jazz"]
    chosen = [texts[position] for position in TextIndex(texts).examples_for("rain in ely and wind chill", 2)]
    assert sorted(chosen) == ["rain in ely soon", "wind chill"]


def test_a_word_is_found_despite_its_ending_or_a_typo():
    index = TextIndex(["my card is lost", "my transfer is cancelled", "my balance is wrong"])
    assert [index.examples_for(text, 1) for text in ("cancelling transfers", "ballance")] == [[1], [2]]


def test_neighbours_come_nearest_first_and_are_never_the_text_itself():
    index = TextIndex(["play jazz", "rain in ely", "rain in ely today", "rain", "rain in ely!"])
    found = index.neighbours("rain in ely", 10)
    assert [each.position for each in found] == [4, 2, 3]
    assert found[0].similarity == pytest.approx(1, abs=0.001)
    assert 1 > found[1].similarity > found[2].similarity > 0


@pytest.mark.parametrize("texts", [[], [""], ["?", "!"]])
def test_texts_without_words_have_no_neighbours(texts):
    assert TextIndex(texts).neighbours("rain", 3) == []
    assert len(TextIndex(texts).examples_for("rain", 3)) == len(texts)


def test_a_text_is_as_near_to_the_others_whether_or_not_it_is_in_the_index():
    others, text = ["rain in ely", "play jazz", "wake me up"] * 10, "rain over kings lynn tomorrow"
    [inside], [outside] = (TextIndex(texts).neighbours(text, 1) for texts in ([*others, text], others))
    assert inside.similarity == pytest.approx(outside.similarity, rel=0.1)
