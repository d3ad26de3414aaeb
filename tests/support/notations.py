"""Writes a value in each notation, as the models that use it do."""

import json

from workbench.core.yaml_text import write_yaml


def _plain(value):
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def qwen(value):
    parameters = "".join(f"<parameter={key}>\n{_plain(item)}\n</parameter>\n" for key, item in value.items())
    return f"<tool_call>\n<function=save>\n{parameters}</function>\n</tool_call>"


def dsml(value):
    parameters = "".join(
        f'<｜DSML｜parameter name="{key}" string="{_plain(isinstance(item, str))}">{_plain(item)}'
        "</｜DSML｜parameter>\n"
        for key, item in value.items()
    )
    return f'<｜DSML｜invoke name="save">\n{parameters}</｜DSML｜invoke>'


def glm(value):
    pairs = (f"<arg_key>{key}</arg_key><arg_value>{_plain(item)}</arg_value>" for key, item in value.items())
    return f"<tool_call>save{''.join(pairs)}</tool_call>"


def elements(value, name="save"):
    if isinstance(value, dict):
        inner = "".join(elements(item, key) for key, item in value.items())
    elif isinstance(value, list):
        inner = "".join(elements(item, "item") for item in value)
    else:
        inner = f"<![CDATA[{value}]]>" if isinstance(value, str) else _plain(value)
    return f"<{name}>{inner}</{name}>\n"


def markers(value):
    fields = "".join(f"[[ ## {key} ## ]]\n{_plain(item)}\n\n" for key, item in value.items())
    return f"{fields}[[ ## completed ## ]]"


def python_call(value):
    return f"[save({', '.join(f'{key}={item!r}' for key, item in value.items())})]"


def _gemma(value):
    if isinstance(value, dict):
        return "{" + ",".join(f"{key}:{_gemma(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{','.join(map(_gemma, value))}]"
    return f'<|"|>{value}<|"|>' if isinstance(value, str) else _plain(value)


def gemma(value):
    return f"<|tool_call>call:save{_gemma(value)}<tool_call|>"


def fenced_yaml(value):
    return f"```yaml\n{write_yaml(value)}```"


def no_outer_braces(value):
    return json.dumps(value, ensure_ascii=False)[1:-1]


def harmony(value):
    return f"<|channel|>commentary to=functions.save <|constrain|>json<|message|>{_plain(value)}<|call|>"


def content_blocks(value):
    return json.dumps([{"type": "thinking", "thinking": "{}"}, {"type": "text", "text": _plain(value)}])


WRITERS = {
    "qwen": qwen,
    "dsml": dsml,
    "glm": glm,
    "elements": elements,
    "markers": markers,
    "python-call": python_call,
    "gemma": gemma,
    "fenced-yaml": fenced_yaml,
    "yaml": write_yaml,
    "no-outer-braces": no_outer_braces,
    "harmony": harmony,
    "content-blocks": content_blocks,
}
