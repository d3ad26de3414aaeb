"""Close calls in reading: where a tolerant parser is tempted to accept something that was not said."""

import json

import pytest

from tests.support.traces import assert_sound
from workbench import Pipeline

NOTE = {
    "type": "object",
    "properties": {"a": {"type": "string"}, "b": {"type": "integer"}},
    "required": ["a"],
}
NOTES = {"type": "array", "items": NOTE}
NUMBERS = {"type": "array", "items": {"type": "integer"}}
OPTIONAL = {"type": "object", "properties": {"a": {"type": "string"}}}

RECOVERED = {
    "the-input-corrected": (NOTE, '{"a": "x"}\nCorrection: I went to school.', {"a": "x"}),
    "checked-and-kept": (NOTE, '{"a": "x"}\nWait, let me check b. Yes, it is absent.', {"a": "x"}),
    "a-part-explained": (NOTE, '{"a": "x", "b": 2}\nActually, {"b": 2} is a guess.', {"a": "x", "b": 2}),
    "early-closer": (NOTE, '{"a": "x"}, "b": 2}', {"a": "x", "b": 2}),
    "closing-quote-missing": (NOTE, '{"a": "x, "b": 2}', {"a": "x", "b": 2}),
    "closing-quote-missing-after-apostrophe": (NOTE, """{"a": "it's x,\n"b": 2}""", {"a": "it's x", "b": 2}),
    "closed-by-a-curly-quote": (NOTE, '{"a": "x”, "b": 2}', {"a": "x", "b": 2}),
    "unescaped-json-inside": (NOTE, '{"a": "use {"x": "y"} here"}', {"a": 'use {"x": "y"} here'}),
    "quoted-words-with-commas": (None, '["He said "yes", "no" and left"]', ['He said "yes", "no" and left']),
    "hash-inside-quotes": (NOTE, '{"a": "see "#general" now",\n"b": 1}', {"a": 'see "#general" now', "b": 1}),
    "html-attributes": (NOTE, '{"a": "<a href="/x" class="y">z</a>"}', {"a": '<a href="/x" class="y">z</a>'}),
    "apostrophes": (NOTE, "{'a': 'it's the kids' rock 'n' roll'}", {"a": "it's the kids' rock 'n' roll"}),
    "elision": (NOTE, "{'a': 'back in the '90s', 'b': 2}", {"a": "back in the '90s", "b": 2}),
    "elisions-in-items": (None, "['get 'em now', 'the kids' room']", ["get 'em now", "the kids' room"]),
    "quoted-number": (None, "['type '42' here', 'x']", ["type '42' here", "x"]),
    "curly-then-straight": (
        NOTE,
        '{"a": "He said “no", then left", "b": 1}',
        {"a": 'He said “no", then left', "b": 1},
    ),
    "triple-quotes": (NOTE, '{"a": """two\n"lines" """}', {"a": 'two\n"lines" '}),
    "python-escape": (NOTE, "{'a': 'no\\xa0break'}", {"a": "no\xa0break"}),
    "colour": (NOTE, '{"a": #fff, "b": 2}', {"a": "#fff", "b": 2}),
    "time": (NOTE, '{"a": 12:30}', {"a": "12:30"}),
    "leading-zeros": (NOTE, '{"a": 00501}', {"a": "00501"}),
    "unicode-minus": (NOTE, '{"a": "x", "b": −5}', {"a": "x", "b": -5}),
    "script-numbers": (None, "[+1, .5, 5., 0x1F, 1_000]", [1, 0.5, 5, 31, 1000]),
    "template-then-answer": (NOTE, 'Format: {"a": "<text>"}\nAnswer: {"a": "hi"}', {"a": "hi"}),
    "lone-brace-in-prose": (NOTE, 'Use { to open, as in [0, 1). {"a": "hi"}', {"a": "hi"}),
    "sign-off-after-missing-closer": (NOTE, '{"a": "x"\n\nHope this helps.', {"a": "x"}),
    "broken-draft-in-reasoning": (NOTE, 'Try {"a": "d", \n</think>{"a": "f"}', {"a": "f"}),
    "citation-before-numbers": (NUMBERS, "See [1]: [3, 4]", [3, 4]),
    "lines-of-numbers": (NUMBERS, "1\n2\n3", [1, 2, 3]),
    "surplus-closer-in-a-list": (NOTES, '[{"a": "x"}}, {"a": "y"}]', [{"a": "x"}, {"a": "y"}]),
    "root-tuple": (None, "(true, ('x', 1))", [True, ["x", 1]]),
    "scalar-in-tags": ({"type": "integer"}, "<answer>42</answer>", 42),
    "scalar-in-a-fence": (None, "```json\n42\n```", 42),
}

