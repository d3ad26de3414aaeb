"""Export a recipe as code: a program that runs it, and regression tests.

Users' and models' text reaches these files only as Python literals, never in a comment or a name.
"""

import re
from collections.abc import Hashable, Iterator, Sequence
from datetime import UTC, datetime
from pprint import pformat
from typing import Any, NamedTuple

from workbench.core.attachments import with_texts
from workbench.core.values import Json, printable, shorten
from workbench.core.words import count
from workbench.core.yaml_text import write_yaml
from workbench.errors import WorkbenchError
from workbench.pipeline.trace import Trace, problem_groups
from workbench.pipeline.validation.validators import registered_class
from workbench.recipes.data_files import MAX_INLINE, as_lines, naming_examples_file
from workbench.recipes.fallback import fill_fallback
from workbench.recipes.prompt import build_prompt, variables
from workbench.recipes.recipe import Recipe
from workbench.recipes.rows import as_row, reads_input
from workbench.replaying.check import Task, answers
from workbench.replaying.samples import Sample
from workbench.replaying.sources import SavedReplies, replies_of

# The project is installed from source. A requirements file would make pip look for its name on PyPI.
INSTALL = """\
This needs Python 3.11 or later and the package structured-output-workbench, which is imported as
`workbench`. Install it from a copy of its source: pip install PATH/TO/THE/WORKBENCH"""

_PROGRAM = '''\
"""Run {file} with its repair, rules, checks, retries and fallback, as the Playground does.

    python {program} INPUT [--model ENDPOINT/NAME | --model NAME --base-url URL] [--now ISO]

{input_help}
Keys come from the environment. Exits with 1 unless the model gave the value.

{install}
"""

import argparse
import json
import sys
from datetime import datetime
from pathlib import Path

from workbench import Recipe, WorkbenchError, run
{class_import}
RECIPE = Recipe.load(Path(__file__).with_name("{file}"))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("input"{input_type})
    parser.add_argument("--model", help="default: the recipe's")
    parser.add_argument("--base-url")
    parser.add_argument("--now", type=datetime.fromisoformat, help="the clock for the fallback")
    given = parser.parse_args()
    try:
        # In async code: await workbench.arun(...), with the same arguments.
        result = run(RECIPE, given.input, model=given.model, base_url=given.base_url, now=given.now{schema})
    except WorkbenchError as error:
        parser.exit(2, f"{{error}}\\n")
    print(json.dumps({{"outcome": result.outcome, "value": result.value, "requests": result.requests}}))
    if result.scripted:
        print("These replies are scripted. Choose a real model with --model.", file=sys.stderr)
    if result.error:
        print(result.error, file=sys.stderr)
    elif result.outcome in ("failed", "fallback"):
        print(result.attempts[-1].trace.summary, file=sys.stderr)
    elif RECIPE.review and result.needs_review:
        print("This answer needs review.", file=sys.stderr)
    return 0 if result.outcome in ("valid", "repaired", "retried") else 1


if __name__ == "__main__":
    sys.exit(main())
'''

_TESTS = '''\
"""Saved replies, and the results that {file} must give for them. Keep that file beside this one.

Run it with pytest. No model is called, and no key is needed.

{install}
"""

{imports}
{class_import}
RECIPE = Recipe.load(Path(__file__).with_name("{file}"))


def as_json(value):
    """Compared as text, because True == 1 in Python."""
    return json.dumps(value, indent=2, sort_keys=True)
'''

_SAMPLE_TESTS = """

SAMPLES = [
{samples}]


@pytest.mark.parametrize("sample", SAMPLES)
def test_reply(sample):
    recipe = Recipe.from_dict(sample["own_recipe"]) if "own_recipe" in sample else RECIPE
    pipeline = recipe.pipeline({schema}).with_input(sample.get("input"))
    trace = pipeline.repair(sample["text"], finish_reason=sample["finish_reason"])
    if "value" in sample:
        assert trace.ok, trace.summary
        assert as_json(trace.value) == as_json(sample["value"])
    else:
        assert sample["reject"] in [problem.cause for problem in trace.problems], trace.summary
"""

