"""Suggestions on seeded, scripted logs."""

import json
from dataclasses import replace
from itertools import permutations
from random import Random

import pytest

from tests.support.slips import (
    MANIFEST,
    MANIFEST_SLIPS,
    NUMBER,
    TEXT,
    TRADING_SLIPS,
    bare_trading,
    closed,
    having,
    listed,
    manifest,
    omit,
    rename,
    scripted,
    strategy,
)
from workbench import History, Recipe, run, suggest
from workbench.core.attachments import Attachment
from workbench.core.messages import SavedReply
from workbench.core.values import same
from workbench.recipes.prompt import build_prompt
from workbench.suggestions import evidence
from workbench.suggestions.spelling import keys_clash, nearest_member


def recipe_for(schema, **parts):
    return Recipe.from_dict({"format": 1, "schema": schema, **parts})


def texts(pairs):
    return [text for _, text in pairs]


def rules_of(fixes):
    """What a script would collect from `workbench suggest --json`."""
    lines = [json.loads(json.dumps(fix.to_dict())) for fix in fixes]
    return [line["rule"] for line in lines if line["rule"]]


def restored(recipe, pairs):
    pipeline = recipe.pipeline()
    return sum(same(pipeline.repair(text).value, original) for original, text in pairs)


def suggested(values, recipe):
    return suggest([json.dumps(value) for value in values], recipe=recipe)


TASKS = {
    "trading": (bare_trading, strategy, TRADING_SLIPS),
    "manifest": (lambda: MANIFEST, manifest, MANIFEST_SLIPS),
}


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize(
    "counts",
    [
        pytest.param((0, 1, 1, 2, 3), id="mixed"),
        pytest.param((2, 3), id="two-or-three-each"),
        pytest.param((99,), id="every-slip-in-every-reply"),
    ],
)
def test_rules_restore_the_original_values_of_seen_and_unseen_replies(task, counts):
    load, make, slips = TASKS[task]
    recipe, pairs = load(), scripted(make, slips, size=50, counts=counts)
    fixes = suggest(texts(pairs), recipe=recipe)
    best, rules = fixes[0], rules_of(fixes)
    assert len(rules) == len(slips)
    assert (best.kind, best.fixes, best.breaks, best.alters) == (
        "rule_set",
        50 - restored(recipe, pairs),
        0,
        0,
    )
    assert best.apply(recipe) == recipe.edit({"rules": rules})
    assert restored(best.apply(recipe), pairs) == 50
    assert restored(best.apply(recipe), scripted(make, slips, size=50, seed=2)) == 50
    assert all(fix.because and fix.fixes and fix.samples for fix in fixes)


def test_a_rule_reaches_places_that_the_log_never_used():
    recipe = bare_trading()
    (fix,) = suggest(texts(scripted(strategy, [rename("node_type", "type")], size=20)), recipe=recipe)
    value = strategy(Random(1))
    value["rules"]["short_exit"] = {"type": "block", "block_id": "b1"}
    trace = fix.apply(recipe).pipeline().repair(json.dumps(value))
    assert trace.value["rules"]["short_exit"] == {"node_type": "block", "block_id": "b1"}


@pytest.mark.parametrize("task", TASKS)
def test_healthy_replies_get_no_suggestion(task):
    load, make, _ = TASKS[task]
    assert suggest(texts(scripted(make, [], size=30)), recipe=load()) == []


def test_one_off_failures_get_no_rule():
    random = Random(3)
    values = [manifest(random) for _ in range(40)]
    for value, slip in zip(values, MANIFEST_SLIPS, strict=False):
        slip(value, random)
    for number, value in enumerate(values[10:20]):
        value[f"extra_{number}"] = number
    values[20]["service"], values[21]["service"] = "expess", "teleport"
    fixes = suggest([*map(json.dumps, values), "Sorry.", '{"carrier": "A'], recipe=MANIFEST)
    assert fixes.rejected >= 20
    assert rules_of(fixes) == []


