"""Gemma's calls: `call:water{zone:<|"|>lawn<|"|>,minutes:5}`. FunctionGemma writes `<escape>` for `<|"|>`.

The text between two delimiters is a string, exactly as written. The rest is read as JSON with bare keys.
"""

import re
from functools import partial

from workbench.pipeline.notations.base import Found, ReplyText, quote, unfinished, unreadable
from workbench.pipeline.parsing import lexicon as lex
from workbench.pipeline.parsing.decoding import read_encoded

_DELIMITER = r'<\|"\|>|<escape>'
_DAMAGED = rf"""{_DELIMITER}|<\|\\?["']\|?>?|"\|>"""  # With a character missing, added or changed.
_HALF_DELIMITED = r'"[^"]*+(?<=<\|)"\|>'  # A string that opens with a plain quote.
GEMMA_STRING = rf"(?P<delimiter>{_DELIMITER})(?P<content>.*?)(?P=delimiter)"
START = re.compile(
    rf"\{{\{{?(?=\s*+(?:\"?[^\W\d][\w$.-]{{0,100}}+\"?\s*+(?:[:=]|{_DELIMITER})|{_DELIMITER}))"
)

_TOKEN = re.compile(
    rf"{GEMMA_STRING}|(?P<unclosed>{_DAMAGED})|(?!{_HALF_DELIMITED}){lex.STRING}?|[{{}}\[\]]",
    re.DOTALL,
)
_END_MARKER = r"<tool_call\|>|<end_function_call>"
_CALL = re.compile(rf"(?:{_DAMAGED}|[^\\<])++(?:(?P<closed>(?={_END_MARKER}))|(?<=\}})\Z)")
_KEY = re.compile(r"(?<=[{,])([^\W\d]\w*+)(?:[:=]++|\Z)")
_MORE_MEMBERS = re.compile(r"[}\]]*+,\s*+(?:\w++:|\{)")
_AROUND_A_KEY = re.compile(r'\w",\w++:[^"]*+" [,}]')
_VALUE_BEFORE_KEY = re.compile(r"(?<=:)(?:[\d.]++|true|false)(?=[a-z_]{2,}+:)")


def read(source: ReplyText, opening: re.Match[str]) -> Found | None:
    text, start = source.text, opening.start()
    pieces: list[str] = []
    position, depth = start, 0
    for token in _TOKEN.finditer(text, start):
        source.budget.spend(2)
        if token["unclosed"]:
            return _damaged_call(source, start) or unfinished(start, source, "inside a string")
        if token["delimiter"]:
            pieces += [_between_strings(text[position : token.start()]), quote(token["content"]), " "]
            position = token.end()
        if not (depth := depth + lex.nesting(token[0])):
            if pieces and _MORE_MEMBERS.match(text, token.end()):
                break  # A closing bracket too many.
            if not pieces:
                return None  # With no delimited string in it, the JSON reader can read it as it is.
            as_json = "".join([*pieces, _between_strings(text[position : token.end()])])
            whole = Found(start, token.end(), partial(_repaired, as_json, source))
            # Where two delimiters are missing, the others pair up around a key.
            return (_damaged_call(source, start) if _AROUND_A_KEY.search(as_json) else None) or whole
    if not pieces:
        return None
    return _damaged_call(source, start) or unfinished(start, source, "inside a call")


def _between_strings(text: str) -> str:
    if "'" in text or '"' in text:
        return text  # It holds a string in plain quotes, which must not change.
    return _VALUE_BEFORE_KEY.sub(r"\g<0>,", _KEY.sub(r"\1:", text))


def _damaged_call(source: ReplyText, start: int) -> Found | None:
    """A call that lacks its last brace, or whose delimiters do not pair up: they are repaired as quotes."""
    if not (call := _CALL.match(source.text, start)):
        return None
    as_json = _KEY.sub(r'"\1":', re.sub(rf"(?:{_DAMAGED})++", '"', call[0]))
    if as_json.count("{") > as_json.count("}"):
        as_json += "}"
    return Found(start, call.end(), partial(_repaired, as_json, source), closed=call["closed"] is not None)


def _repaired(text: str, source: ReplyText) -> str:
    reading = read_encoded(text, source.budget, tolerant=True)
    # Delimited strings are exact, so a quote that needs repair shows that a delimiter is missing.
    if (
        not reading
        or reading.repairs & {"inner_quotes", "comments"}
        or reading.repairs >= {"quotes", "closers"}
    ):
        raise unreadable("its keys, values and string delimiters do not pair up")
    return reading.json