_CLASS_IMPORT = """
from pkgutil import resolve_name

# Your class validates the replies, as it did in the app. Python must be able to import its module.
OwnClass = resolve_name({name!r})
"""

_SAMPLE_IMPORTS = "import json\nfrom pathlib import Path\n\nimport pytest\n\nfrom workbench import Recipe"
_FALLBACK_IMPORTS = """\
import json
from datetime import datetime
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from threading import Thread

import pytest

from workbench import Recipe, run"""

_FALLBACK_TESTS = '''

NOW = datetime.fromisoformat("{now}")
FALLBACKS = [
{rows}]


class NeverJson(BaseHTTPRequestHandler):
    """A stand-in for a model that never gives an answer."""

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        chunk = {{"choices": [{{"index": 0, "delta": {{"content": "not json"}}, "finish_reason": "stop"}}]}}
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        self.wfile.write(f"data: {{json.dumps(chunk)}}\\n\\ndata: [DONE]\\n\\n".encode())


@pytest.fixture(scope="module")
def base_url():
    with HTTPServer(("127.0.0.1", 0), NeverJson) as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{{server.server_port}}/v1"
        server.shutdown()


@pytest.mark.parametrize("case", FALLBACKS)
def test_fallback(case, base_url):
    recipe = RECIPE.edit({{"retry.escalate_to": None}})  # Escalation would call a real model.
    options = dict(model="none", base_url=base_url, now=NOW{schema})
    first, second = (run(recipe, case["input"], **options) for _ in range(2))
    # It is marked as a fallback only once it has passed the schema and every check.
    assert first.outcome == "fallback", first.note or first.error
    assert json.dumps(first.value) == json.dumps(second.value)
    assert as_json(first.value) == as_json(case["value"])
'''

_NOW = datetime(2030, 1, 2, 3, 4, 5, tzinfo=UTC)
_AWKWARD = 'He said "안녕 🙂" \\ {{ 1 + 1 }}\n<b>x</b>'
_MAX_MISTAKES = 12  # Samples for mistakes that the earlier recipe rejected. Every rule gets one besides.
_COMPARED_REPLIES = 3000  # Later replies are read only while a rule or opt-in still has no sample.


def file_stem(recipe: Recipe) -> str:
    """The recipe's name as part of a file or module name."""
    return re.sub(r"[^a-z0-9]+", "_", recipe.name.lower())[:60].strip("_") or "recipe"


def export(recipe: Recipe, samples: Sequence[Sample] = ()) -> dict[str, str]:
    """The recipe, a program that runs it, and tests of the samples and the fallback, by file name."""
    stem = file_stem(recipe)
    files = recipe_files(recipe) | {f"run_{stem}.py": _program(recipe)}
    if samples or recipe.fallback:
        files[f"test_{stem}.py"] = _tests(recipe, samples)
    return files


def data_notice(recipe: Recipe, samples: Sequence[Sample] = ()) -> str:
    """Which of the user's data an export holds. Empty if it holds none."""
    examples = len(recipe.prompt.examples) + sum(len(route.examples or ()) for route in recipe.routes)
    inputs = len([sample for sample in samples if _needs_input(sample, recipe)])
    sentences = []
    if samples:
        replies = "1 saved reply" if len(samples) == 1 else f"{len(samples):,} saved replies"
        whole_inputs = f", and in full {count(inputs, 'input')} that a check or rule reads" if inputs else ""
        sentences.append(f"The tests hold {replies}{whole_inputs}.")
    if examples:
        sentences.append(f"The recipe holds the input and answer of {count(examples, 'example')}.")
    if recipe.prompt.turns:
        sentences.append(f"The recipe holds {count(len(recipe.prompt.turns), 'message')} of a conversation.")
    if recipe.review and recipe.review.labelled:
        sentences.append("The recipe holds the labelled inputs that it was calibrated on.")
    return " ".join(sentences)


