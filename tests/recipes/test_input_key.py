import pytest

from workbench import Recipe
from workbench.core.attachments import Attachment
from workbench.recipes.input_key import input_key

PNG = b"\x89PNG\r\n"


def reading(user, **prompt):
    return Recipe.from_dict({"prompt": {"user": user, **prompt}})


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (3, "3"),
        (3.0, "3"),
        ("3.0", 3),
        (True, "TRUE"),
        (None, ""),
        ("a\r\nb ", "a\nb"),
        ("é", "e\u0301"),
        ([1, {"b": "é", "a": 2}], '[1,{"a":2,"b":"é"}]'),
    ],
)
def test_a_cell_is_the_same_in_every_file_format(one, other):
    recipe = reading("{{ input }}")
    assert input_key(recipe, {"input": one}) == input_key(recipe, {"input": other})


@pytest.mark.parametrize(("one", "other"), [("US", "us"), ("3.1", "3.10"), ("007", "7"), (0, "")])
def test_what_the_model_would_see_differently_is_another_input(one, other):
    recipe = reading("{{ input }}")
    assert input_key(recipe, {"input": one}) != input_key(recipe, {"input": other})


@pytest.mark.parametrize("user", ["{{ text }}", '{{ row["text"] }}', "{{ row.text }}"])
def test_only_the_cells_that_the_prompt_reads_count(user):
    key = input_key(reading(user), {"text": "a"})
    assert input_key(reading(user), {"id": 7, "note": "checked", "text": "a", "expected.x": 1}) == key
    assert input_key(reading(user), {"text": "b"}) != key


def test_a_prompt_that_writes_the_whole_row_reads_every_column():
    recipe = reading("{{ text }} {{ row | tojson }}")
    assert input_key(recipe, {"text": "a", "city": "Ely"}) != input_key(recipe, {"text": "a", "city": "York"})


def test_several_recipes_read_the_union_of_their_columns():
    short, long = reading("{{ text }}"), reading("{{ city }} {{ text }}")
    rows = [{"text": "a", "city": "Ely"}, {"text": "a", "city": "York"}]
    assert len({input_key(short, row) for row in rows}) == 1
    assert len({input_key(pair, row) for row in rows for pair in ([short, long], [long, short])}) == 2


def test_a_table_without_the_prompts_columns_is_told_apart_by_the_rest():
    recipe = reading("{{ input }}")
    assert input_key(recipe, {"id": 1, "text": "a"}) == input_key(recipe, {"id": 2, "text": "a"})
    assert input_key(recipe, {"id": 1, "expected": 0}) != input_key(recipe, {"id": 2, "expected": 0})


def test_an_attachment_counts_by_its_content():
    recipe = reading("Read this.", attachments=["scan"])
    named = Attachment.from_bytes(PNG, "a.png")
    same = [named, str(named), Attachment.from_bytes(PNG, "b.png"), PNG]
    assert len({input_key(recipe, {"scan": each}) for each in same}) == 1
    other = Attachment.from_bytes(PNG + b"1", "a.png")
    assert input_key(recipe, {"scan": other}) != input_key(recipe, {"scan": named})
