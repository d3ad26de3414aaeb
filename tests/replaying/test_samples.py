import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from workbench import Recipe
from workbench.core.attachments import Attachment
from workbench.errors import InputError
from workbench.paths import home
from workbench.replaying.samples import gallery, pin, pinned, unpin

VERSION_1 = (Path(__file__).parent / "fixtures" / "sample-v1.json").read_bytes()
RECIPE = Recipe.from_dict({"format": 1, "schema": {"type": "object", "required": ["a"]}})


def pin_text(text, title=""):
    return pin(RECIPE.pipeline().repair(text, "stop"), RECIPE, title)


def store(content):
    (home() / "samples").mkdir(parents=True)
    (home() / "samples" / "pinned-0123456789abcdef.json").write_bytes(content)


def holds(sample):
    return sample.holds(sample.load_recipe().pipeline().repair(sample.text, sample.finish_reason))


def test_every_shipped_sample_has_its_own_id_and_its_expected_result():
    samples = gallery()
    assert len({sample.id for sample in samples}) == len(samples) >= 25
    assert [sample.id for sample in samples if not holds(sample)] == []


@pytest.mark.parametrize(
    "title",
    ["../../escape", "CON", "a/b\\c:\x00", "\ud800 안녕", "x" * 5000],
    ids=lambda title: ascii(title[:9]),
)
def test_any_title_and_text_come_back_as_they_were(title):
    sample = pin_text("{'a': 12345678901234567890123} \ud800\x00\r\n\u2028", title)
    assert pinned() == (sample,)
    assert (sample.title, sample.expect) == (title, {"value": {"a": 12345678901234567890123}})
    assert [path.name for path in home().rglob("*")] == ["samples", f"{sample.id}.json"]


def test_pinning_never_replaces_a_sample_and_unpinning_removes():
    first, again, other = pin_text("{}", "first"), pin_text("{}", "second"), pin_text("Sorry,\n no.")
    assert pin_text("{}", "second") == again
    assert sorted((sample.title, sample.expect["reject"]) for sample in pinned()) == [
        ("Sorry, no.", "no_answer"),
        ("first", "missing"),
        ("second", "missing"),
    ]
    for id in (first.id, again.id, again.id):
        unpin(id)
    assert pinned() == (other,)
    with pytest.raises(InputError, match="not the id of a saved sample"):
        unpin("../settings")


def test_a_sample_edited_by_hand_is_not_replaced():
    path = home() / "samples" / f"{pin_text('{}', 'mine').id}.json"
    path.write_text(path.read_text().replace("mine", "edited"))
    pin_text("{}", "mine")
    assert sorted(sample.title for sample in pinned()) == ["edited", "mine"]


def test_concurrent_pins_lose_nothing():
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(pin_text, [f'{{"a": {n % 20}}}' for n in range(60)]))
    assert sorted(sample.expect["value"]["a"] for sample in pinned()) == list(range(20))


@pytest.mark.parametrize(
    "content", [VERSION_1, b"\xef\xbb\xbf" + VERSION_1.replace(b"\n", b"\r\n")], ids=["plain", "bom-crlf"]
)
def test_a_version_1_sample_still_opens(content):
    store(content)
    (sample,) = pinned()
    assert sample.expect == {"value": {"name": "김하늘"}}
    assert holds(sample)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        pytest.param(b"{", "not JSON", id="broken"),
        pytest.param(b"\xff", "UTF-8", id="undecodable"),
        pytest.param(b'{"format": 3}', "Upgrade", id="newer"),
        pytest.param(
            json.dumps(json.loads(VERSION_1) | {"expect": {}}).encode(), "expect must be", id="no-result"
        ),
    ],
)
def test_a_damaged_sample_is_named(content, message):
    store(content)
    with pytest.raises(InputError, match=f"pinned-0123456789abcdef.*{message}"):
        pinned()


def test_a_sample_of_a_document_keeps_its_text():
    recipe = RECIPE.edit({"checks": [{"path": "$.a", "grounded": True}]})
    row = {"input": Attachment.from_bytes(b"Total: 7", "bill.txt")}
    pin(recipe.pipeline().with_input(row).repair('{"a": 7}'), recipe, input=row)
    (sample,) = pinned()
    assert sample.input == {"input": "Total: 7"}
    assert sample.trace(sample.load_recipe()).ok


def test_the_input_is_stored_only_where_a_check_reads_it():
    grounded, row = RECIPE.edit({"checks": [{"path": "$.a", "grounded": True}]}), {"input": "Private: 7"}
    for recipe in (RECIPE, grounded):
        pin(recipe.pipeline().with_input(row).repair('{"a": 7}'), recipe, input=row)
    samples = sorted(pinned(), key=lambda sample: sample.format)
    assert [(sample.format, sample.input) for sample in samples] == [(1, None), (2, row)]
    assert all(sample.holds(sample.trace(sample.load_recipe())) for sample in samples)