def recipe_files(recipe: Recipe) -> dict[str, str]:
    """The recipe's file, then any that it names. The inputs that it was tried on stay behind."""
    recipe, stem = recipe.model_copy(update={"inputs": ()}), file_stem(recipe)
    if len(recipe.prompt.examples) <= MAX_INLINE:
        return {f"{stem}.yaml": recipe.to_yaml()}
    data, name = recipe.to_dict(), f"{stem}.examples.jsonl"
    text = write_yaml(naming_examples_file(data, name))
    return {f"{stem}.yaml": text, name: as_lines(data["prompt"]["examples"])}


def is_sample_of(sample: Sample, recipe: Recipe) -> bool:
    """Whether the sample was saved for this recipe's task: under its name, or with its schema."""
    own = sample.load_recipe()
    return own.name == recipe.name != Recipe().name or own.json_schema == recipe.json_schema


def _program(recipe: Recipe) -> str:
    takes_row = bool(set(variables(recipe)) - {"input"})
    return _PROGRAM.format(
        file=f"{file_stem(recipe)}.yaml",
        program=f"run_{file_stem(recipe)}.py",
        install=INSTALL,
        class_import=_class_import() if _uses_class(recipe) else "",
        schema=", schema=OwnClass" if _uses_class(recipe) else "",
        input_type=", type=json.loads" if takes_row else "",
        input_help="INPUT is a JSON object of the prompt's variables."
        if takes_row
        else "INPUT is plain text.",
    )


def _tests(recipe: Recipe, samples: Sequence[Sample]) -> str:
    rows = "".join(_sample_row(sample, recipe) for sample in samples)
    imports = _FALLBACK_IMPORTS if recipe.fallback else _SAMPLE_IMPORTS
    needs_class = _uses_class(recipe) or any(_uses_class(sample.load_recipe()) for sample in samples)
    class_import = _class_import() if needs_class else ""
    file = f"{file_stem(recipe)}.yaml"
    parts = [_TESTS.format(file=file, imports=imports, class_import=class_import, install=INSTALL)]
    if rows:
        schema = 'schema=OwnClass if sample.get("uses_class") else None' if needs_class else ""
        parts.append(_SAMPLE_TESTS.format(samples=rows, schema=schema))
    if recipe.fallback:
        schema = ", schema=OwnClass" if _uses_class(recipe) else ""
        cases = "".join(_fallback_rows(recipe))
        parts.append(_FALLBACK_TESTS.format(now=_NOW.isoformat(), rows=cases, schema=schema))
    return "".join(parts)


def _uses_class(recipe: Recipe) -> bool:
    """Whether the app validates this recipe's replies with a class. The exported code must do so too."""
    return bool((given := registered_class()) and given.stands_for(recipe.json_schema))


def _class_import() -> str:
    given = registered_class()
    assert given
    return _CLASS_IMPORT.format(name=given.name)


def _needs_input(sample: Sample, recipe: Recipe) -> bool:
    return sample.input is not None and (reads_input(recipe) or reads_input(sample.load_recipe()))


def _sample_row(sample: Sample, recipe: Recipe) -> str:
    """A sample keeps its own settings if it is of another task, or if its result depends on them."""
    own = sample.load_recipe()
    row: dict[str, Any] = {"text": sample.text, "finish_reason": sample.finish_reason, **sample.expect}
    if _needs_input(sample, recipe):
        row["input"] = sample.input
    has_other_settings = (own.name, own.repair) != (recipe.name, recipe.repair)
    if not is_sample_of(sample, recipe) or (has_other_settings and not sample.holds(sample.trace(recipe))):
        checking = ("format", "schema", "repair", "rules", "checks")
        row["own_recipe"] = {name: part for name, part in own.to_dict().items() if name in checking}
    used = own if "own_recipe" in row else recipe
    if _uses_class(used):
        row["uses_class"] = True
    holds = sample.holds(sample.trace(used))
    return _param(
        row, sample.title, None if holds else "The recipe has changed this result since it was saved."
    )


