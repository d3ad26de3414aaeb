"""A folder of documents, uploaded files and a column of paths, as datasets. All replies are scripted."""

import json
import pickle
import stat
from email.message import EmailMessage

import pytest

from tests.support.cli import workbench
from tests.support.documents import docx, encrypted_pdf, joined_pdf, picture, text_pdf
from workbench import History, Recipe, doubts, evaluate, from_table, optimize, run, run_many
from workbench.core.attachments import message_text
from workbench.documents import cache
from workbench.errors import InputError, RecipeError
from workbench.files.datasets import read_inputs
from workbench.files.documents import read_uploads
from workbench.files.labels import write_label
from workbench.history.labels import Labels
from workbench.paths import home

SCHEMA = {"type": "object", "properties": {"shop": {"type": "string"}}, "required": ["shop"]}
RECIPE = Recipe.from_dict({"name": "shops", "model": {"name": "m"}, "schema": SCHEMA})
SHOPS = ("Alder", "Birch", "Cedar", "Damson")


def make(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        content = json.dumps(content) if isinstance(content, dict) else content
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def reads_the_shop(request):
    text = message_text(request["messages"][-1])
    return json.dumps({"shop": next((shop for shop in SHOPS if shop in text), "Elm")})


def scan():
    return joined_pdf(text_pdf("Cover of Damson"), picture(kind="PDF"))


@pytest.fixture
def folder(tmp_path, server):
    server.default = reads_the_shop
    files = {"a.pdf": text_pdf("Alder sold it"), "b.DOCX": docx("Bill from Birch"), "e.png": picture()}
    files |= {"2024/c.html": "<p>Cedar thanks you</p>", "d.pdf": scan()}
    answers = zip(("a.json", "b.JSON", "2024/c.json", "d.pdf.json", "e.json"), (*SHOPS, "Elm"), strict=True)
    return make(tmp_path / "bills", files | {name: {"shop": shop} for name, shop in answers})


def test_kinds_mix_with_no_change_to_the_prompt(server, folder):
    report = evaluate(RECIPE, folder, base_url=server.url)
    report.require(fail_under=100)
    contents = [request["messages"][-1]["content"] for request in server.requests]
    assert sorted(each for each in contents if isinstance(each, str)) == [
        "Alder sold it",
        "Bill from Birch",
        "Cedar thanks you",
    ]
    with_pictures = [each for each in contents if isinstance(each, list)]
    assert [[part["type"] for part in each] for each in with_pictures] == [["image_url", "text"]] * 2
    assert "sha256" not in json.dumps(contents)


def test_what_is_no_document_is_skipped_or_named(tmp_path):
    files = {"a.txt": "A", ".b.txt": "B", "~$c.docx": "", "Thumbs.db": "", ".git/d.txt": "D"}
    notes = []
    rows = read_inputs(make(tmp_path, files | {"gone.json": {}, "e.zip": "E"}), on_note=notes.append)
    assert [row["id"] for row in rows] == ["a.txt"]
    assert ["gone.json" in str(notes[0]), "e.zip" in str(notes[1])] == [True, True]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.txt": "A", "a.html": "B", "a.json": {}}, "a.json could be the answer of a.html or of a.txt"),
        ({"a.txt": "A", "a.json": '{"shop": }'}, "a.json is not valid JSON.*line 1"),
        ({"a.txt": "A", "a.json": '{"shop": NaN}'}, "a.json is not valid JSON"),
        ({"a.json": {}}, "no document"),
    ],
)
def test_an_unclear_folder_is_refused(tmp_path, files, message):
    with pytest.raises(InputError, match=message):
        read_inputs(make(tmp_path, files))


def test_uploads_give_the_rows_of_their_folder(folder):
    paths = [path for path in folder.rglob("*") if path.is_file()]
    uploads = [(path.relative_to(folder).as_posix(), path.read_bytes()) for path in paths]
    assert read_uploads(uploads, variables=["bill"]) == read_inputs(folder, variables=["bill"])


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("x.pdf", encrypted_pdf(), "x.pdf is encrypted"),
        ("x.pdf", b"%PDF-1.4 cut", "x.pdf is a damaged PDF"),
        ("x.doc", b"old", "x.doc is not a PDF"),
        ("x.txt", 33_000_000, "x.txt is larger than 32 MB"),
        ("x.txt", None, "outside the dataset's folder"),
    ],
    ids=["encrypted", "damaged", "unknown", "large", "link"],
)
def test_an_unreadable_file_is_one_error_and_fails_the_gate(server, folder, name, content, message):
    if content is None:
        (folder / name).symlink_to(make(folder.parent, {"private.txt": "Private"}) / "private.txt")
    else:
        make(folder, {name: b"x" * content if isinstance(content, int) else content})
    make(folder, {"x.json": {"shop": "Elm"}})
    report = evaluate(RECIPE, folder, base_url=server.url)
    (left_out,) = report.variants[0].left_out
    assert (len(server.requests), left_out.case.id) == (5, name)
    assert message in left_out.reason
    with pytest.raises(AssertionError):
        report.require(fail_under=1)


