from workbench import Recipe
from workbench.evaluation.dataset import Dataset
from workbench.optimization.free_changes import keywords_by_field


def test_a_keyword_is_in_the_input_and_nearly_always_right():
    labelled = [
        ("cold in Ely", {"feel": "cold", "city": "Ely", "tags": ["cold"]}),
        ("Cold in Bath", {"feel": "cold", "city": "Bath", "tags": ["cold"]}),
        ("rain in Bath", {"feel": None, "city": "Bath"}),
        ("time for a bath", {"feel": None, "city": None}),
        ("brr", {"feel": "freezing"}),
        ("brrr", {"feel": "freezing"}),
    ]
    rows = [{"input": text, "expected": expected} for text, expected in labelled]
    cases = Dataset.of(rows, [Recipe.from_dict({})]).cases
    assert keywords_by_field(cases) == {("feel",): ["cold"], ("city",): ["Ely"]}
