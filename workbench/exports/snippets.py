"""Code to paste: for running a recipe, and for exploring runs in a notebook.

None of it holds a key or one of the user's inputs. Users' text reaches it only as literals.
"""

import shlex
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from workbench.core.attachments import Attachment, with_texts
from workbench.core.values import Json, dump
from workbench.endpoints.connect import preview
from workbench.endpoints.demo import RECORDED_RECIPES, is_demo, plays_recording
from workbench.endpoints.local import LOCAL
from workbench.endpoints.presets import EXAMPLE_MODEL
from workbench.endpoints.resolve import find_model
from workbench.errors import InputError
from workbench.examples import is_example
from workbench.exports.answer_type import answer_type, literal
from workbench.exports.code import placeholder_row, recipe_files
from workbench.files.datasets import BUNDLED_DATASETS, read_inputs
from workbench.files.writing import write_atomically
from workbench.history.store import Filters, History
from workbench.paths import home, keep_private, shipped_samples
from workbench.recipes.plan import make_plan
from workbench.recipes.recipe import Recipe
from workbench.recipes.rows import reads_input

SERVE_PORT = 8700

_FILE_AS_TEXT = "data:application/pdf;base64,YOUR_FILE"
_IF_DOUBTFUL = """\
elif result.needs_review:
    print("needs review", answer, [(doubt.path, doubt.reasons) for doubt in result.doubts])
"""
_NO_REVIEW = "\n# The calibration is not applied here. For needs_review, call workbench.run."


class _Sdk(NamedTuple):
    client: str
    method: str
    text: str
    tool_text: str
    ending: str


_SDKS = {
    "/chat/completions": _Sdk(
        "openai.OpenAI",
        "chat.completions",
        'response.choices[0].message.content or ""',
        '"".join(call.function.arguments for call in response.choices[0].message.tool_calls or ())',
        "response.choices[0].finish_reason",
    ),
    "/responses": _Sdk(
        "openai.OpenAI",
        "responses",
        "response.output_text",
        '"".join(item.arguments for item in response.output if item.type == "function_call")',
        '"stop" if response.status == "completed" else "length"',
    ),
    "/messages": _Sdk(
        "anthropic.Anthropic",
        "messages",
        '"".join(block.text for block in response.content if block.type == "text")',
        # The server parses the input, so one that was cut off looks whole.
        '"".join(json.dumps(block.input) for block in response.content '
        'if block.type == "tool_use" and response.stop_reason != "max_tokens")',
        "response.stop_reason",
    ),
}


def keep_copy(recipe: Recipe) -> Path:
    """Write the recipe where a snippet can load it, in a folder named by its content: it never changes."""
    files = recipe_files(recipe)
    folder = home() / "code" / sha256(dump(files).encode()).hexdigest()[:10]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        keep_private(folder)
        for name, text in files.items():
            write_atomically(folder / name, text)
    except OSError as error:
        raise InputError(
            f"Cannot write the recipe to {folder}: {error.strerror}. Set WORKBENCH_HOME to a writable folder."
        ) from None
    return (folder / next(iter(files))).absolute()


def python_snippet(recipe: Recipe, path: Path, *, base_url: str | None = None, schema_text: str = "") -> str:
    """`path` holds the recipe. `schema_text` is what its schema was made from."""
    kind, given = answer_type(recipe, schema_text), _input_source(recipe)
    options = _keywords(base_url=base_url) + (f", schema={kind.annotation}" if kind.is_class else "")
    annotation = kind.annotation.removesuffix(" | None")
    if_doubtful = _IF_DOUBTFUL if recipe.review else ""
    lines = f"""\
{_imports(given, "workbench")}

recipe = workbench.Recipe.load({literal(str(path))})
result = workbench.run(recipe, {given}{options})
answer: {annotation} | None = result.{"parsed" if kind.is_class else "value"}
if result.outcome not in ("valid", "repaired", "retried"):
    print(result.outcome, result.error or result.attempts[-1].trace.summary)
{if_doubtful}else:
    print(result.outcome, answer)"""
    return f"{kind.source}\n\n{lines}".lstrip()


def has_no_api(recipe: Recipe, base_url: str | None) -> bool:
    return not base_url and (is_demo(recipe.model.name) or recipe.model.name.startswith(LOCAL))


def sdk_snippet(recipe: Recipe, path: Path, *, base_url: str | None = None) -> str:
    """The first request, sent by the provider's SDK. For a model with no API, `EXAMPLE_MODEL` stands in."""
    other_model = EXAMPLE_MODEL if has_no_api(recipe, base_url) else None
    model, given = other_model or recipe.model.name, _input_source(recipe)
    row = placeholder_row(recipe) | dict.fromkeys(recipe.prompt.attachment_columns, ())
    prepared = preview(model, make_plan(recipe).first_request(row)[0], base_url=base_url)
    sdk, endpoint = _SDKS[prepared.path], find_model(model, base_url)[0]
    address, key = endpoint.base_url or "", '"none"'
    if prepared.path == "/messages":
        address = address.removesuffix("/v1")
    if variable := endpoint.key_variable and literal(endpoint.key_variable):
        key = f"os.environ[{variable}]" if endpoint.needs_key else f'os.environ.get({variable}, "none")'
    # Without a timeout of its own, Anthropic's SDK refuses a high token limit unless the reply is streamed.
    timeout = ", timeout=600" if prepared.path == "/messages" else ""
    text = f"text = {sdk.text}"
    if recipe.model.mode == "tool":
        text = f"text = {sdk.tool_text}\ntext = text or {sdk.text}"
    lines = f"""\
recipe = workbench.Recipe.load({literal(str(path))})
given = {given}
body = recipe.request(given{_keywords(model=other_model, base_url=base_url)})

client = {sdk.client}(base_url={literal(address)}, api_key={key})
response = client.{sdk.method}.create(**body{timeout})
{text}

trace = recipe.pipeline(){".with_input(given)" if reads_input(recipe) else ""}.repair(text, {sdk.ending})
print(trace.outcome, trace.value if trace.ok else trace.summary){_NO_REVIEW if recipe.review else ""}"""
    return f"{_imports(lines, sdk.client.partition('.')[0], 'workbench')}\n\n{lines}"