def test_replies_that_need_two_rules_count_for_both_and_for_neither_alone():
    first, second = MANIFEST_SLIPS[1:3], MANIFEST_SLIPS[3:5]
    pairs = scripted(manifest, first, size=12, counts=[2]) + scripted(manifest, second, size=5, counts=[2])
    fixes = suggest(texts(pairs), recipe=MANIFEST)
    assert (len(fixes[0].rules), fixes[0].fixes, restored(fixes[0].apply(MANIFEST), pairs)) == (4, 17, 17)
    assert [(fix.fixes, fix.fixes_alone) for fix in fixes[1:]] == [(12, 0), (12, 0), (5, 0), (5, 0)]


def test_rules_may_be_accepted_in_any_order_and_twice():
    slips = [MANIFEST_SLIPS[0], MANIFEST_SLIPS[2], rename("scales", "scale_list")]
    whole, *singles = suggest(texts(scripted(manifest, slips, size=10, counts=[3])), recipe=MANIFEST)
    for order in permutations(singles):
        recipe = MANIFEST
        for fix in (*order, whole):
            recipe = fix.apply(recipe)
        assert recipe == whole.apply(MANIFEST)


def conditional_steps():
    def when(kind, config):
        return {"if": {"properties": {"kind": {"const": kind}}}, "then": {"properties": {"config": config}}}

    def make(random):
        mail = {"kind": "mail", "config": {"provider": "smtp", "to": f"{random.random()}@example.org"}}
        return [mail, {"kind": "sms", "config": {"provider": random.choice("ab"), "number": "010"}}]

    cases = [
        when("mail", closed(provider={"const": "smtp"}, to=TEXT)),
        when("sms", closed(provider={"enum": ["a", "b"]}, number=TEXT)),
    ]
    schema = listed(closed(kind={"enum": ["mail", "sms"]}, config={"type": "object"}) | {"allOf": cases})
    return schema, make, [lambda value, _: value[0]["config"].update(provider="a"), rename("number", "phone")]


def recursive_root():
    def make(random, depth=2):
        below = [make(random, depth - 1) for _ in range(random.randint(0, depth))]
        return {"title": f"task {random.random()}", "state": "in_progress", "v": 2, "subtasks": below}

    def spaced(value, _):
        for node in having(value, "state"):
            node["state"] = "in progress"

    state = {"enum": ["todo", "in_progress"]}
    schema = closed(title=TEXT, state=state, v={"const": 2}, subtasks=listed({"$ref": "#"}))
    return schema, make, [rename("title", "name"), spaced, omit("v")]


def union_whose_other_branch_owns_the_key():
    def make(random):
        card = {"method": "card", "last4": str(random.randint(1000, 9999))}
        return {"payments": [card, {"method": "bank", "type": "sepa"}], "tags": ["fragile", "oversized"]}

    def mislabel(value, _):
        value["payments"][0]["type"] = value["payments"][0].pop("method")

    kinds = [closed(method={"const": "card"}, last4=TEXT), closed(method={"const": "bank"}, type=TEXT)]
    schema = closed(payments=listed({"oneOf": kinds}), tags=listed({"enum": ["fragile", "oversized"]}))
    return schema, make, [mislabel, lambda value, _: value.update(tags=["fragile", "oversize"])]


def open_map_with_odd_keys():
    def make(random):
        return {"by 'city'": {f"c{random.randrange(99)}": {"단가 $": random.randint(5, 9), "api": "v1"}}}

    entry = {"type": "object", "properties": {"단가 $": NUMBER, "api": TEXT}, "required": ["단가 $", "api"]}
    schema = closed(**{"by 'city'": {"type": "object", "additionalProperties": entry}})
    return schema, make, [rename("단가 $", 'pri"ce\\'), omit("api")]


