import json

import pytest

from workbench import History, Recipe, Report, evaluate, run
from workbench.evaluation.versions import list_versions
from workbench.files.labels import write_label
from workbench.history.labels import Labels, default_file

FIRST = Recipe.from_dict(
    {
        "name": "trip",
        "prompt": {"instructions": "Extract."},
        "schema": {"type": "object", "properties": {"city": {"type": "string"}}},
    }
)
SECOND = FIRST.edit({"prompt.instructions": "Extract carefully."})
ROWS = [{"input": f"Town{n}", "expected": {"city": f"Town{n}"}} for n in range(12)]


@pytest.fixture
def model(server):
    """Scripted to be right only when it is told to be careful."""

    def reply(request):
        system, *_, user = request["messages"]
        return json.dumps({"city": user["content"] if "carefully" in system["content"] else "Nowhere"})

    server.default = reply
    return {"model": "m", "base_url": server.url, "history": History()}


def versions(name="trip"):
    return list_versions(History(), name, Labels(History()))


def compared(old, new):
    return Report(variants=[old.figures, new.figures]).comparisons[new.name]


def test_each_recipe_that_was_run_is_a_version_and_two_are_compared_on_shared_inputs(model, tmp_path):
    (path := tmp_path / "towns.jsonl").write_text("".join(json.dumps(row) + "\n" for row in ROWS))
    evaluate(FIRST, path, progress=False, **model)
    evaluate(SECOND, [{"id": n, **row} for n, row in enumerate(ROWS[:10])], progress=False, **model)
    evaluate(FIRST, path, progress=False, **model)  # Reused, so it is no new evidence.
    old, new = versions()
    assert [
        (each.name, each.changes, len(each.figures.results), each.figures.right) for each in (old, new)
    ] == [
        ("v1", "", 12, 0),
        ("v2", "instructions edited", 10, 1),
    ]
    assert old.sources == {"towns.jsonl": 12}
    comparison = compared(old, new)
    assert (comparison.inputs, comparison.is_real) == (10, True)


def test_a_label_that_is_added_later_scores_old_runs_unless_the_prompt_showed_the_answer(model):
    shown = SECOND.edit({"prompt.examples": [{"input": "Ely", "output": {"city": "Ely"}}]})
    for recipe in (SECOND, shown):
        run(recipe, "Ely", **model)
    assert [each.figures.right for each in versions()] == [None, None]
    default_file("trip").parent.mkdir(parents=True, exist_ok=True)
    write_label(default_file("trip"), {"input": "Ely"}, {"city": "Ely"})
    assert [(each.figures.right, len(each.figures.learned)) for each in versions()] == [(1, 0), (None, 1)]


def test_versions_that_came_with_different_right_answers_are_scored_by_the_newest(model):
    evaluate(FIRST, ROWS[:1], progress=False, **model)
    evaluate(SECOND, [ROWS[0] | {"expected": {"city": "Ely"}}], progress=False, **model)
    comparison = compared(*versions())
    assert (comparison.inputs, comparison.interval.estimate) == (1, 0)


def test_a_looser_scoring_section_does_not_make_a_version_look_better(model):
    rows = [{"input": "Ely", "expected": {"city": "NOWHERE"}}]
    for recipe in (FIRST.edit({"scoring": {"$.city": "exact"}}), FIRST):
        evaluate(recipe, rows, progress=False, **model)
    assert [each.figures.right for each in versions()] == [1, 1]


def test_scripted_runs_make_a_version_but_no_score():
    run("grading", {"input": "I go to school yesterday.", "expected.total_score": 1}, history=History())
    [version] = versions("grading")
    assert (version.scripted, version.figures.inputs, version.figures.right) == (1, 0, None)


def test_the_variants_of_one_experiment_are_numbered_as_listed(model):
    recipes = {str(n): FIRST.edit({"prompt.instructions": f"Extract, take {n}."}) for n in range(8)}
    evaluate(recipes, ROWS[:2], progress=False, **model)
    assert [each.recipe.prompt.instructions for each in versions()] == [
        each.prompt.instructions for each in recipes.values()
    ]
