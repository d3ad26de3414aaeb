import ast
import json
import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

import workbench
from tests.support.runs import GOOD, TOO_HIGH, small_recipe

FOLDER = Path(__file__).parents[1] / "notebooks"
NOTEBOOKS = sorted(FOLDER.glob("*.ipynb"))
each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def test_they_follow_the_users_path():
    names = ["1-repair", "2-run", "3-evaluate", "4-failures", "5-optimize"]
    assert [path.stem for path in NOTEBOOKS] == names


@each_notebook
def test_it_imports_only_public_names(path):
    code = "\n".join(cell.source for cell in code_cells(nbformat.read(path, as_version=4)))
    imported = set()
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            imported |= {prefix + alias.name for alias in node.names}
    own = {name for name in imported if name.partition(".")[0] == "workbench"}
    assert own
    assert own <= {f"workbench.{name}" for name in [*workbench.__all__, "stages"]}


@each_notebook
def test_its_links_lead_to_files(path):
    cells = nbformat.read(path, as_version=4).cells
    prose = "\n".join(cell.source for cell in cells if cell.cell_type == "markdown")
    links = re.findall(r"\]\((?!http)([^)#]+)", prose)
    assert links
    assert [link for link in links if not (FOLDER / link).exists()] == []


@pytest.mark.slow
@each_notebook
def test_it_runs_with_no_key_and_no_warning(path):
    notebook = nbformat.read(path, as_version=4)
    NotebookClient(notebook, timeout=120, resources={"metadata": {"path": FOLDER}}).execute()
    outputs = [output for cell in code_cells(notebook) for output in cell.outputs]
    assert [output.text for output in outputs if output.get("name") == "stderr"] == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("replies", "label", "rows"),
    [
        pytest.param([GOOD], {}, [], id="nothing-wrong"),
        pytest.param([TOO_HIGH, GOOD], {}, [("score", "invalid")], id="no-labels"),
        pytest.param(
            [TOO_HIGH, GOOD],
            {"expected.note": "Other."},
            [("note", "wrong"), ("score", "invalid")],
            id="both",
        ),
    ],
)
def test_the_failures_notebook_reads_the_users_own_history(server, replies, label, rows):
    server.say(*replies)
    row = {"input": "Mine", **label}
    workbench.run(small_recipe(), row, model="mine", base_url=server.url, history=workbench.History())
    names = {}
    for cell in code_cells(nbformat.read(FOLDER / "4-failures.ipynb", as_version=4)):
        exec(cell.source, names)
    counted = [
        (field, kind) for (_, kind), column in names["table"].items() for field in column[column > 0].index
    ]
    assert (names["name"], sorted(counted)) == ("small", rows)


@pytest.mark.slow
@pytest.mark.parametrize("others", [[], ["Quite another"]])
def test_the_failures_notebook_counts_no_input_that_the_recipe_learned_from(server, others):
    server.default = GOOD
    recipe = small_recipe().edit({"prompt.examples": [{"input": "Seen before", "output": json.loads(GOOD)}]})
    for text in ["Seen before", "Re: seen before", *others]:
        workbench.run(recipe, text, model="mine", base_url=server.url, history=workbench.History())
    names = {}
    for cell in code_cells(nbformat.read(FOLDER / "4-failures.ipynb", as_version=4)):
        exec(cell.source, names)
    replayed = workbench.replay(names["history"], filters=names["chosen_runs"])
    assert len(names["runs"]) == names["fixes"].total == replayed.total == len(others)


@each_notebook
def test_it_is_readable_as_committed(path):
    notebook = nbformat.read(path, as_version=4)
    cells = code_cells(notebook)
    assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1))
    assert path.stat().st_size < 300_000  # An embedded plotly.js alone is over 4 MB.
    outputs = json.dumps([cell.outputs for cell in cells])
    assert not re.search(r"<script|site-packages|/(home|Users|tmp|work)/", outputs)
