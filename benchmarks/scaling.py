"""Time and memory for every kind of fault as a reply grows, and for replies past the limits.

    uv run python benchmarks/scaling.py [KIND ...]

Each kind runs in a process of its own, so that its peak memory is its own. Times include the steps.
"""

import json
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor

from workbench import Pipeline

SIZES = (10_000, 100_000, 1_000_000, 2_090_000)
ROW = {
    "type": "object",
    "properties": {"item_name": {"type": "string"}, "count": {"type": "integer"}},
    "required": ["item_name"],
}
SCHEMA = {"type": "array", "items": ROW}
GOOD = '{"item_name": "brass valve", "count": 12}'

# Each kind: what comes first, what is repeated to fill the size, and what comes last.
KINDS = {
    "valid": ("[", GOOD + ",\n", GOOD + "]"),
    "fence and prose": ("Here:\n```json\n[", GOOD + ",\n", GOOD + "]\n```\nDone."),
    "long reasoning": ("<think>", f"Perhaps {GOOD}. ", f"</think>[{GOOD}]"),
    "braces in prose": ("", "text {x} and [y] ", f"[{GOOD}]"),
    "citations": ("", "as the guide says [1], ", f"\n[{GOOD}]"),
    "same value again": ("", f"[{GOOD}]\nor\n", ""),
    "single quotes": ("[", "{'item_name': 'brass valve', 'count': 12},\n", "]"),
    "curly quotes": ("[", "{“item_name”: “brass valve”, “count”: 12},\n", "]"),
    "no quotes": ("[", "{item_name: brass valve, count: 12},\n", "]"),
    "missing commas": ("[", '{"item_name": "brass valve" "count": 12}\n', "]"),
    "comments": ("[", GOOD + ", // one more row\n", "]"),
    "literals": ("[", '{"item_name": "brass valve", "count": None},\n', "]"),
    "raw newlines": ('[{"item_name": "', "one more line\n", '"}]'),
    "inner quotes": ('[{"item_name": "', 'a "quoted" word, ', 'end"}]'),
    "invalid escapes": ('[{"item_name": "', "match \\d and \\w ", 'end"}]'),
    "full-width": ("[", '{"item_name"："黄铜阀门"，"count"：12}，\n', "]"),
    "template braces": ("[", "{" + GOOD + "},\n", "]"),
    "mismatched closers": ("[", '{"item_name": "valve", "tags": ["a"}, "count": 12},\n', "]"),
    "missing closers": ("[", GOOD + ",\n", GOOD[:-1]),
    "repeated keys": ("[", '{"item_name": "brass valve", "count": 12, "count": 12},\n', GOOD + "]"),
    "JSON Lines": ("", GOOD + "\n", ""),
    "encoded": ('"[', json.dumps(GOOD)[1:-1] + ", ", json.dumps(GOOD)[1:-1] + ']"'),
    "escaped": ("[", json.dumps(GOOD)[1:-1] + ", ", json.dumps(GOOD)[1:-1] + "]"),
    "spelled newlines": ("[", GOOD + ",\\n", GOOD + "]"),
    "shape": ('{"result": [', '{"itemName": "brass valve", "count": "12"},\n', GOOD + "]}"),
    "does not fit": ("[", '{"count": "twelve"},\n', GOOD + "]"),
    "cut off": ("[", GOOD + ",\n", '{"item_name": "bra'),
    "dense: numbers": ("[", "1,", "1]"),
    "dense: bare words": ("[", "a,", "]"),
    "dense: open strings": ("", '{"a": "x "y} ', ""),
    "dense: open comments": ("", "{'a':1}/*", ""),
    "dense: quotes": ('[{"item_name": "', '"/*', ""),
    "dense: triple quotes": ('[{"item_name": "', 'x """ ', ""),
    "dense: half pairs": ('[{"item_name": "', '„a", b ', ""),
    "dense: escaped openers": ("", '{\\" "', ""),
    "dense: wrapper tags": ("", "<analysis>{ ", ""),
    "dense: brackets": ("", "[", ""),
    "dense: braces": ("", "{", ""),
    "dense: braces in comments": ("", "{/*", ""),
    "dense: closers": ("[1", "}", ""),
    "dense: tags": ("", "</think>", ""),
    "dense: spaces": ("{'a': 'b'", " ", "x"),
    "dense: different values": ("", None, ""),
}

