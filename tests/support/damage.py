"""Random values, their schemas, and the policy's recoverable faults to damage them with."""

import json

PIECES = [
    "plain", "two words", "안녕하세요", "优点：轻便，保温", "👩\u200d🔬", "it's", 'say "hi" now', '24" wide',
    "a, b", "key: value", "{x}", "[1]", "}", "]", "```json\n{}\n```", "<think>", "</think>", "<|im_end|>",
    "// no comment", "/* nor this */", "# hash", "https://example.org/a//b", "None", "true", "007", "1e5",
    "line\nbreak", "tab\there", "C:\\Users\\x", "\\d+", "“curly”", "‘single’", "trailing,", " ", "",
    "well... ok", "{{twice}}", '{"inner": 1}', "kids' room", "(aside)",
]  # fmt: skip
KEYS = ["name", "item_count", "note", "tags", "ship_to", "price", "is_open", "메모", "result", "properties"]
NUMBERS = [0, 7, -12, 250, 73920184756102938471, 0.5, -3.25, 1e-7, 6.02e23]

SYNTAX_FAULTS = [
    "single_quotes", "curly_quotes", "bare_keys", "bare_values", "trailing_commas", "missing_commas",
    "doubled_commas", "comments", "python_literals", "tuples", "raw_controls", "inner_quotes", "bad_escapes",
    "full_width", "template_braces", "invisible", "repeated_key",
]  # fmt: skip
SHAPE_FAULTS = ["numbers_as_strings", "key_case"]
WHOLE_FAULTS = [
    "wrapper",
    "missing_closers",
    "surplus_closer",
    "encoded",
    "twice",
    "fence",
    "prose",
    "think",
    "tags",
]


def random_value(rng, depth=0):
    kind = rng.random() * (0.4 if depth == 0 else 1) + (0.4 if depth > 3 else 0)
    if kind < 0.27:
        return {key: random_value(rng, depth + 1) for key in rng.sample(KEYS, rng.randint(not depth, 4))}
    if kind < 0.4:
        return [random_value(rng, depth + 1) for _ in range(rng.randint(not depth, 3))]
    if kind < 0.8:
        return " ".join(rng.choices(PIECES, k=rng.choice([1, 1, 2, 3])))
    return rng.choice([*NUMBERS, True, False, None])


def schema_of(value):
    if isinstance(value, dict):
        properties = {key: schema_of(item) for key, item in value.items()}
        return {"type": "object", "properties": properties, "additionalProperties": False}
    if isinstance(value, list):
        return (
            {"type": "array", "prefixItems": [schema_of(item) for item in value]}
            if value
            else {"type": "array"}
        )
    names = {str: "string", bool: "boolean", int: "integer", float: "number", type(None): "null"}
    return {"type": names[type(value)]}


def damaged(value, faults, rng):
    text = _write(value, faults, rng, rng.choice([" ", "\n"]))
    if "wrapper" in faults:
        text = f'{{"output": {text}}}'
    if "missing_closers" in faults:
        text = text[:-1]
    elif "surplus_closer" in faults:
        text += rng.choice("}]")
    if "encoded" in faults:
        text = json.dumps(text)
    if "twice" in faults and "missing_closers" not in faults:
        text = f"{text}\nOnce more:\n{text}"
    if "fence" in faults:
        text = f"```{rng.choice(['json', '', 'JSON', 'python'])}\n{text}\n```"
    if "tags" in faults:
        text = f"<answer>{text}</answer><|im_end|>"
    if "prose" in faults:
        text = f"As [1] says, with {{name}} filled in:\n{text}\n\nI hope that it's what you need."
    if "think" in faults:
        text = f'{rng.choice(["<think>", ""])}Perhaps {{"name": "draft"}}.\n</think>\n{text}'
    return text


def _write(value, faults, rng, space):
    def has(fault):
        return fault in faults and rng.random() < 0.7

    def joined(opener, entries, closer):
        text = ""
        for index, entry in enumerate(entries):
            comma = "，" if has("full_width") else ",," if has("doubled_commas") else ","
            wanted = has("trailing_commas") if index == len(entries) - 1 else not has("missing_commas")
            text += space + "\u200b" * has("invisible") + entry + (comma if wanted else "")
            text += rng.choice([" // a } note\n", " /* it's ] */", "  # see\n"]) if has("comments") else ""
        return opener + text + space * bool(entries) + closer

    if isinstance(value, dict):
        entries = []
        for key, item in value.items():
            name = key.replace("_", " ").title() if has("key_case") else key
            name = name if has("bare_keys") else _string(name, has)
            entry = f"{name}{'：' if has('full_width') else ': '}{_write(item, faults, rng, space)}"
            entries += [entry] * (1 + has("repeated_key"))
        return joined("{{", entries, "}}") if "template_braces" in faults else joined("{", entries, "}")
    if isinstance(value, list):
        entries = [_write(item, faults, rng, space) for item in value]
        if len(entries) > 1 and "missing_commas" not in faults and has("tuples"):
            return joined("(", entries, ")")
        return joined("[", entries, "]")
    if isinstance(value, str):
        return (
            value
            if value in ("plain", "two words", "안녕하세요") and has("bare_values")
            else _string(value, has)
        )
    if value is not None and has("numbers_as_strings"):
        return f'"{json.dumps(value)}"'
    return repr(value) if has("python_literals") else json.dumps(value)


def _string(text, has):
    body = json.dumps(text, ensure_ascii=False)[1:-1]
    if has("raw_controls") and "\\\\" not in body:
        body = body.replace("\\n", "\n").replace("\\t", "\t")
    if has("bad_escapes"):
        body = body.replace("\\\\U", "\\U").replace("\\\\d", "\\d").replace("_", "\\_")
    if has("single_quotes"):
        body = body.replace('\\"', '"')
        return "'" + (body if has("inner_quotes") else body.replace("'", "\\'")) + "'"
    if has("inner_quotes"):
        body = body.replace('\\"', '"')
    return f"“{body}”" if has("curly_quotes") else f'"{body}"'