REJECTED = {
    "corrected-in-words": (NOTE, '{"a": "x", "b": 2}\nWait, b should be 3.', "ambiguous"),
    "corrected-in-markdown": (NOTE, '```json\n{"a": "x"}\n```\n**Correction:** `a` is "y".', "ambiguous"),
    "misread": (NOTE, '{"a": "x"}\nHmm, I misread it. It is y.', "ambiguous"),
    "withdrawn": (NOTE, '{"a": "x"} Please disregard the above.', "ambiguous"),
    "corrected-in-part": (NOTE, '{"a": "x", "b": 2}\nCorrection: {"b": 3}', "ambiguous"),
    "corrected-to-a-misfit": (NOTE, '{"a": "x", "b": 2} Wait, no: {"a": "x", "b": "three"}', "ambiguous"),
    "rest-in-another-object": (NOTE, '{"a": "x"}, {"b": 3}', "ambiguous"),
    "several-numbers": (None, '{"a": 1 2 3}', "syntax"),
    "half-of-doubled-braces": (NOTE, '{{"a": "x"} "y"', "syntax"),
    "members-after-the-end": (NOTE, '{"a": "x"}\n"b": 2}', "syntax"),
    "start-of-the-object-lost": (NOTE, 'x"}, "c": {"a": "x"}, "b": 2}', "syntax"),
    "closed-inside-a-string": (NOTE, '{"a": "5"} wide", "b": 1}', "syntax"),
    "second-string": (NOTE, '{"a": "x" "y"}', "syntax"),
    "elision-or-quotation": (None, "['the '90s', 'singin' the blues']", "syntax"),
    "inches-or-items": (None, '["Owns monitors of 24", 27" and 32" at home"]', "syntax"),
    "comment-or-item": (None, '["tea", #from turn one\n"a dog"]', "syntax"),
    "comment-or-bare-words": (NOTE, "{a: Fix bug # 42 in login}", "syntax"),
    "paragraph-or-member": (NOTE, '{"a": "x"\n\nConfidence: 90', "syntax"),
    "null-or-word": (NOTE, '{"a": none}', "syntax"),
    "concatenation": (NOTE, '{"a": "x " + y + " z"}', "syntax"),
    "grouped-number": (NOTE, '{"a": "x", "b": 1,234}', "syntax"),
    "comma-in-bare-words": (NOTE, "{a: hello, world, b: 2}", "syntax"),
    "either-closer-is-surplus": (None, '{"a": {"b": {"x": 1}}, "y": 2}, "z": 3}', "syntax"),
    "child-of-a-broken-list": (NOTE, '[{"a": "x"}, oops "]', "syntax"),
    "items-after-the-end": (NUMBERS, "[1, 2], 3]", "syntax"),
    "comment-for-content": (NUMBERS, "[1, 2 // ... more\n]", "no_answer"),
    "only-ellipses": (None, '{"subject": "...", "body": "..."}', "no_answer"),
    "citation": (NUMBERS, "See [1]. I cannot say.", "no_answer"),
    "braces-mentioned": (OPTIONAL, "I cannot give {} here.", "no_answer"),
    "words-in-braces": (OPTIONAL, "Sorry {reason: policy}, no.", "no_answer"),
    "words-in-brackets": (None, "Sorry [policy] no", "no_answer"),
    "short-rival": (NUMBERS, "[1, 2] or [3]", "ambiguous"),
    "draft-in-a-bare-channel": (NOTE, 'analysisWe could say {"a": "x"}. But', "no_answer"),
    "cut-off-rival": (NOTE, '{"a": "hi"} {"a": "ho', "ambiguous"),
    "item-that-does-not-fit": (NOTES, '1. {"a": "x"}\n2. {"b": 1}', "ambiguous"),
    "bare-member-at-the-cut": (NOTE, '{"a": "x"\nnote: this went on', "cut_off"),
    "after-an-opener": (None, '{"a": [', "cut_off"),
}


