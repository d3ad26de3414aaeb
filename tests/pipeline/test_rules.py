import copy
import random

import pytest

from tests.support.rounds import rounds
from workbench.errors import RecipeError
from workbench.pipeline.rules.actions import prepare_rule, stale_warnings


def rule(action, path, **settings):
    return {"action": action, "path": path, "because": "By convention.", **settings}


CASES = {
    "default-keeps-null": (
        rule("default", "$.a[*].u", value=1),
        {"a": [{}, {"u": None}, 3]},
        {"a": [{"u": 1}, {"u": None}, 3]},
    ),
    "default-of-null": (rule("default", "$.a", value=None), {}, {"a": None}),
    "default-makes-no-parent": (rule("default", "$.a.b", value=1), {}, {}),
    "set-by-filter": (
        rule("set", "$[?@.k == 'x'].v", value=1),
        [{"k": "x"}, {"k": "y"}],
        [{"k": "x", "v": 1}, {"k": "y"}],
    ),
    "set-tells-true-from-one": (rule("set", "$.a", value=1), {"a": True}, {"a": 1}),
    "set-descendants-adds-none": (rule("set", "$..a", value=1), {"b": {"a": 0}}, {"b": {"a": 1}}),
    "copy-sibling": (rule("copy", "$.b", source="a"), {"a": [1]}, {"a": [1], "b": [1]}),
    "copy-ancestor": (
        rule("copy", "$.x[*].t", source="t"),
        {"t": 1, "x": [{"t": 2}]},
        {"t": 1, "x": [{"t": 1}]},
    ),
    "copy-stays-in-its-item": (
        rule("copy", "$[*].c.t", source="$[*].t"),
        [{"t": 1, "c": {}}, {"c": {}}],
        [{"t": 1, "c": {"t": 1}}, {"c": {}}],
    ),
    "rename-nested-in-order": (
        rule("rename", "$..a", to="b"),
        {"a": {"a": 1, "z": 2}},
        {"b": {"b": 1, "z": 2}},
    ),
    "rename-never-overwrites": (rule("rename", "$.a", to="b"), {"a": 1, "b": 2}, {"a": 1, "b": 2}),
    "rename-rivals": (rule("rename", "$['a','b']", to="c"), {"a": 1, "b": 2}, {"c": 1, "b": 2}),
    "map": (
        rule("map", "$[*]", values={"hi": "high", "1": "low"}),
        ["hi", 1, True, []],
        ["high", "low", True, []],
    ),
    "drop-items": (rule("drop", "$[0,0,2]"), [1, 2, 3, 4], [2, 4]),
    "drop-by-regex-in-linear-time": (
        rule("drop", "$[?match(@, '(a|aa)+')]"),
        ["aaa", "a" * 99 + "!"],
        ["a" * 99 + "!"],
    ),
    "clamp-numbers-only": (
        rule("clamp", "$[*]", minimum=2, maximum=5),
        [0, 3, 9.5, True, "9"],
        [2, 3, 5, True, "9"],
    ),
    "compute-mixed-numbers": (
        rule("compute", "$.t", expression="p * n * 2"),
        {"p": 1.5, "n": 2},
        {"p": 1.5, "n": 2, "t": 6},
    ),
    "compute-without-its-input": (rule("compute", "$.t", expression="p + 1"), {"t": 1}, {"t": 1}),
    "compute-infinity": (rule("compute", "$.t", expression="1.0 / 0.0"), {}, {}),
}


@pytest.mark.parametrize(("declared", "value", "expected"), CASES.values(), ids=list(CASES))
def test_a_rule_gives_the_value_and_records_only_real_changes(declared, value, expected):
    before = repr(value)
    result, changes = prepare_rule(declared).apply(value)
    assert repr(result) == repr(expected)
    assert repr(value) == before
    assert bool(changes) == (repr(expected) != before)