@pytest.mark.parametrize(
    "task", [conditional_steps, recursive_root, union_whose_other_branch_owns_the_key, open_map_with_odd_keys]
)
def test_other_kinds_of_schema(task):
    schema, make, slips = task()
    fixes = suggest(texts(scripted(make, slips, size=40)), schema=schema)
    assert restored(fixes[0].apply(recipe_for(schema)), scripted(make, slips, size=40, seed=2)) == 40


@pytest.mark.parametrize(
    ("schema", "usual", "instead"),
    [
        pytest.param({"type": "integer", "maximum": 25}, 0, {}, id="score-that-all-others-agree-on"),
        pytest.param({"type": "boolean"}, False, {}, id="yes-or-no"),
        pytest.param({"enum": ["low", "high"]}, "low", {}, id="choice"),
        pytest.param({"type": ["string", "null"]}, None, {}, id="null"),
        pytest.param(TEXT, "No mistakes found.", {}, id="sentence"),
        pytest.param({"type": "integer"}, 20, {"confidence": 0.9}, id="other-key-of-another-type"),
        pytest.param(NUMBER, 20, {"views": 90000}, id="other-key-of-another-size"),
        pytest.param(NUMBER, 20, {"max_score": 25}, id="opposite-key"),
        pytest.param(NUMBER, 20, {"x": 20, "y": 21}, id="two-keys-that-fit"),
        pytest.param({"const": True}, True, {"min_score": False}, id="refusal-of-a-constant"),
        pytest.param({"enum": ["safe", "risky"]}, "safe", {"min_score": "unsafe"}, id="opposite-member"),
        pytest.param({"type": "integer", "maximum": 25}, 20, {"min_score": 40}, id="out-of-range"),
    ],
)
def test_no_rule_makes_up_an_answer(schema, usual, instead):
    values = [{"id": n, "min_score": usual} for n in range(30)] + [{"id": n, **instead} for n in range(10)]
    fixes = suggested(values, recipe_for(closed(id={"type": "integer"}, min_score=schema)))
    assert rules_of(fixes) == []
    assert any(fix.kind == "prompt" and "min_score" in fix.title and fix.affects == 10 for fix in fixes)


def test_a_key_that_also_arrives_beside_the_other_is_not_renamed():
    values = [{"unit_price": 2, "price": 6}] * 10 + [{"price": 6}] * 10
    schema = closed(unit_price=NUMBER) | {"additionalProperties": True}
    assert rules_of(suggested(values, recipe_for(schema))) == []


def test_an_answer_under_an_unclear_name_is_not_replaced_by_the_default():
    schema = closed(id=NUMBER, size=NUMBER | {"default": 1})
    assert rules_of(suggested([{"id": n, "a": 5, "b": 7} for n in range(10)], recipe_for(schema))) == []


