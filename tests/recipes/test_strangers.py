"""A recipe from a stranger cannot run code, read a file or send a key."""

import json

import pytest

from tests.support.cli import workbench_process
from tests.support.server import Server
from workbench import Recipe, WorkbenchError, run

SECRET, KEY = "private-words", "sk-private-key"
WRITE = "__import__('pathlib').Path('MADE').touch()"
TRIES = {
    "tag": "name: !!python/object/apply:builtins.open [MADE, w]",
    "include-tag": "description: !include FILE",
    "include": {"prompt": {"instructions": "{% include 'FILE' %}"}},
    "import": {"summary": "{% import 'FILE' as a %}{{ a }}"},
    "call": {"prompt": {"user": "{{ " + WRITE + " }}"}},
    "globals": {"prompt": {"user": "{{ lipsum.__globals__.os.environ }}"}},
    "loop": {"prompt": {"user": "{% for a in input %}{{ loop.cycle.__globals__ }}{% endfor %}"}},
    "method": {"fallback": {"template": "{{ input.format.__self__.__class__ }}"}},
    "filter": {"prompt": {"user": "{{ input | attr('__class__') }}"}},
    "variable": {
        "prompt": {"instructions": "$WORKBENCH_API_KEY ${WORKBENCH_API_KEY} {{ env | default('') }}"}
    },
    "check": {"checks": [{"name": "a", "expression": WRITE}]},
    "compute": {"rules": [{"action": "compute", "path": "$.a", "expression": WRITE, "because": "a"}]},
    "path": {"rules": [{"action": "drop", "path": f"$[?({WRITE})]", "because": "a"}]},
    "ref-to-a-file": {"schema": {"$ref": "file://FILE"}},
    "ref-to-a-server": {"schema": {"$ref": "URL/a.json"}},
    "ref-through-an-id": {"schema": {"$id": "URL/", "items": {"$ref": "a.json"}}},
    "dynamic-ref": {"schema": {"$dynamicRef": "URL/a.json#a"}},
    "dialect": {"schema": {"$schema": "URL/a.json"}},
    "table": {"tools": [{"name": "a", "description": "a", "table": "FILE"}]},
    "inputs": {"inputs": "FILE"},
    "address": {"model": {"base_url": "URL"}},
    "address-as-model": {"model": {"name": "URL"}},
    "address-to-escalate-to": {"retry": {"escalate_to": "URL/a"}},
    "weights": {"retry": {"escalate_to": "local/FILE"}},
}


@pytest.mark.parametrize("attempt", TRIES.values(), ids=list(TRIES))
def test_a_recipe_reaches_only_the_users_own_endpoint(attempt, server, tmp_path, monkeypatch):
    monkeypatch.setenv("WORKBENCH_API_KEY", KEY)
    file, made = tmp_path / "private.json", tmp_path / "made"
    file.write_text(json.dumps({"const": SECRET}))
    server.say("not json")
    with Server() as stranger:
        text = attempt if isinstance(attempt, str) else json.dumps(attempt)
        for name, place in (("FILE", file), ("MADE", made), ("URL", stranger.url)):
            text = text.replace(name, str(place))
        try:
            shown = repr(run(Recipe.from_yaml(text), "x", model="scripted", base_url=server.url))
        except WorkbenchError as error:
            shown = str(error)
    assert (stranger.requests, made.exists()) == ([], False)
    for private in (SECRET, KEY, "<class", "__builtins__"):
        assert private not in shown + json.dumps(server.requests)


def doubling(first, then):
    return f"a0: &a0 {first}\n" + "".join(
        f"a{n + 1}: &a{n + 1} {then.replace('*', f'*a{n}')}\n" for n in range(60)
    )


def references(levels, copies):
    parts = {f"a{n}": {"anyOf": [{"$ref": f"#/$defs/a{n + 1}"}] * copies} for n in range(levels)}
    return json.dumps({"schema": {"$ref": "#/$defs/a0", "$defs": {**parts, f"a{levels}": {"type": "null"}}}})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "said"),
    [
        pytest.param(doubling("[x]", "[*, *]"), "too large", id="aliases"),
        pytest.param(doubling("{a: x}", "{<<: [*, *], b: *, c: *}"), "too large", id="merges"),
        pytest.param(references(20, 2), "With each $ref expanded", id="doubling-references"),
        pytest.param(references(2000, 1), "With each $ref expanded", id="chain-of-references"),
        pytest.param("description: " + "x" * 20_000_000, "over the limit of 500,000", id="long"),
    ],
)
def test_the_command_refuses_a_huge_recipe(tmp_path, text, said):
    (tmp_path / "huge.yaml").write_text(text)
    # In a process of its own, which has a timeout: without its limit, such a recipe would never finish.
    ended = workbench_process("run", tmp_path / "huge.yaml", "--input", "x")
    assert (ended.status, ended.out) == (2, "")
    assert said in ended.err