@pytest.mark.parametrize(("schema", "text", "value"), RECOVERED.values(), ids=RECOVERED)
def test_a_reply_with_one_reading_is_recovered(schema, text, value):
    trace = Pipeline(schema).repair(text, "stop")
    assert_sound(trace)
    assert trace.value == value, trace.summary


@pytest.mark.parametrize(("schema", "text", "cause"), REJECTED.values(), ids=REJECTED)
def test_a_reply_that_needs_a_guess_is_rejected(schema, text, cause):
    trace = Pipeline(schema).repair(text, "stop")
    assert_sound(trace)
    assert [problem.cause for problem in trace.problems] == [cause], trace.value


@pytest.mark.parametrize(
    ("text", "accepted"),
    [
        pytest.param('{"b": 1, "a": "x"', True, id="all-properties"),
        pytest.param('{"a": "x"', False, id="one-more-may-follow"),
        pytest.param('{"a": "x", "b": 1', False, id="ends-in-a-number"),
    ],
)
def test_a_missing_brace_with_no_finish_reason(text, accepted):
    trace = Pipeline(NOTE).repair(text)
    assert trace.ok == accepted
    assert accepted or "stopped by itself" in trace.problems[0].remedy
    assert Pipeline(NOTE).repair(text, "stop").ok


@pytest.mark.parametrize(
    ("schema", "text"),
    [
        pytest.param({"type": "integer"}, "42", id="bare-number"),
        pytest.param(NOTES, '{"a": "x"}\n{"a": "y"}\n', id="json-lines"),
        pytest.param(NOTES, '{"a": "x"}', id="first-of-json-lines"),
        pytest.param(NOTE, '{"a": "x”}', id="curly-quote-in-an-open-string"),
    ],
)
def test_what_may_have_gone_on_is_cut_off_at_the_token_limit(schema, text):
    assert Pipeline(schema).repair(text, "length").problems[0].cause == "cut_off"
    assert Pipeline(schema).repair(text, "stop").ok


def test_a_broken_reply_that_ran_into_the_token_limit_is_cut_off():
    assert Pipeline().repair('{"a": "x" + f({"a": "x" + f({"a": 0', "length").problems[0].cause == "cut_off"


@pytest.mark.parametrize("indent", [None, 2, "\t"])
@pytest.mark.parametrize(
    "escaped",
    [
        pytest.param(lambda text: json.dumps(text)[1:-1], id="everything"),
        pytest.param(lambda text: text.replace("\n", "\\n").replace("\t", "\\t"), id="only-the-line-breaks"),
    ],
)
def test_escaped_json_with_no_quotes_around_it_is_read_whole_or_not_at_all(escaped, indent):
    value = [{"a": 'x\n"y" \\ é `c` }', "b": 1}, {"a": "z", "c": [{"a": "inner"}, True]}]
    text = "Here:\n```json\n" + escaped(json.dumps(value, indent=indent))
    trace = Pipeline(NOTES).repair(text, "stop")
    assert_sound(trace)
    assert trace.value == value, trace.summary
    for schema in (None, NOTE, NOTES):
        assert not [end for end in range(len(text)) if Pipeline(schema).repair(text[:end]).ok]


@pytest.mark.parametrize("blank", ["<your answer>", "<blank>", "<a>", "<name goes here>"])
def test_a_placeholder_in_valid_json_is_no_answer(blank):
    (problem,) = Pipeline(NOTE).repair(f'{{"a": "{blank}"}}').problems
    assert (problem.cause, problem.path) == ("no_answer", "$.a")


def test_other_text_in_angle_brackets_stays_with_a_warning():
    trace = Pipeline(NOTE).repair('{"a": "<unknown>"}')
    assert trace.outcome == "valid"
    assert trace.warnings == ("$.a is <unknown>, which may be a placeholder from a template.",)