@pytest.mark.parametrize(
    ("value", "members", "meant"),
    [
        pytest.param("med", ["low", "medium"], "medium", id="abbreviation"),
        pytest.param("shiping", ["shipping", "billing"], "shipping", id="typo"),
        pytest.param("canceled", ["cancelled", "done"], "cancelled", id="spelling"),
        pytest.param("cross_above", ["crosses_above", "crosses_below"], "crosses_above", id="inflection"),
        pytest.param("In Progress", ["in_progress"], "in_progress", id="separator"),
        pytest.param("high priority", ["low", "high"], "high", id="with-the-field's-name"),
        pytest.param("reverted_payment", ["reverted_payment?", "refund"], "reverted_payment?", id="question"),
        pytest.param("'Refund.'", ["refund", "other"], "refund", id="quoted-sentence"),
        pytest.param("card fee", ["card_fee", "card_fees"], "card_fee", id="exact-beside-a-near-one"),
        pytest.param("Why", ["why?", "why!"], None, id="only-punctuation-tells-them-apart"),
        pytest.param("C", ["C#", "C++"], None, id="a-symbol-that-names"),
        pytest.param("inactive", ["active", "banned"], None, id="negated"),
        pytest.param("valid", ["invalid", "unknown"], None, id="negation-removed"),
        pytest.param("not_urgent", ["urgent"], None, id="not"),
        pytest.param("harmless", ["harm"], None, id="less"),
        pytest.param("decrease", ["increase", "flat"], None, id="opposite"),
        pytest.param("hypotension", ["hypertension"], None, id="near-opposite"),
        pytest.param("crosses_below", ["crosses_above"], None, id="opposite-word"),
        pytest.param("comp", ["complete", "complaint"], None, id="two-as-near"),
        pytest.param("15m", ["5m", "1h"], None, id="another-number"),
        pytest.param(">=", [">", "<"], None, id="another-operator"),
        pytest.param("A-", ["A", "B"], None, id="another-grade"),
        pytest.param("DEMA", ["EMA", "SMA"], None, id="another-acronym"),
        pytest.param("very high", ["high", "low"], None, id="another-degree"),
        pytest.param("critical", ["urgent", "low"], None, id="synonym"),
        pytest.param("javascript", ["java", "python"], None, id="longer-word"),
        pytest.param("Friday", ["thu", "fri"], "fri", id="day-spelled-out"),
        pytest.param("negative", ["POS", "NEG", "NEU"], "NEG", id="label-spelled-out"),
        pytest.param("Austria", ["AUS", "AUT"], None, id="code-that-only-looks-clipped"),
    ],
)
def test_near_misses(value, members, meant):
    assert nearest_member(value, members, "priority") == meant


@pytest.mark.parametrize(
    ("left", "right", "clash"),
    [
        ("start_date", "end_date", True),
        ("is_invalid", "isValid", True),
        ("timeout_ms", "timeout_seconds", True),
        ("amount_cents", "amount", True),
        ("timeout_secs", "timeout_seconds", False),
        ("type", "node_type", False),
    ],
)
def test_keys_that_cannot_stand_for_each_other(left, right, clash):
    assert keys_clash(left, right) == keys_clash(right, left) == clash


CURRENCIES = ["USD", "EUR", "KRW", "JPY"]
INVOICE = closed(currency=TEXT, lines=listed(closed(currency=TEXT)))
AGREE = {"expression": "lines.all(line, line.currency == currency)", "message": "They differ."}


def invoice(random):
    currency = random.choice(CURRENCIES)
    return {"currency": currency, "lines": [{"currency": currency} for _ in range(3)]}


def other(than, random):
    return random.choice([each for each in CURRENCIES if each != than])


@pytest.mark.parametrize(
    ("hint", "copies"),
    [
        pytest.param({}, 0, id="outvoted"),
        pytest.param(
            {"fix": "Give every line the currency {{ currency }}."}, 1, id="the-check-names-the-source"
        ),
    ],
)
def test_an_outer_field_that_stands_alone_is_not_copied_over_the_others(hint, copies):
    pairs = scripted(invoice, [lambda value, random: value.update(currency=other(value["currency"], random))])
    assert len(rules_of(suggest(texts(pairs), recipe=recipe_for(INVOICE, checks=[AGREE | hint])))) == copies


@pytest.mark.parametrize("slipping", ["billed", "paid"])
def test_between_siblings_a_copy_needs_the_check_to_name_the_wrong_side(slipping):
    def slip(value, random):
        value[slipping] = other(value[slipping], random)

    def copies(check):
        recipe = recipe_for(closed(billed=TEXT, paid=TEXT), checks=[AGREE | check])
        fixes = [fix for fix in suggest(texts(pairs), recipe=recipe) if fix.rule]
        return [restored(fix.apply(recipe), pairs) for fix in fixes]

    pairs = scripted(
        lambda random: dict.fromkeys(["billed", "paid"], random.choice(CURRENCIES)), [slip], counts=[0, 1]
    )
    right = "paid" if slipping == "billed" else "billed"
    assert copies({"expression": "billed == paid"}) == []
    assert copies({"expression": "billed == paid", "fix": f"Use {{{{ {right} }}}}."}) == [len(pairs)]