# These are read against an object that holds the list, since a call's arguments are an object.
ORDER = {"type": "object", "properties": {"note": {"type": "string"}, "rows": SCHEMA}}
NOTATION_KINDS = {
    "XML parameter: JSON": ("<function=f><parameter=rows>[", GOOD + ",", GOOD + "]</parameter></function>"),
    "XML parameter: text": ("<function=f><parameter=note>", "a < b, {x} ", "</parameter></function>"),
    "XML elements": ("<rows>", "<row><item_name>valve</item_name><count>12</count></row>\n", "</rows>"),
    "YAML": ("rows:\n", "- item_name: brass valve\n  count: 12\n", ""),
    "YAML in a fence": ("```yaml\nrows:\n", "- {item_name: a, count: 1}\n", "```"),
    "field markers": ("[[ ## rows ## ]]\n[", GOOD + ",", GOOD + "]\n[[ ## completed ## ]]"),
    "Python call": ("[f(rows=[", "{'item_name': 'brass valve', 'count': 12}, ", "])]"),
    "Gemma call": ("call:f{rows:[", '{item_name:<|"|>brass valve<|"|>,count:12},', "]}"),
    "no outer braces": ('"rows": [', GOOD + ",\n", GOOD + "]"),
    "HTML entities": ("{&quot;rows&quot;: [", GOOD.replace('"', "&quot;") + ",", "]}"),
    "LaTeX": ('{"note": "', "\\frac{\\alpha}{2} ", '"}'),
    "content blocks": ("[", '{"type": "thinking", "thinking": "Hm."},', '{"type": "text", "text": "{}"}]'),
    "children of a record": ("**Note:** x\n**Rows:**\n", f"- {GOOD}\n", ""),
    "dense: parameters": ("", "<parameter=note>", ""),
    "dense: calls": ("", "<function=f><parameter=note>x</parameter></function>", ""),
    "dense: call openers": ('<tool_call>{"note": "x"}', "call:<function=", ""),
    "dense: open tags": ("", "<note x>a <rows>", ""),
    "dense: other elements": ("", "<p>a</p>", ""),
    "dense: markers": ("", "[[ ## note ## ]]</think>", ""),
    "dense: open calls": ("", "f(x=", ""),
    "dense: open call strings": ("", "a f(x=\\\"\\' ", ""),
    "dense: open docstrings": ("", 'a f(x=\\""" ") ', ""),
    "dense: Gemma quotes": ("{a:<escape>x<escape>", '\\" ', ""),
    "dense: thousands": ("<parameter=note>1,000", '\\" ', "</parameter>"),
    "dense: call arguments": ("f(rows=[", "1,", "])"),
    "dense: Gemma keys": ("<escape>", "{a:", ""),
    "dense: YAML fences": ("", "```yaml\nnote: x\n```\n", ""),
    "dense: YAML flow": ("```yaml\nrows: [", "a,", "]\n```"),
    "dense: labels": ("", "a: b\n", ""),
    "dense: entities": ("", "{&quot;", ""),
    "dense: paths": ('{"note": "', "a\\d", '"}'),
    "dense: channels": ("", "<|channel|>commentary to=functions.f", ""),
}
KINDS |= NOTATION_KINDS


def reply(kind, size):
    head, unit, tail = KINDS[kind]
    if unit is None:
        return " and ".join(f'{{"n": {number}}}' for number in range(size // 18))
    return head + unit * ((size - len(head + tail)) // len(unit)) + tail


def seconds(pipeline, text):
    started = time.perf_counter()
    trace = pipeline.repair(text, "stop")
    assert trace.steps
    return time.perf_counter() - started, "ok" if trace.ok else trace.problems[0].cause


def measure(kind):
    pipeline = Pipeline(ORDER if kind in NOTATION_KINDS else SCHEMA)
    seconds(pipeline, reply(kind, 1_000))
    results = [seconds(pipeline, reply(kind, size)) for size in SIZES]
    return results, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def main():
    print(f"{'kind':24}    10 KB   100 KB     1 MB     2 MB  growth  peak MB  verdicts")
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        kinds = sys.argv[1:] or KINDS
        for kind, (results, peak) in zip(kinds, pool.map(measure, kinds), strict=True):
            times = " ".join(f"{elapsed:8.3f}" for elapsed, _ in results)
            growth = results[2][0] / results[1][0]  # 10 is linear.
            verdicts = " ".join(verdict for _, verdict in results)
            print(f"{kind:24} {times} {growth:7.1f} {peak:8.0f}  {verdicts}", flush=True)
    for name, text in {"over 2 MB": "[" + "1," * 2_000_000, "201 deep": "[" * 201 + "]" * 201}.items():
        elapsed, verdict = seconds(Pipeline(SCHEMA), text)
        print(f"{name:24} {elapsed:8.4f}  {verdict}")


if __name__ == "__main__":
    main()
