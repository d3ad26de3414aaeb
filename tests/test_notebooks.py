import ast
import json
import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

import workbench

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


@each_notebook
def test_it_is_readable_as_committed(path):
    notebook = nbformat.read(path, as_version=4)
    cells = code_cells(notebook)
    assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1))
    assert path.stat().st_size < 300_000  # An embedded plotly.js alone is over 4 MB.
    outputs = json.dumps([cell.outputs for cell in cells])
    assert not re.search(r"<script|site-packages|/(home|Users|tmp|work)/", outputs)