@pytest.mark.parametrize("expression", ["part.total == net + tax", "part.total >= net"])
def test_a_sum_or_an_order_is_never_met_by_a_copy(expression):
    schema = closed(net=NUMBER, tax=NUMBER, part=closed(total=NUMBER))
    values = [{"net": n, "tax": 0, "part": {"total": n - n % 2}} for n in range(40)]
    assert rules_of(suggested(values, recipe_for(schema, checks=[AGREE | {"expression": expression}]))) == []


def test_an_opt_in_is_backtested_alone_and_with_the_rules():
    recipe = recipe_for(closed(name=TEXT, urgent={"type": "boolean"}))
    values = [{"name": "a", "urgent": "yes"}] * 4 + [
        {"full_name": "b", "urgent": word} for word in (True, "no")
    ] * 3
    opt_in, rule = suggested(values, recipe)
    assert (opt_in.opt_in, opt_in.fixes, opt_in.fixes_alone, opt_in.rule) == ("boolean_words", 7, 4, None)
    assert opt_in.apply(rule.apply(recipe)).pipeline().repair(json.dumps(values[-1])).ok


def test_cut_offs_get_a_higher_limit_unless_they_loop():
    recipe = recipe_for(closed(text=TEXT), model={"max_tokens": 300})
    prose = '{"text": "' + " ".join(str(Random(n).random()) for n in range(60))
    (fix,) = suggest([SavedReply(prose, "length")] * 3, recipe=recipe)
    assert (fix.kind, fix.backtested, fix.apply(recipe).model.max_tokens) == ("token_limit", False, 768)
    (fix,) = suggest([SavedReply('{"text": "' + "again and " * 200, "length")] * 3, recipe=recipe)
    assert (fix.kind, "repeat" in fix.title) == ("prompt", True)


@pytest.mark.parametrize(
    ("facts", "limit"),
    [
        pytest.param({"completion_tokens": 2000}, 4096, id="usage"),
        pytest.param({"request": {"max_completion_tokens": 8000}}, 16_128, id="request"),
        pytest.param({"request": {"max_output_tokens": 3000}, "completion_tokens": 4}, 6144, id="both"),
        pytest.param({}, 4096, id="unknown"),
    ],
)
def test_the_token_limit_is_doubled_however_little_text_was_seen_and_only_once(facts, limit):
    recipe, cut = recipe_for(closed(text=TEXT)), [SavedReply('{"text": "a', "length", **facts)] * 3
    (fix,) = suggest(cut, recipe=recipe)
    assert fix.max_tokens == limit
    if facts:
        assert suggest(cut, recipe=fix.apply(recipe)) == []


def test_the_token_limit_of_stored_runs_comes_from_their_usage(server, tmp_path):
    history, recipe = History(tmp_path / "h.sqlite"), recipe_for(closed(text=TEXT), retry={"attempts": 1})
    server.default = '{"text": "a'
    sent = run(recipe, "x", model="m", base_url=server.url)
    [attempt] = sent.attempts
    reply = replace(attempt.reply, finish_reason="length", completion_tokens=3000)
    cut = replace(
        attempt,
        exchanges=(replace(attempt.exchanges[0], reply=reply),),
        trace=recipe.pipeline().repair(reply.text, "length"),
    )
    history.add(*(replace(sent, id=str(number), attempts=(cut,)) for number in range(3)))
    assert [fix.max_tokens for fix in suggest(history)] == [6144]


@pytest.mark.parametrize(
    ("wrong", "kinds"),
    [
        pytest.param("reverted_payment", ["rule"], id="a-rule-fixes-it"),
        pytest.param("chargeback", ["prompt"], id="another-label"),
    ],
)
def test_a_row_with_another_label_is_no_example_for_a_wrong_label(wrong, kinds):
    recipe = recipe_for(closed(label={"enum": ["reverted_payment?", "lost_card"]}))
    good = SavedReply('{"label": "lost_card"}', input={"input": "I lost it."})
    assert [fix.kind for fix in suggest([good, *[json.dumps({"label": wrong})] * 19], recipe=recipe)] == kinds


