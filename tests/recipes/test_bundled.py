import json
import pickle
from datetime import UTC, datetime

import pytest

from workbench import Recipe, run
from workbench.endpoints.demo import RECORDED_RECIPES
from workbench.paths import shipped_samples
from workbench.recipes.bundled import bundled_names
from workbench.recipes.fallback import fill_fallback, summarize
from workbench.recipes.lint import lint
from workbench.recipes.prompt import build_prompt
from workbench.schema.strict import to_strict

NOW = datetime(2026, 3, 1, 9, 30, tzinfo=UTC)
RECIPES = {name: Recipe.load(name) for name in bundled_names()}
SCRIPTED = [name for name in RECIPES if name not in RECORDED_RECIPES]
SAMPLES = {
    sample["id"]: sample
    for name in SCRIPTED
    for sample in map(json.loads, (shipped_samples() / f"{name}.jsonl").read_bytes().splitlines())
}
SLIPS = ["indicator", "node-type", "timeframe", "edges", "sizing"]


@pytest.mark.parametrize("recipe", RECIPES.values(), ids=list(RECIPES))
def test_a_bundled_recipe_is_clean_and_survives_storage(recipe):
    assert lint(recipe) == ()
    assert lint(recipe, {"input": ""}) == ()
    assert to_strict(recipe.json_schema).blockers == ()
    assert Recipe.from_yaml(recipe.to_yaml()) == recipe == pickle.loads(pickle.dumps(recipe))


@pytest.mark.parametrize("sample", SAMPLES.values(), ids=list(SAMPLES))
def test_a_sample_ends_as_it_says(sample):
    trace = RECIPES[sample["recipe"]].pipeline().repair(sample["text"], sample["finish_reason"])
    assert ({"value": trace.value} if trace.ok else {"reject": trace.problems[0].cause}) == sample["expect"]


@pytest.mark.parametrize("name", SCRIPTED)
def test_demo_runs_end_as_labelled(name, server):
    runs = json.loads((shipped_samples() / "demo" / f"{name}.json").read_bytes())["runs"]
    assert [scripted["outcome"] for scripted in runs[:4]] == ["valid", "repaired", "retried", "fallback"]
    recipe = RECIPES[name]
    for scripted in runs:
        server.say(*(reply["text"] for reply in scripted["replies"] if "text" in reply))
        result = run(recipe, recipe.inputs[0], model="scripted", base_url=server.url)
        assert result.outcome == scripted["outcome"], scripted["label"]


@pytest.mark.parametrize(("index", "slip"), list(enumerate(SLIPS)), ids=SLIPS)
def test_each_trading_slip_needs_its_own_rule_and_no_other(index, slip):
    trading, text = RECIPES["trading"], SAMPLES[f"trading-{slip}"]["text"]
    alone = trading.edit({"rules": [trading.rules[index]]}).pipeline().repair(text)
    assert (alone.fixed_by, alone.value) == ("rules", SAMPLES["trading-valid"]["expect"]["value"])
    others = [rule for rule in trading.rules if rule is not trading.rules[index]]
    assert not trading.edit({"rules": others}).pipeline().repair(text).ok


def test_a_broken_reference_is_placed_and_offers_the_real_ids():
    (problem,) = RECIPES["trading"].pipeline().repair(SAMPLES["trading-broken-reference"]["text"]).problems
    assert problem.path == "$.rules.long_entry.children[0].block_id"
    assert problem.remedy == 'Use one of ["oversold", "overbought"], or add the block.'


def test_trading_routes_and_summarizes():
    trading = RECIPES["trading"]
    routes = [build_prompt(trading, row).route for row in trading.inputs]
    assert routes == ["mean reversion", "trend following", "mean reversion", "mean reversion"]
    assert summarize(trading, SAMPLES["trading-valid"]["expect"]["value"]) == (
        "BTC RSI rebound trades BTC on RSI below 30 (1h), RSI above 70 (1h); take profit 3%; stop 1.5%."
    )


def test_the_digest_fallback_comes_from_the_input_and_the_clock():
    value = fill_fallback(RECIPES["digest"], {"title": "Sync", "input": "one\r\n\r\ntwo\nthree\n"}, NOW)
    assert (value["headline"], value["window_label"]) == ("Sync", "2026-03-01")
    assert [section["summary"] for section in value["sections"]] == ["one", "three"]
    assert "could not be generated" in value["notes"][0]
    assert value["notes"][1] == "Excerpt: one two three"