def test_the_report_names_every_unreadable_file_once(server, folder):
    make(folder, {f"bad{number}.pdf": f"%PDF-1.4 cut {number}" for number in range(6)})
    make(folder, {f"bad{number}.json": {"shop": "Elm"} for number in range(6)})
    notes = " ".join(evaluate(RECIPE, folder, base_url=server.url).notes)
    assert [notes.count(f"bad{number}.pdf") for number in range(6)] == [1] * 6


def test_init_evaluate_and_run_take_a_folder(server, folder, tmp_path):
    make(folder, {"a.json": {"shop": "Alder", "lines": [{"price": 1.5}]}})
    recipe = tmp_path / "r.yaml"
    assert workbench("init", folder, "--out", recipe).status == 0
    lines = Recipe.load(recipe).json_schema["properties"]["lines"]
    assert lines["items"]["properties"]["price"]["type"] == "number"
    assert "sold it" not in recipe.read_text()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["bills", "r.yaml"]
    where = ("--base-url", server.url, "--model", "m")
    assert workbench("evaluate", recipe, "--inputs", folder, *where, "--fail-under", "80").status == 0
    assert (
        "read as a document"
        in workbench("evaluate", recipe, "--inputs", folder, "--html", folder / "r.html").err
    )
    assert len(workbench("run", recipe, "--inputs", folder, *where).lines) == 5
    assert json.loads(workbench("run", recipe, "--input", folder / "b.DOCX", *where).out) == {"shop": "Birch"}


def test_only_a_path_is_opened(server, folder):
    assert run(RECIPE, folder / "a.pdf", base_url=server.url).value == {"shop": "Alder"}
    assert run(RECIPE, str(folder / "a.pdf"), base_url=server.url).value == {"shop": "Elm"}
    rows = [
        {"input": given, "expected": {"shop": "Alder"}} for given in (folder / "a.pdf", f"{folder}/a.pdf")
    ]
    results = evaluate(RECIPE, rows, base_url=server.url).variants[0].results
    assert {each.case.number: each.value["shop"] for each in results} == {1: "Alder", 2: "Elm"}


def test_a_column_of_paths_reaches_only_its_own_folder(server, folder):
    make(folder.parent, {"private.txt": "Private"})
    table = "input,expected.shop\na.pdf,Alder\n2024\\c.html,Cedar\nTyped for Birch,Birch\n"
    make(folder, {"t.csv": table + "../private.txt,Elm\ngone.pdf,Elm\n"})
    variant = evaluate(RECIPE, folder / "t.csv", base_url=server.url).variants[0]
    assert [each.score.right for each in variant.results] == [True] * 3
    assert sorted(each.case.number for each in variant.left_out) == [4, 5]
    assert "rivate" not in json.dumps([each["messages"] for each in server.requests])


def test_a_table_of_paths_goes_through_init_evaluate_and_run(server, folder, tmp_path):
    make(folder, {"2024/Zoë.txt": "Bought at Birch"})
    table = (
        "Scan;Shop\r\na.pdf;Alder\r\n.\\2024\\c.html;Cedar\r\n2024/Zoe\u0308.txt;Birch\r\ngone.pdf;Elm\r\n"
    )
    make(folder, {"t.csv": table})
    task = from_table(folder / "t.csv")
    assert task.notes[-1].endswith("outside the table's folder: gone.pdf.")
    task.save_dataset(dataset := tmp_path / "elsewhere" / "t.jsonl")
    options = {"model": "any", "base_url": server.url}
    variant = evaluate(task.recipe, dataset, **options).variants[0]
    assert (variant.right, variant.inputs) == (1, 3)
    assert ["gone.pdf" in each.reason for each in variant.left_out] == [True]
    frame = run_many(task.recipe, folder / "t.csv", **options)
    assert list(frame["value.shop"][:3]) == ["Alder", "Cedar", "Birch"]
    assert list(frame["outcome"]) == ["valid"] * 3 + ["error"]