def test_an_example_affects_only_the_replies_whose_mistake_it_shows():
    recipe = recipe_for(closed(total=NUMBER, label={"enum": ["a", "b"]}))
    good = SavedReply('{"total": 1, "label": "a"}', input={"input": "One."})
    fixes = suggest([good, *['{"label": "a"}'] * 4, *['{"total": 1, "label": "zzz"}'] * 9], recipe=recipe)
    assert [fix.affects for fix in fixes if fix.kind == "example"] == [4]


def test_a_document_that_the_log_only_names_is_no_example():
    file = Attachment.from_bytes(b"One.", "a.txt")

    def examples(given):
        replies = [SavedReply('{"total": 1, "id": 2}', input={"input": given}), *['{"id": 1}'] * 4]
        fixes = suggest(replies, recipe=recipe_for(closed(total=NUMBER, id=NUMBER)))
        return [(fix.example.input, "sha256" in fix.because) for fix in fixes if fix.kind == "example"]

    assert (examples(file), examples(json.loads(json.dumps(file)))) == ([("One.", False)], [])


def test_advice_and_examples_reach_the_prompt_as_plain_text():
    key = "{{ 7 * 7 }}"
    route = {"name": "r", "keywords": ["hello"], "prohibitions": ["Never shout."]}
    recipe = recipe_for(closed(id=NUMBER, **{key: NUMBER}), prompt={"user": "Q: {{ input }}"}, routes=[route])
    good = SavedReply(json.dumps({"id": 1, key: 5}), input={"input": "first"})
    advice, example = suggest([good, *['{"id": 2}'] * 3], recipe=recipe)
    system, *turns = build_prompt(example.apply(advice.apply(recipe)), {"input": "hello"}).messages
    assert f'- Never shout.\n- Never leave out $["{key}"].' in system["content"]
    assert [turn["content"] for turn in turns] == ["Q: first", good.text, "Q: hello"]


def test_fields_that_go_missing_together_get_one_piece_of_advice():
    recipe = recipe_for(closed(id=NUMBER, width=NUMBER, depth=NUMBER, load=NUMBER))
    fixes = suggested([{"id": 1, "load": 2}] * 4 + [{"id": 1, "width": 2, "depth": 3}] * 3, recipe)
    assert [(fix.prohibition, fix.affects) for fix in fixes] == [
        ("Never leave out width or depth.", 4),
        ("Never leave out load.", 3),
    ]


def test_savings_are_the_logs_own_tokens_or_unknown():
    schema, text = closed(name=TEXT), '{"full_name": "a"}'
    counted = [SavedReply(text, tokens=110)] * 3
    (known,), (unknown,) = suggest(counted, schema=schema), suggest([text] * 3, schema=schema)
    assert (known.calls_saved, known.tokens_saved, unknown.calls_saved, unknown.tokens_saved) == (
        3,
        330,
        3,
        None,
    )
    assert [json.loads(side) for side in known.samples[0].diff] == [{"full_name": "a"}, {"name": "a"}]


def test_a_history_saves_the_retries_that_it_really_paid_for(server):
    recipe, history = recipe_for(closed(name=TEXT), name="people", retry={"attempts": 3}), History()
    for replies in [['{"full_name": "a"}'] * 3, ['{"full_name": "b"}', '{"name": "b"}']]:
        server.say(*replies)
        run(recipe, "Who?", model="m", base_url=server.url, history=history)
    run(Recipe.load("grading"), "Another task.", history=history)
    for fixes in suggest(history, recipe=recipe), suggest(history):
        rule, example = fixes
        assert (rule.fixes, rule.calls_saved, rule.tokens_saved) == (4, 3, 45)
        assert (example.example.input, example.example.output) == ("Who?", {"name": "b"})
    server.say('{"full_name": "c"}')
    run(rule.apply(recipe), "Who?", model="m", base_url=server.url, history=history)
    assert suggest(history) == []