def any_value(dice, depth=3):
    kind = dice.randrange(3 if depth else 1)
    if kind == 0:
        return dice.choice([None, True, 1, 2.5, 10**400, "", "hi", "\ud800"])
    items = [any_value(dice, depth - 1) for _ in range(dice.randrange(4))]
    return items if kind == 1 else {dice.choice("abcknptx"): item for item in items}


def test_rules_cope_with_any_value_and_never_mutate_it():
    dice, prepared = random.Random(4), [prepare_rule(case[0]) for case in CASES.values()]
    for _ in range(rounds(300)):
        value = any_value(dice)
        kept = copy.deepcopy(value)
        for each in prepared:
            result, changes = each.apply(value)
            assert value == kept
            assert changes or result is value


def test_a_function_is_diffed_and_skipped_where_the_shape_is_wrong():
    def tidy(value):
        """Names are trimmed."""
        value["name"] = value["name"].strip()
        del value["debug"]

    apply = prepare_rule(tidy).apply
    result, changes = apply({"name": " a", "debug": 1})
    assert result == {"name": "a"}
    assert [(c.path, c.fidelity) for c in changes] == [("$.name", "supplied"), ("$.debug", "dropped")]
    assert changes[0].reason == "Names are trimmed."
    assert apply([1]) == ([1], ())


REFUSED = {
    "no-reason": ({"action": "drop", "path": "$.a"}, "because: This is required"),
    "misspelt-action": (rule("renam", "$.a"), "Did you mean 'rename'"),
    "no-dollar": (rule("drop", "a.b"), "must start with"),
    "broken-path": (rule("drop", "$.a["), "not RFC 9535"),
    "root": (rule("drop", "$"), "whole value"),
    "no-value": (rule("set", "$.a"), "needs `value`"),
    "stray-setting": (rule("drop", "$.a", to="b"), "takes no `to`"),
    "default-everywhere": (rule("default", "$..a", value=1), "must end in the key"),
    "costly-filter": (rule("drop", "$[?$[?$[*]]]"), "too long"),
}


@pytest.mark.parametrize(("declared", "words"), REFUSED.values(), ids=list(REFUSED))
def test_a_bad_rule_is_explained(declared, words):
    with pytest.raises(RecipeError, match=words):
        prepare_rule(declared)


SCHEMA = {
    "type": "object",
    "properties": {
        "level": {"enum": ["low", "high"], "default": "low"},
        "score": {"type": "integer", "maximum": 10},
        "free": {"type": "object"},
        "parts": {"type": "array", "items": {"$ref": "#"}},
    },
    "required": ["score"],
}
STALE = {
    "field-gone": (rule("set", "$.kind", value=1), "no field kind"),
    "place-gone": (rule("set", "$.lines[*].score", value=1), "no such place"),
    "value-refused": (rule("default", "$.level", value="mid"), 'does not accept "mid"'),
    "default-moved": (rule("default", "$.level", value="high"), 'default is "low"'),
    "constant-became-a-choice": (rule("set", "$.level", value="low"), 'also allows "high"'),
    "old-name-now-real": (rule("rename", "$..level", to="score"), "level of its own"),
    "new-name-gone": (rule("rename", "$.points", to="mark"), "no field mark"),
    "maps-a-member": (rule("map", "$.level", values={"high": "low"}), 'allows "high"'),
    "drops-required": (rule("drop", "$.score"), "requires score"),
    "bound-moved": (rule("clamp", "$.parts[*].score", maximum=5), "maximum is 10"),
    "source-gone": (rule("copy", "$.score", source="$.points"), "to copy from"),
    "sound-rename": (rule("rename", "$..points", to="score"), None),
    "free-form": (rule("set", "$.free.a.b", value=1), None),
}


@pytest.mark.parametrize(("declared", "words"), STALE.values(), ids=list(STALE))
def test_a_rule_is_stale_when_the_schema_disagrees(declared, words):
    assert [words in warning for warning in stale_warnings([declared], SCHEMA)] == ([True] if words else [])