def test_names_of_files_that_are_nowhere_are_not_sent_in_their_place(server, folder):
    make(folder, {"t.csv": "input,expected.shop\nAlder.pdf,Alder\nBirch.pdf,Birch\n"})
    with pytest.raises(InputError, match=r"such as 'Alder\.pdf', but none is in"):
        evaluate(RECIPE, folder / "t.csv", base_url=server.url)
    assert not server.requests
    by_name = RECIPE.edit({"prompt.user": '{{ row["input"] }}'})
    assert evaluate(by_name, folder / "t.csv", base_url=server.url).variants[0].right == 1


@pytest.mark.parametrize("unread", ["answer", "link"])
def test_no_gate_passes_while_labelled_documents_are_unread(server, tmp_path, unread):
    server.default = reads_the_shop
    folder = make(
        tmp_path / "own", {"a.txt": "Alder", "a.json": {"shop": "Alder"}, "schema.json": {"type": "object"}}
    )
    evaluate(RECIPE, folder, base_url=server.url, fresh=True).require(fail_under=100)
    if unread == "answer":
        make(folder, {"gone.json": {"shop": "Elm"}})
    else:
        (folder / "2025").symlink_to(make(tmp_path / "other", {"b.txt": "Birch"}))
    with pytest.raises(AssertionError, match=r"Not read, because (no document has|a link to a folder)"):
        evaluate(RECIPE, folder, base_url=server.url, fresh=True).require(fail_under=100)


def test_a_log_finds_a_document_by_its_name_or_by_the_row_of_its_run(tmp_path):
    folder = make(
        tmp_path, {"a.txt": "A", "a.json": {"shop": "Alder"}, "b.txt": "B", "b.json": {"shop": "Elm"}}
    )
    row = read_inputs(folder)[1]
    log = [
        {"input": "a.txt", "value": {"shop": "Alder"}},
        {
            "id": "a run's own",
            "input": {"id": row["id"], "input": str(row["input"])},
            "value": {"shop": "Elm"},
        },
    ]
    variant = evaluate(RECIPE, folder, replies=log, column="value").variants[0]
    assert (variant.inputs, variant.right) == (2, 1)


def test_a_baseline_of_several_models_serves_for_each(server, folder, tmp_path):
    evaluate(RECIPE, folder, model=["a", "b"], base_url=server.url).save(baseline := tmp_path / "b.json")
    evaluate(RECIPE, folder, model="b", base_url=server.url, fresh=True).require(baseline=baseline)
    with pytest.raises(AssertionError, match="no variant of this name"):
        evaluate(RECIPE, folder, model="c", base_url=server.url, fresh=True).require(baseline=baseline)


def test_answers_that_contradict_each_other_or_misspell_a_field_are_named(server, tmp_path):
    server.default = reads_the_shop
    files = {f"{shop}.txt": shop for shop in SHOPS} | {f"{shop}.json": {"shop": shop} for shop in SHOPS}
    folder = make(tmp_path / "own", files | {"copy.txt": "Alder", "copy.json": {"shop": "Elm"}})
    assert "another right answer: copy.txt" in str(evaluate(RECIPE, folder, base_url=server.url))
    assert "'shopp' (1 row) for 'shop'" in from_table(make(folder, {"copy.json": {"shopp": "Elm"}})).notes[-1]


def test_a_message_that_happens_to_name_a_file_stays_text(folder):
    make(folder, {"t.csv": "input\nHello there\na.pdf\nGoodbye now\n"})
    assert read_inputs(folder / "t.csv")[1] == {"input": "a.pdf"}


def test_a_dataset_that_is_saved_elsewhere_keeps_its_documents(folder, tmp_path):
    make(folder, {"t.csv": "File,Notes,Shop\na.pdf,checked twice by us,Alder\nb.DOCX,checked once,Birch\n"})
    from_table(folder / "t.csv", answers=["Shop"]).save_dataset(copy := tmp_path / "other" / "d.jsonl")
    assert [row["file"].text for row in read_inputs(copy)] == ["Alder sold it", "Bill from Birch"]


def test_a_new_label_goes_beside_its_document(server, folder):
    evaluate(RECIPE, folder, base_url=server.url, history=(history := History()))
    runs = [history.get(each.id) for each in history.search()]
    stored = next(each for each in runs if each.input["id"] == "2024/c.html")
    key = Labels(history).key_of(stored)
    write_label(key.file, key.cells_to_label(stored.input)[0], {"shop": "Fir"})
    assert json.loads((folder / "2024/c.json").read_text()) == {"shop": "Fir"}
    assert Labels(history).answer(stored) == {"shop": "Fir"}