def serve_commands(
    recipe: Recipe, path: Path, *, base_url: str | None = None, port: int = SERVE_PORT
) -> tuple[str, str]:
    """For a POSIX shell: the command that serves the recipe, and one that calls it."""
    serve = ["workbench", "serve", str(path), "--port", str(port)]
    if base_url:
        serve += ["--base-url", base_url]
    if (kind := answer_type(recipe)).is_class:
        serve += ["--schema", f"{kind.source.split()[1]}:{kind.annotation}"]
    row = with_texts(_input_row(recipe))
    row |= {name: _FILE_AS_TEXT for name in row if name in recipe.prompt.attachment_columns}
    url = f"http://127.0.0.1:{port}/{quote(recipe.name, safe='', errors='replace')}"
    body = shlex.quote(dump(row))
    return shlex.join(serve), f"curl {url} \\\n  -H 'Content-Type: application/json' \\\n  -d {body}"


def _input_row(recipe: Recipe) -> dict[str, Json]:
    """Placeholders, except that a recording answers only the inputs that ship with it."""
    if not plays_recording(recipe.model.name, recipe.name):
        row, first = placeholder_row(recipe), recipe.inputs[0] if recipe.inputs else {}
        unused = [name for name in recipe.prompt.attachment_columns if not first.get(name)]
        return {name: cell for name, cell in row.items() if name not in unused} or row
    inputs = [row["input"] for row in read_inputs(_bundled_inputs(recipe))]
    return {"input": next(each for each in inputs if getattr(each, "name", ".txt").endswith(".txt"))}


def _bundled_inputs(recipe: Recipe) -> Path:
    return shipped_samples() / BUNDLED_DATASETS[RECORDED_RECIPES[recipe.name].example]


def _input_source(recipe: Recipe) -> str:
    cells = {}
    for name, cell in _input_row(recipe).items():
        if isinstance(cell, Attachment):
            cells[name] = f"pathlib.Path({literal(str(_bundled_inputs(recipe) / cell.name))})"
        elif name in recipe.prompt.attachment_columns:
            cells[name] = 'pathlib.Path("your-file.pdf")'
        else:
            cells[name] = literal(cell)
    if list(cells) == ["input"] and not cells["input"].startswith(("[", "{")):
        return cells["input"]
    return "{" + ", ".join(f"{literal(name)}: {cell}" for name, cell in cells.items()) + "}"


def _imports(source: str, *packages: str) -> str:
    standard = [name for name in ("json", "os", "pathlib") if f"{name}." in source]
    return "\n".join(f"import {name}" for name in (*standard, *packages))


def _keywords(**arguments: Any) -> str:
    return "".join(f", {name}={literal(value)}" for name, value in arguments.items() if value is not None)


def report_cell(history: History, filters: Filters) -> str:
    """A notebook cell that scores stored runs, as Experiments does."""
    return f"""\
{_open_history(history)}
report = workbench.Report.from_history(history{_keywords(**filters)})
fields = report.frame()  # A row for each variant, run and labelled field.
report"""


def runs_cell(history: History, filters: Filters, recipe: Recipe | None) -> str:
    """A notebook cell that counts the mistakes in stored runs. With no `recipe`, each has its own."""
    chosen = {name: value for name, value in filters.items() if value is not None}
    return f"{_open_history(history)}\n{_replay('history' + _keywords(filters=chosen), recipe)}"


def log_cell(log: str | Path, recipe: Recipe | None, *, remark: str = "", **options: str | None) -> str:
    """The same for a log. `options` say how `replay` reads it."""
    comment = f"# {remark}\n" if remark else ""
    return f"import workbench\n\n{comment}{_replay(literal(str(log)) + _keywords(**options), recipe)}"


def _open_history(history: History) -> str:
    if is_example(history):  # Its file lasts only as long as this process.
        return (
            "import workbench\nfrom workbench.examples import example_history\n\nhistory = example_history()"
        )
    return f"import workbench\n\nhistory = workbench.History({literal(str(history.path.absolute()))})"


def _replay(arguments: str, recipe: Recipe | None) -> str:
    path = str(keep_copy(recipe)) if recipe else None
    return f"""\
result = workbench.replay({arguments}{_keywords(recipe=path)})
replies = result.frame()  # result.trace(id) opens one.
result.frame("mistakes")"""
