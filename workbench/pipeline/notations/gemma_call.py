"""Gemma's calls: `call:water{zone:<|"|>lawn<|"|>,minutes:5}`. FunctionGemma writes `<escape>` for `<|"|>`.

The text between two delimiters is a string, exactly as written. The rest is read as JSON with bare keys.
"""

import re
from functools import partial

from workbench.pipeline.notations.base import Found, Source, quote, unfinished, unreadable
from workbench.pipeline.parsing import lexicon as lex
from workbench.pipeline.parsing.decoding import read_encoded

_DELIMITER = r'<\|"\|>|<escape>'
GEMMA_STRING = rf"(?P<delimiter>{_DELIMITER})(?P<content>.*?)(?P=delimiter)"
START = re.compile(rf"\{{(?=\s*+(?:[^\W\d][\w$.-]{{0,100}}+\s*+:|{_DELIMITER}))")

_TOKEN = re.compile(
    rf"{GEMMA_STRING}|(?P<unclosed>{_DELIMITER})|{lex.STRING}?|(?P<opener>[{{\[])|(?P<closer>[}}\]])",
    re.DOTALL,
)
_CALL_WITHOUT_QUOTES = re.compile(rf'(?:{_DELIMITER}|[^"\\<])++(?<=\}})(?=<tool_call\|>|<end_function_call>)')


def read(source: Source, opening: re.Match[str]) -> Found | None:
    text, start = source.text, opening.start()
    pieces: list[str] = []
    position, depth = start, 0
    for token in _TOKEN.finditer(text, start):
        source.budget.spend(2)
        if token["unclosed"]:
            return _with_a_stray_delimiter(source, start)
        if token["delimiter"]:
            pieces += [text[position : token.start()], quote(token["content"]), " "]
            position = token.end()
        if token["opener"]:
            depth += 1
        elif token["closer"]:
            depth -= 1
        if not depth:
            as_json = "".join([*pieces, text[position : token.end()]])
            # With no delimited string in it, the JSON reader can read it as it is.
            return Found(start, token.end(), partial(_repaired, as_json, source)) if pieces else None
    return unfinished(start, source, "inside a call") if pieces else None


def _with_a_stray_delimiter(source: Source, start: int) -> Found:
    """Where the delimiters are the only quotes, one that is missing or doubled is repaired as a quote is."""
    if not (call := _CALL_WITHOUT_QUOTES.match(source.text, start)):
        return unfinished(start, source, "inside a string")
    as_json = re.sub(rf"(?:{_DELIMITER})++", '"', call[0])
    return Found(start, call.end(), partial(_repaired, as_json, source))


def _repaired(text: str, source: Source) -> str:
    reading = read_encoded(text, source.budget, tolerant=True)
    # Delimited strings are exact, so a quote that needs repair shows that a delimiter is missing.
    if not reading or reading.repairs & {"inner_quotes", "comments", "closers"}:
        raise unreadable("its keys, values and string delimiters do not pair up")
    return reading.json
