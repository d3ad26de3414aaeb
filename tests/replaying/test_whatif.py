import json

import pytest

from tests.support.slips import NUMBER, bare_trading
from workbench import Recipe, suggest
from workbench.paths import shipped_samples
from workbench.replaying import whatif
from workbench.replaying.whatif import CANNOT_KNOW, what_if

RECIPE = Recipe.from_dict(
    {"format": 1, "schema": {"type": "object", "properties": {"n": NUMBER}, "required": ["n"]}}
)
REPLIES = ['{"n": 1}', '{"n": 50}', '{"n": "1,200"}', '{"m": 2}', "No."]


@pytest.mark.parametrize(
    ("edit", "flips"),
    [
        pytest.param({}, [], id="nothing"),
        pytest.param({"repair.allow": ["thousands_separators"]}, [("fixed", 3)], id="option"),
        pytest.param({"schema.properties.n.maximum": 10}, [("broken", 2)], id="schema"),
        pytest.param(
            {"checks": [{"expression": "n > 1", "message": "Too few."}]}, [("broken", 1)], id="check"
        ),
        pytest.param(
            {
                "rules": [{"action": "set", "path": "$.n", "value": 1, "because": "A test."}],
                "schema.required": [],
            },
            [("altered", 2), ("fixed", 3), ("fixed", 4)],
            id="rule",
        ),
        pytest.param(
            {"schema.additionalProperties": False}, [("moved", 4)], id="rejected-for-another-reason"
        ),
    ],
)
def test_each_change_shows_its_flips(edit, flips):
    result = what_if(REPLIES, RECIPE, RECIPE.edit(edit))
    assert [(flip.kind, flip.reply.line) for flip in result.flips] == flips
    kinds = [kind for kind, _ in flips]
    assert (result.total, result.accepted_after) == (5, 2 + kinds.count("fixed") - kinds.count("broken"))


def test_a_flip_has_both_values_for_a_diff():
    (flip,) = what_if(REPLIES, RECIPE, RECIPE.edit({"repair.allow": ["thousands_separators"]})).flips
    assert [json.loads(side) for side in flip.diff] == [{"n": "1,200"}, {"n": 1200}]


def test_it_says_what_replay_cannot_know():
    assert what_if(REPLIES, RECIPE, RECIPE.edit({"repair.off": ["fence"]})).caveats == (CANNOT_KNOW,)
    result = what_if(REPLIES, RECIPE, RECIPE.edit({"prompt.instructions": "Hi.", "model.name": "openai/x"}))
    assert "(prompt, model settings)" in result.caveats[1]


def test_flips_past_the_limit_are_counted_but_not_kept(monkeypatch):
    monkeypatch.setattr(whatif, "MAX_FLIPS", 2)
    result = what_if(["{}"] * 5, RECIPE, RECIPE.edit({"schema.required": []}))
    assert (result.fixed, len(result.flips)) == (5, 2)


@pytest.mark.slow
def test_on_the_shipped_log_suggested_rules_do_what_the_bundled_ones_do():
    log, bare = shipped_samples() / "logs" / "trading-slips.jsonl", bare_trading()
    best, *_, advice = suggest(log, recipe=bare)
    result = what_if(log, Recipe.load("trading"), best.apply(bare))
    assert (result.total, result.accepted_after, result.flips) == (60, 56, ())
    assert (advice.kind, advice.affects) == ("prompt", 4)