@pytest.mark.parametrize(
    ("schema", "text", "value"),
    [
        ({"type": "array"}, "[1,234, 2,500]", None),
        ({"type": "array"}, "[1,234,2,500]", [1, 234, 2, 500]),
        (NOTE, '{"error": "No note was found."}', None),
        ({"type": "array", "items": {"type": "string"}}, "[Sorry, I cannot list those]", None),
        ({"type": "array", "items": {"type": "string"}}, "[red, dark green]", ["red", "dark green"]),
        ({"type": "integer"}, "Subtotal: 40", None),
        ({"type": "integer", "title": "Subtotal"}, "Subtotal: 40", 40),
        ({"type": "integer"}, "Final answer: 40", 40),
        (NOTE, '{"a": 0x1F}', None),
        (NOTE, '{"a": "x", "b": 0x1F}', {"a": "x", "b": 31}),
    ],
)
def test_a_value_that_the_model_did_not_mean_is_rejected(schema, text, value):
    trace = Pipeline(schema).repair(text, "stop")
    assert_sound(trace)
    assert trace.value == value


@pytest.mark.parametrize(
    ("text", "finish_reason"),
    [
        pytest.param('I would use {"n": 1} here.\n\n{"n": 1}', "stop", id="mentioned-then-given"),
        pytest.param('{"n": 1}\nSo I gave {"n": 1} since', "length", id="given-then-mentioned"),
    ],
)
def test_a_mention_of_the_answer_does_not_hide_it(text, finish_reason):
    trace = Pipeline({"properties": {"score": {}}, "additionalProperties": True}).repair(text, finish_reason)
    assert_sound(trace)
    assert trace.value == {"n": 1}


@pytest.mark.parametrize(
    ("key", "field", "first"),
    [
        ("kind", {"enum": ["text", "image"]}, "text"),
        ("holds", {"enum": ["string", "image"]}, "string"),
        ("holds", {"enum": ["<none>", "image"]}, "<none>"),
        ("holds", {"type": "string"}, "number"),
        ("data_type", {"type": "string"}, "string"),
    ],
)
def test_a_real_answer_is_not_taken_for_a_placeholder(key, field, first):
    text = f'{{"{key}": "{first}"}} or {{"{key}": "image"}}'
    trace = Pipeline({"properties": {key: field}}).repair(text, "stop")
    assert [problem.cause for problem in trace.problems] == ["ambiguous"]


@pytest.mark.parametrize(
    ("comment", "stands_in"),
    [
        ("/* and 40 more */", True),
        ("// etc.", True),
        ("# and so on", True),
        ("// (truncated)", True),
        ("// 38 more", True),
        ("/* more items */", True),
        ("// rest of the line items", True),
        ("// add the other 38 rows here", True),
        ("// continue for all rows", True),
        ("// same for the other rows", True),
        ("// 2 more than last week", False),
        ("// other", False),
        ("// remaining balance", False),
        ("// no more items", False),
        ("// apples, pears, etc.", False),
        ("// truncated to a whole number", False),
    ],
)
def test_a_comment_in_place_of_entries_is_not_dropped(comment, stands_in):
    trace = Pipeline({"type": "array"}).repair(f"[1, 2, {comment}\n]", finish_reason="stop")
    assert trace.value == (None if stands_in else [1, 2])


@pytest.mark.parametrize(
    ("after", "is_draft"),
    [
        (". Hmm, the second line says", True),
        ("\n\nWait, the total includes", True),
        ("\nThat fits the schema. But wait, is the", True),
        ("\n\nLet me double-check the", True),
        ("\n\nLet me know if you", False),
        ("\n\nThe customer had to wait, so the", False),
    ],
)
def test_a_value_that_was_being_reconsidered_at_the_token_limit_is_a_draft(after, is_draft):
    trace = Pipeline({"type": "object"}).repair('So far:\n{"n": 1}' + after, finish_reason="length")
    assert [problem.cause for problem in trace.problems] == (["cut_off"] if is_draft else [])


@pytest.mark.parametrize(
    ("amount", "is_read"),
    [("10//2", False), ("10 // 2", False), ("10 // 2,", False), ("10, // 2", True), ("10 // 2 boxes", True)],
)
def test_a_division_is_no_comment(amount, is_read):
    trace = Pipeline().repair(f'{{"amt": {amount}\n}}', finish_reason="stop")
    assert trace.value == ({"amt": 10} if is_read else None)