def test_rows_with_their_own_schemas_are_mined_apart(tmp_path):
    people, shops = closed(name=TEXT) | {"title": "People"}, closed(title=TEXT) | {"title": "Shops"}
    rows = [{"text": '{"title": "a"}', "schema": schema} for schema in [people, shops, {"type": "nope"}] * 4]
    log = tmp_path / "log.jsonl"
    log.write_text("".join(json.dumps(row) + "\n" for row in rows) + "{broken\n")
    fixes = suggest(log)
    assert [(fix.task, fix.rule.label, fix.fixes) for fix in fixes] == [
        ("People", "rename $.title to name", 4)
    ]
    assert (fixes.total, fixes.unreadable) == (8, 5)


def test_a_large_log_is_sampled_from_end_to_end_and_says_so(monkeypatch):
    monkeypatch.setattr(evidence, "MAX_REPLIES", 100)
    fixes = suggest(iter(['{"name": "a"}'] * 2500 + ['{"full_name": "a"}'] * 2500), schema=closed(name=TEXT))
    assert (fixes.total, fixes.judged) == (5000, 100)
    assert 35 < fixes[0].fixes < 65
    assert "sample of 5,000" in fixes.summary


@pytest.mark.parametrize("key", ["\ud800", "\x00", "k" * 5000, "", "$..*"], ids=lambda key: ascii(key[:5]))
def test_no_key_in_a_reply_raises(key):
    fixes = suggested([{"name": "a", key: [10**400, key]}] * 3, recipe_for(closed(name=TEXT)))
    assert fixes
    for fix in fixes:
        assert Recipe.from_yaml(fix.apply(Recipe()).to_yaml()) != Recipe()


def test_a_mistake_that_comes_in_a_regular_cycle_gets_its_rule():
    schema = {
        "type": "object",
        "properties": {
            "order_id": {"type": "string"},
            "total": {"type": "number"},
            "version": {"const": "v3"},
        },
        "required": ["order_id", "total", "version"],
        "additionalProperties": False,
    }
    good = {"order_id": "A1", "total": 5, "version": "v3"}
    cycle = [
        {"reference": "A1", "total": 5, "version": "v3"},
        good | {"version": "3"},
        good | {"debug": 1},
        {"order_id": "A1", "version": "v3"},
        good,
    ]
    fixes = suggest([json.dumps(value) for value in cycle * 100], schema=schema)
    assert {fix.rule.action for fix in fixes if fix.rule} == {"rename", "set", "drop"}


def test_advice_on_the_prompt_quotes_what_the_model_wrote():
    schema = {"properties": {"score": {"type": "integer", "maximum": 25}}}
    (fix,) = suggest(['{"score": 99}'] * 7 + ['{"score": 80}'] * 3, schema=schema)
    assert fix.prohibition == "Never give 99 or 80 for score, as earlier replies did. Give at most 25."


@pytest.mark.parametrize(
    ("written", "wanted", "value", "kind", "is_renamed"),
    [
        ("rejected", "approved", True, "boolean", False),
        ("spam", "legitimate", "yes", "string", False),
        ("subtotal", "total", 4.5, "number", False),
        ("is_approved", "approved", True, "boolean", True),
        ("sum", "total", 4.5, "number", True),
    ],
)
def test_a_key_is_not_renamed_to_one_that_asks_something_else(written, wanted, value, kind, is_renamed):
    recipe = recipe_for({"type": "object", "properties": {wanted: {"type": kind}}, "required": [wanted]})
    rules = rules_of(suggested([{written: value}] * 6, recipe))
    assert [rule["action"] for rule in rules] == (["rename"] if is_renamed else [])