def placeholder_row(recipe: Recipe, text: str = "Your text here") -> dict[str, Json]:
    """An input with the shape of the recipe's first one, and nothing of its content."""

    def blank(cell: Json) -> Json:
        if isinstance(cell, dict):
            return {key: blank(item) for key, item in cell.items()}
        if isinstance(cell, list):
            return list(map(blank, cell[:1]))
        return text if cell is None or isinstance(cell, str) else type(cell)(1)

    first = recipe.inputs[0] if recipe.inputs else {}
    return {name: blank(first.get(name)) for name in variables(recipe) or ["input"]}


def _fallback_rows(recipe: Recipe) -> Iterator[str]:
    inputs = {"plain text": placeholder_row(recipe), "awkward text": placeholder_row(recipe, _AWKWARD)}
    for title, row in inputs.items():
        try:
            build_prompt(recipe, row)
            trace = (
                recipe.pipeline().with_input(row).validate(fill_fallback(recipe, as_row(recipe, row), _NOW))
            )
        except WorkbenchError as error:
            yield _param({"input": row, "value": None}, title, str(error))
        else:
            failure = None if trace.ok else f"The fallback is not valid: {trace.problems[0].message}"
            yield _param({"input": row, "value": trace.value}, title, failure)


def _param(data: dict[str, Any], title: str, known_failure: str | None) -> str:
    """One test case. A case that already fails is marked as xfail, so that new failures stand out."""
    literal = pformat(data, width=100, sort_dicts=False).replace("\n", "\n        ")
    arguments = [literal, f"id={shorten(title, 80)!r}"]
    if known_failure:
        arguments.append(f"marks=pytest.mark.xfail(strict=True, reason={printable(known_failure)!r})")
    return "    pytest.param(\n" + "".join(f"        {argument},\n" for argument in arguments) + "    ),\n"


class Coverage(NamedTuple):
    samples: list[Sample]
    untested: list[str]  # The rules and opt-ins that no accepted reply needs.


def covering_samples(source: SavedReplies, before: Recipe, after: Recipe) -> Coverage:
    """A reply for each rule and optional repair of `after`, and each mistake that only `after` accepts.

    The rules' samples do not depend on `before`, so they stay after the fixed recipe has been put to use.
    """
    task, earlier = Task.of(recipe=after), Task.of(recipe=before)
    untested: dict[Hashable, str] = {number: rule.label for number, rule in enumerate(after.rules)}
    untested |= {name: f"optional repair {name}" for name in after.repair.allow}
    mistakes: set[Hashable] = set()
    samples: list[Sample] = []
    for number, checked in enumerate(answers(replies_of(source), task)):
        is_compared = number < _COMPARED_REPLIES and len(mistakes) < _MAX_MISTAKES
        if not (is_compared or untested):
            break
        reply, trace = checked.reply, checked.trace
        if not trace.ok:
            continue
        titles = [untested.pop(part) for part in _parts_used(trace) if part in untested]
        # A reply from a run is compared with the recipe of that run, which may be older than `before`.
        for was in answers([reply] if is_compared else [], Task.of() if reply.recipe else earlier):
            groups = problem_groups(was.trace)
            titles += [problems[0].message for kind, problems in groups.items() if kind not in mistakes]
            mistakes.update(groups)
        if titles:
            sample = Sample(
                id=f"fixed-{len(samples) + 1}",
                title=titles[0],
                text=reply.text,
                finish_reason=reply.finish_reason,
                recipe=after.to_dict(),
                input=with_texts(dict(reply.input)) if reply.input and reads_input(after) else None,
                expect={"value": trace.value},
                origin="pinned",
            )
            samples.append(sample)
    return Coverage(samples, list(untested.values()))


def _parts_used(trace: Trace) -> Iterator[Hashable]:
    """The positions of the rules that changed the value, and the kind of each change, such as an opt-in."""
    if trace.outcome == "repaired":
        yield from (number for number, part in enumerate(trace.step("rules").parts) if part.changes)
        yield from (change.kind for change in trace.changes)
