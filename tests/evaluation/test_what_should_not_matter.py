"""A figure or a verdict depends only on the inputs, their right answers and the model's replies."""

import json
from random import Random

import pandas as pd
import pytest

from workbench import History, Recipe, Report, evaluate
from workbench.evaluation.dataset import Dataset
from workbench.evaluation.report import scored_report
from workbench.evaluation.results import Result
from workbench.evaluation.variant import VariantReport

PLAIN = Recipe.from_yaml("""
name: order
prompt: {instructions: Read the order., user: "{{ input }} ({{ table }})"}
schema:
  type: object
  properties:
    dish: {type: [string, "null"]}
    size: {enum: [small, large]}
retry: {attempts: 1}
""")
CAREFUL = PLAIN.edit({"name": "careful", "prompt.instructions": "Read the order carefully."})
DISHES = ["soup", "stew", "pie", "salad", "curry", "toast", "pasta", "risotto", "tart", "gratin"]


def sentence(random, words=6):
    return " ".join("".join(random.choices("abcdefghijklmnop", k=6)) for _ in range(words))


def table_of(random):
    rows = []
    for number in range(1, 13):
        dish, size = random.choice(DISHES), random.choice(["small", "large"])
        text = f"{size} {dish} {sentence(random)}"
        rows.append(
            {"id": number, "input": text, "table": number % 3, "expected.dish": dish, "expected.size": size}
        )
    return [*rows, rows[0] | {"id": 13, "input": f"Re: {rows[0]['input']}"}]


def scripted_model(request):
    """Its mistakes are fixed by the request, and are fewer when it is told to be careful."""
    system, user = (message["content"] for message in request["messages"])
    size, dish, *_ = user.removeprefix("Re: ").split()
    luck = Random(system[:30] + user).random() * (3 if "carefully" in system else 1)
    if luck < 0.15:
        return "I cannot say."
    return json.dumps({"dish": None if luck < 0.4 else dish, "size": "small" if luck < 0.7 else size})


def shuffled(rows, random):
    return random.sample(rows, len(rows))


def renumbered(rows, random):
    return [row | {"id": id} for row, id in zip(rows, random.sample(range(1000), len(rows)), strict=True)]


def with_copies(rows, random):
    return [*rows, *(row | {"id": 2000 + n} for n, row in enumerate(random.choices(rows[:3], k=7)))]


def with_unread_column(rows, random):
    return [row | {"note": sentence(random, 2)} for row in rows]


def saved(rows, path):
    frame = pd.DataFrame(rows)
    if path.suffix == ".csv":
        frame.to_csv(path, index=False)
    elif path.suffix == ".xlsx":
        frame.to_excel(path, index=False)
    else:
        frame.to_json(path, orient="records", lines=True)
    return path


def figures(report):
    names = ("variant", "inputs", "usable", "right", "precision", "recall", "f1", "outcomes", "confusion")
    variants = [
        (
            {name: variant.to_dict()[name] for name in (*names, "tokens_per_right")},
            {path: (each.right, each.precision, each.recall) for path, each in variant.fields.items()},
            {name: rate[:3] for name, rate in (variant.rates | variant.field_rates).items()},
        )
        for variant in report.variants
    ]
    return variants, report.comparisons


@pytest.mark.parametrize("seed", range(3))
def test_no_figure_or_verdict_changes_with_order_ids_copies_unread_columns_or_format(server, tmp_path, seed):
    random, server.default = Random(seed), scripted_model
    rows, history = table_of(random), History()

    def measured(dataset):
        options = {"model": "m", "base_url": server.url, "measure": "f1", "progress": False}
        return evaluate([PLAIN, CAREFUL], dataset, **options)

    first = measured(rows)
    assert 0 < first.variants[0].f1 < 1
    assert "over 13 inputs, or 12 without near copies" in first.comparisons["careful"].sentence
    changes = [with_copies, with_unread_column, renumbered, shuffled]
    for change in changes:
        assert figures(measured(change(rows, random))) == figures(first), change.__name__
    for suffix in (".csv", ".jsonl", ".xlsx"):
        changed = rows
        for change in changes:
            changed = change(changed, random)
        assert figures(measured(saved(changed, tmp_path / f"orders{suffix}"))) == figures(first), suffix
        stored = Report.from_history(experiment=history.experiments()[0].id)
        assert figures(stored)[0] == figures(first)[0], suffix


@pytest.mark.parametrize(
    "forms",
    [
        pytest.param(["{}"], id="distinct-rows"),
        pytest.param(["{}"] * 4, id="repeated-rows"),
        pytest.param(["{}", "Re: {}", "Fwd: {}", "{} . thanks"], id="near-copies"),
    ],
)
def test_equal_models_seldom_show_a_gain(forms):
    """Each model is right on a text by chance, and then on all its copies. Neither is the better one."""
    random, recipe, trials = Random(1), Recipe.from_dict({}), 200
    texts = [sentence(random) for _ in range(30)]
    rows = [{"input": form.format(text), "expected": {"ok": True}} for text in texts for form in forms]
    cases = Dataset.of([row | {"id": n} for n, row in enumerate(rows)], [recipe]).cases

    def variant(name):
        is_right = [random.random() < 0.6 for _ in texts]
        results = [Result(case, "valid", {"ok": is_right[n // len(forms)]}) for n, case in enumerate(cases)]
        return VariantReport(name=name, recipe=recipe, results=results)

    intervals = [scored_report([variant("a"), variant("b")]).comparisons["b"].interval for _ in range(trials)]
    assert len([each for each in intervals if each.low > 0]) <= 0.05 * trials
    assert len([each for each in intervals if each.high < 0]) <= 0.05 * trials
