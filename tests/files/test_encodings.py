import bz2
import gzip
import io
import json
import lzma

import pytest

from tests.support.cli import workbench
from workbench import Recipe, evaluate, replay
from workbench.errors import InputError
from workbench.files.datasets import read_inputs
from workbench.logs import read_log
from workbench.text import EncodingError, read_text

SENTENCES = {
    "cp1252": "Bonjour, j'ai commandé un téléphone la semaine dernière et il n'est pas arrivé à temps.",
    "cp1251": "Здравствуйте, я заказал телефон на прошлой неделе, но он не пришёл.",
    "cp1254": "Merhaba, siparişim hâlâ gelmedi ve iade istiyorum, çok kızgınım.",
    "cp949": "지난주에 주문한 전화기가 아직 도착하지 않았습니다.",
    "cp932": "先週注文した電話がまだ届いていません。",
}
SCHEMA = {"type": "object", "properties": {"city": {"enum": ["Győr"]}}, "required": ["city"]}


def table(text, column="input", rows=3):
    return f"id,{column}\r\n" + "".join(f'{number},"{text}"\r\n' for number in range(rows))


@pytest.mark.parametrize(
    ("encoding", "text"), [*SENTENCES.items(), ("cp1250", "Ask Dvořák"), ("utf-32", "é"), ("utf-16-le", "a")]
)
def test_another_encoding_is_refused_with_a_preview_until_it_is_named(encoding, text):
    content = table(text).encode(encoding)
    with pytest.raises(EncodingError, match="--encoding") as refused:
        read_inputs(io.BytesIO(content))
    preview = refused.value.previews()[encoding]
    assert len(preview) > 5
    assert preview in " ".join(table(text).split())
    assert [row["input"] for row in read_inputs(io.BytesIO(content), encoding=encoding)] == [text] * 3


def test_one_stray_byte_refuses_a_utf_8_file():
    with pytest.raises(EncodingError, match=r"\\x92"):
        read_inputs(io.BytesIO("input\nJosé Müller paid £5\n".encode() * 20 + b"it\x92s\n"))


def test_a_letter_between_two_reads_is_whole():
    for length in (65_535, 199_999):
        assert read_text(b"a" * length + "€".encode(), "a").endswith("a€")


def test_a_bom_overrules_the_named_encoding():
    assert read_text("Köln".encode("utf-8-sig"), "a", encoding="cp1250") == "Köln"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("text", [table("é 😀", "reply", 1), '{"reply": "é 😀"}\n'], ids=["csv", "json"])
def test_unicode_needs_no_option_and_no_note(encoding, text):
    content, notes = ("\ufeff" * (encoding == "utf-16-be") + text).encode(encoding), []
    assert [reply.text for reply in read_log(io.BytesIO(content), on_note=notes.append)] == ["é 😀"]
    assert (read_text(content, "a", newline=""), notes) == (text, [])


def test_a_wrong_byte_late_in_a_log_refuses_all_of_it():
    content = b'"{}"\n' * 50_000 + '"café"\n'.encode("cp1252")
    with pytest.raises(EncodingError, match=r"caf\\xe9"):
        replay(io.BytesIO(content))


@pytest.mark.parametrize("name", ["klingon", "hex", "a\0"])
def test_an_unknown_encoding_is_named(name):
    with pytest.raises(InputError, match="no text encoding"):
        read_text(b"a", "a", encoding=name)


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress])
def test_a_compressed_log_is_read_and_a_truncated_one_refused(compress):
    content = compress(table("é", "reply").encode("utf-16"))
    assert [reply.text for reply in read_log(io.BytesIO(content), name="a.csv.gz")] == ["é"] * 3
    with pytest.raises(InputError, match="damaged"):
        replay(io.BytesIO(content[:-9]))


def test_every_command_takes_an_encoding_and_a_utf_16_schema(tmp_path):
    schema, reply, log, inputs = (tmp_path / name for name in ("s.json", "r.txt", "l.jsonl", "i.csv"))
    schema.write_text(json.dumps(SCHEMA, ensure_ascii=False), encoding="utf-16")
    reply.write_text('{"city": "Győr"}', encoding="cp1250")
    log.write_text('{"text": {"city": "Győr"}}', encoding="cp1250")
    inputs.write_text("input\nGyőr\n", encoding="cp1250")
    for command in (
        ["repair", reply, "--schema", schema],
        ["replay", log, "--schema", schema, "--fail-under=100"],
        ["suggest", log, "--schema", schema],
        ["run", "grading", "--inputs", inputs],
    ):
        refused = workbench(*command)
        assert (refused.status, "--encoding" in refused.err) == (2, True)
        assert workbench(*command, "--encoding=cp1250").status == 0


def test_a_recipe_may_be_utf_16_or_name_its_encoding(tmp_path):
    path = tmp_path / "r.yaml"
    path.write_text("name: Győr\n", encoding="utf-16")
    assert Recipe.load(path).name == "Győr"
    path.write_text("name: Győr\n", encoding="cp1250")
    assert Recipe.load(path, encoding="cp1250").name == "Győr"


@pytest.mark.parametrize(("of_dataset", "of_log"), [("cp1250", "utf-8"), ("utf-8", "cp1250")])
def test_the_encoding_of_one_file_does_not_garble_the_other(tmp_path, of_dataset, of_log):
    dataset, log = tmp_path / "a.csv", tmp_path / "a.jsonl"
    dataset.write_text("id,input,expected.city\n1,Where?,Győr\n", encoding=of_dataset)
    log.write_text('{"id": 1, "text": {"city": "Győr"}, "cost": 0.5, "seconds": 2}', encoding=of_log)
    recipe = Recipe.from_dict({"name": "a", "schema": SCHEMA})
    [variant] = evaluate(recipe, dataset, replies=log, encoding="cp1250", progress=False).variants
    assert (variant.right, variant.cost_per_run, variant.seconds_p50) == (1, 0.5, 2)
