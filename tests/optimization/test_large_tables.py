from hashlib import sha256

from workbench import History, Recipe, run
from workbench.evaluation.dataset import Dataset
from workbench.exports.code import export
from workbench.optimization.split import split_rows
from workbench.recipes.editor_texts import apply_texts, text_of

LABELS = [f"topic_{number}" for number in range(40)]
RECIPE = Recipe.from_dict({"schema": {"type": "object", "properties": {"topic": {"enum": LABELS}}}})


def test_the_whole_table_is_the_pool_and_the_test_has_every_label():
    topics = [LABELS[0]] * 1200 + LABELS[1:] * 3
    texts = [sha256(str(number).encode()).hexdigest() for number in range(len(topics))]
    rows = [{"input": text, "expected.topic": topic} for text, topic in zip(texts, topics, strict=True)]
    rows += [row | {"input": f"Fwd: {row['input']}"} for row in rows]
    split = split_rows(Dataset.of(rows, [RECIPE]).cases, RECIPE, budget=600)
    assert {case.expected["topic"] for case in split.test} == set(LABELS)
    assert len(split.pool) == len(rows) - 2 * len(split.test) - len(split.tuning)
    pooled = {case.input["input"].removeprefix("Fwd: ") for case in split.pool}
    assert pooled.isdisjoint(case.input["input"].removeprefix("Fwd: ") for case in split.test)


def test_a_large_pool_is_saved_stored_edited_and_exported_whole(tmp_path, server):
    pool = [{"input": f"question {number}", "output": {"topic": "topic_1"}} for number in range(5000)]
    recipe = RECIPE.edit({"name": "big", "prompt.examples": pool, "prompt.nearest_examples": 2})
    recipe.save(tmp_path / "big.yaml")
    assert (Recipe.load(tmp_path / "big.yaml"), recipe.format) == (recipe, 3)
    assert export(recipe)["big.examples.jsonl"] == (tmp_path / "big.examples.jsonl").read_text()
    assert apply_texts(recipe, {"prompt.examples": text_of(recipe, "prompt.examples")}) == (recipe, {})
    server.default = '{"topic": "topic_1"}'
    history = History(tmp_path / "history.sqlite")
    result = run(recipe, "question", model="m", base_url=server.url, history=history)
    assert history.get(result.id).recipe.prompt.examples == recipe.prompt.examples
