import json
import random

import pytest

from tests.support.markup import HOSTILE, Markup
from tests.support.rounds import rounds
from workbench.render.diff import align_lines, diff_html, mark_changes, readable


@pytest.mark.parametrize(
    ("before", "after", "removed", "added"),
    [
        pytest.param("{'a': 1,}", '{"a": 1}', ["'", "'", ","], ['"', '"'], id="punctuation"),
        pytest.param("totalScore", "totalscore", ["S"], ["s"], id="one-letter-of-a-word"),
        pytest.param("a None b", "a null b", ["None"], ["null"], id="unlike-words-share-no-letters"),
        pytest.param("좋아요", "좋아용", ["요"], ["용"], id="korean"),
        pytest.param(
            "\u1112\u1161\u11ab", "\u1112\u1161", ["\u1112\u1161\u11ab"], ["\u1112\u1161"], id="jamo"
        ),
        pytest.param("ok 👍🏻", "ok 👍🏿", ["👍🏻"], ["👍🏿"], id="skin-tone"),
        pytest.param("👨‍👩‍👧", "👨‍👩‍👦", ["👨‍👩‍👧"], ["👨‍👩‍👦"], id="family"),
        pytest.param("🇰🇷", "🇰🇵", ["🇰🇷"], ["🇰🇵"], id="flag"),
        pytest.param("cafe\u0301", "cafe", ["e\u0301"], ["e"], id="accent"),
        pytest.param("\ufeff{\u200b}\r", "{}", ["BOM", "ZWSP", "CR"], [], id="invisible"),
        pytest.param("a\x00\ud800", "a", ["NUL\\ud800"], [], id="nul-and-surrogate"),
        pytest.param("same", "same", [], [], id="no-change"),
    ],
)
def test_changed_characters_are_marked_whole(before, after, removed, added):
    diff = Markup(diff_html(before, after))
    assert (diff.texts("del"), diff.texts("ins")) == (removed, added)


def test_a_changed_line_faces_the_line_that_it_became():
    before = ["Here you go:", "```json", "{'name': 'Ada',", " 'age': 36}", "```"]
    after = ['{"name": "Ada",', ' "age": 36}']
    assert list(align_lines(before, after)) == [(0, None), (1, None), (2, 0), (3, 1), (4, None)]


@pytest.mark.parametrize("size", [0, 1, 30, 9000])
def test_alignment_loses_and_reorders_nothing(size):
    rng = random.Random(size)
    for _ in range(rounds(3 if size > 100 else 100)):
        old = rng.choices(["a", "bc", " ", "한", "👍🏻", '"', "e\u0301"], k=size)
        new = [rng.choice(["", "x", item * 2]) if rng.random() < 0.2 else item for item in old]
        pieces = list(mark_changes("".join(old), "".join(new)))
        assert "".join(piece[0] for piece in pieces) == "".join(old)
        assert "".join(piece[1] for piece in pieces) == "".join(new)
        assert all(left == right for left, right, changed in pieces if not changed)
        rows = list(align_lines(old, new[::2]))
        assert [row.left for row in rows if row.left is not None] == list(range(size))
        assert [row.right for row in rows if row.right is not None] == list(range(len(new[::2])))


def test_long_unchanged_runs_fold():
    lines = [f"line {n}" for n in range(1, 61)]
    diff = Markup(diff_html("\n".join(lines), "\n".join(lines).replace("line 30", "line thirty")))
    assert diff.texts("summary") == ["26 unchanged lines", "27 unchanged lines"]
    assert diff.texts("wb-old") == ["30", "line 30"]


@pytest.mark.parametrize("separator", ["\n", " "], ids=["many-lines", "one-line"])
def test_one_change_is_found_at_the_end_of_a_megabyte(separator):
    text = separator.join(f'"key {n}": {n},' for n in range(55_000))
    html = diff_html(text + " True", text + " null")
    assert len(html) < 10_000
    assert Markup(html).texts("ins") == ["null"]


def test_lines_stay_aligned_after_a_long_removal():
    kept = [f'"key {n}": {n},' for n in range(3000)]
    rows = align_lines([f"thought {n}" for n in range(5000)] + kept, kept)
    assert [row for row in rows if row.right is not None] == [(5000 + n, n) for n in range(3000)]


@pytest.mark.parametrize("separator", ["\n", " "], ids=["many-lines", "one-line"])
def test_a_megabyte_of_changes_gives_a_small_diff_that_says_so(separator):
    text = separator.join(f"'key {n}': {n}," for n in range(55_000))
    html = diff_html(text, text.replace("'", '"'))
    assert len(html) < 200_000
    assert "not shown" in html


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        pytest.param(json.dumps({"a": "좋아 👍"}), '{"a": "좋아 👍"}', id="korean-and-emoji"),
        pytest.param(r'[1.0,   "\u00e9"]', '[1.0,   "é"]', id="layout-and-numbers-stay"),
        pytest.param(r'"\\u00e9"', r'"\\u00e9"', id="escaped-backslash"),
        pytest.param(r'"\u0022\u000a"', r'"\"\n"', id="still-valid-json"),
        pytest.param(r"{'a': '\u00e9'}", r"{'a': '\u00e9'}", id="malformed-stays-as-it-came"),
    ],
)
def test_only_valid_json_has_its_escapes_spelled_out(text, shown):
    assert readable(text) == shown


def test_text_stays_text():
    diff = Markup(diff_html(HOSTILE, HOSTILE + "!", (HOSTILE, HOSTILE)))
    assert diff.is_inert()
    assert diff.text.count(HOSTILE) == 4


def test_after_many_marks_every_changed_line_is_still_shown():
    text = "\n".join(f"'key {n}': 'value {n}'," for n in range(200))
    diff = Markup(diff_html(text, text.replace("'", '"')))
    assert len(diff.texts("del")) == 200
    assert diff.texts("wb-gap") == ["From here on, the changes within a line are not marked"]
    assert diff.texts("wb-new")[-1] == '"key 199": "value 199",'