def test_checks_routes_and_doubts_read_the_text(server, folder):
    checks = [{"name": "says", "expression": "input.contains('sold') && row.input.contains('sold')"}]
    recipe = RECIPE.edit({"checks": checks, "routes": [{"name": "sale", "keywords": ["sold"]}]})
    result = run(recipe, folder / "a.pdf", base_url=server.url)
    assert (result.outcome, result.route) == ("valid", "sale")
    value = {"shop": "Lima Books"}
    assert doubts(value, source=result.input) == doubts(value, source="Alder sold it") != doubts(value)


def test_an_attachment_is_optional_and_may_be_text(server, folder):
    recipe = RECIPE.edit({"prompt.attachments": ["file"]})
    assert run(recipe, "From Alder", base_url=server.url).value == {"shop": "Alder"}
    row = {"input": "Which shop?", "file": folder / "b.DOCX"}
    assert run(recipe, row, base_url=server.url).value == {"shop": "Birch"}
    with pytest.raises(RecipeError, match="Did you mean 'scan'"):
        run(recipe, {"input": "Which shop?", "scan": folder / "a.pdf"}, base_url=server.url)


def test_an_encoding_is_for_the_files_that_are_not_utf8(tmp_path):
    make(tmp_path, {"a.txt": "Café".encode("cp1252"), "b.txt": "Café"})
    assert [row["input"].text for row in read_inputs(tmp_path, encoding="cp1252")] == ["Café"] * 2


def test_pages_are_extracted_once_and_go_with_the_history(server, folder, monkeypatch):
    cache.forget_all()
    evaluate(RECIPE, folder, base_url=server.url, history=(history := History()))
    kept = home() / "extracted-pages"
    assert (len(list(kept.iterdir())), stat.S_IMODE(kept.stat().st_mode)) == (5, 0o700)
    with monkeypatch.context() as patch:
        cache._recent.clear()
        patch.delattr(cache, "read_pages")
        evaluate(RECIPE, folder, base_url=server.url, fresh=True).require(fail_under=100)
    for each in history.search():
        history.delete(each.id)
    assert not kept.exists()


def test_a_stored_run_keeps_its_document_and_scanned_pages(server, folder):
    first = run(RECIPE, folder / "d.pdf", base_url=server.url, history=(history := History()))
    (folder / "d.pdf").unlink()
    kept = history.get(first.id)
    assert kept.attempts[0].request.messages[-1]["content"][0]["image_url"]["url"].read()
    run(RECIPE, pickle.loads(pickle.dumps(kept.input)), base_url=server.url)
    assert server.requests[0]["messages"] == server.requests[1]["messages"]


def test_optimize_leaves_out_what_it_cannot_read_and_learns_from_the_text(server, tmp_path):
    files = {"bad.pdf": b"%PDF-1.4", "bad.json": {"shop": "Elm"}}
    for number in range(40):
        files[f"{number}.pdf"] = text_pdf(f"{SHOPS[number % 4]} bill b{number}\nfor w{number} and q{number}")
        files[f"{number}.json"] = {"shop": SHOPS[number % 4]}
    server.default = '{"shop": "Elm"}'
    said = []
    result = optimize(RECIPE, make(tmp_path, files), base_url=server.url, budget=150, progress=said.append)
    assert "Left out: bad.pdf is a damaged PDF" in " ".join(said)
    assert sorted(result.recipe.rules[0].keywords) == list(SHOPS)
    assert any(str(sent).count(" bill b") > 1 for sent in server.requests)  # Examples hold the text.
    assert "sha256" not in str(server.requests)


def test_an_attachment_that_was_not_read_is_named_by_the_run_and_the_report(server, tmp_path):
    message = EmailMessage()
    message.set_content("Alder sold it")
    message.add_attachment(b"PK", "application", "zip", filename="rest.zip")
    server.default = reads_the_shop
    folder = make(tmp_path / "mail", {"a.eml": bytes(message), "a.json": {"shop": "Alder"}})
    note = "Not all was read: a.eml has the attachment rest.zip"
    result = run(RECIPE, folder / "a.eml", base_url=server.url)
    assert (result.value, result.note.startswith(note)) == ({"shop": "Alder"}, True)
    assert run_many(RECIPE, folder, base_url=server.url)["error"][0].startswith(note)
    assert any(each.startswith(note) for each in evaluate(RECIPE, folder, base_url=server.url).notes)
