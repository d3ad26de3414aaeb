"""A tool call with one XML-like tag for each argument. The value between the tags is raw text.

    <parameter=zone>lawn</parameter>                         Qwen, Seed, Nemotron
    <parameter name="zone">lawn</parameter>                  Claude, MiniMax, Step, DeepSeek (DSML)
    <arg_key>zone</arg_key><arg_value>lawn</arg_value>       GLM, LongCat, Hunyuan

Only the parameters are read here. The tags of the call around them are removed by `extract`.
"""

import re
import textwrap
from typing import NamedTuple

from workbench.core.words import fold
from workbench.pipeline.notations.base import (
    TAG_PREFIX,
    Found,
    ReplyText,
    failing,
    object_json,
    quote,
    typed,
    unfinished,
    unreadable,
)
from workbench.pipeline.notations.xml_elements import inner_json, without_cdata

_NAMESPACE = r"(?:[\w.-]{1,20}+:| ?[｜|]{1,2}\s?DSML\s?[｜|]{1,2}\s?)?"
_PARAMETER = rf"{_NAMESPACE}(?:parameter|param|argument|arg)"
_KEY, _VALUE = (rf"(?:[a-z]{{1,20}}_)?arg_{part}(?::\w{{1,20}}+)?>" for part in ("key", "value"))
# Of the three tags before a value in GLM's notation, one may be missing, misnamed or doubled.
_AFTER_KEY = rf"(?:(?:(?:</?{_KEY}|</{_VALUE})\s*+)*+(?:<{_VALUE})++|</{_KEY}(?!\s*+(?:[<>]|{_VALUE})))"
_BEFORE_NAME = (
    rf'(?:<{_PARAMETER}(?: ?=|\s++(?:type="\w++"\s++)?(?:name|key)\s*+=\s*+)'
    r"|<parameter[ >](?=\w++>\n)|(?<=\n)parameter=(?=\w++>\n))"  # Its = or its < is missing.
)
_AFTER_NAME = r"""(?:(?<=\w)(?=\n)|(?P<attributes>[^<>]{0,200}+)>(?:>(?=\n))?|(?<=")(?=\w[^<>]*+</))"""
_OPENING = (
    rf"""{TAG_PREFIX}(?:{_BEFORE_NAME}["']?(?P<name>[^<>="'\n]{{1,200}}+)["']?+{_AFTER_NAME}"""
    rf"|<(?:{_KEY}(?:<{_KEY})?|{_VALUE}(?=\w++</{_KEY}\s*+<{_VALUE}))(?P<key>[^<>]{{1,200}}+){_AFTER_KEY})"
    rf"|(?<![\w.-])(?P<unopened>[\w.-]{{1,200}}+)</{_KEY}\s*+<{_VALUE}"
)
# Among parameters, one may be written as an element: <zone>lawn</zone>.
_ELEMENT = r"<(?!(?:tool_|function_)?name>)(?P<element>\w{1,100}+)>"
_BESIDE_PARAMETER = rf"[^<]{{1,2000}}+(?:</parameter>|</(?P=element)>\s*+<{_PARAMETER}[= ])"
START = re.compile(rf"{_OPENING}|{_ELEMENT}(?={_BESIDE_PARAMETER})")
_NEXT_OPENING = re.compile(rf"{_OPENING}|{_ELEMENT}")

_CLOSING = rf"{TAG_PREFIX}(?:(?<=\n)<)?</(?:{_PARAMETER}(?:(?:\d|=\w++)?\s*+/?>|(?=\n))|{_VALUE})"
_CALL_ENDS = (
    rf"{TAG_PREFIX}</{_NAMESPACE}\w{{0,20}}?(?:function|invoke|tool_call|tool_use|tool)\w{{0,10}}+(?::\w++)?>"
)


def _value_ends(closing: str) -> re.Pattern[str]:
    return re.compile(rf"(?P<closing>(?:{closing})(?:\s*+{_CLOSING})*+)|(?P<call>{_CALL_ENDS})|{_OPENING}")


_VALUE_ENDS = _value_ends(_CLOSING)
_AFTER_CLOSING, _AT_CALL_END = re.compile(rf"(?:{_CLOSING}|</{_KEY})\s*+\Z"), re.compile(_CALL_ENDS)
_AFTER_LAST = re.compile(rf"\s*+(?:(?P<closed>(?!{_CLOSING}){TAG_PREFIX}</[^<>]{{1,60}}+>)|\Z|```|<[|｜])")
_MISNAMED_CLOSING = re.compile(r"</([\w:-]++)>\s*+\Z")
_DAMAGED_CLOSING = re.compile(r"(?:<?/++|<)(?:parameter|arg_value)>?\s*+\Z")
_CLOSED_CALL_NAME = re.compile(rf"<tool_call>([\w.-]++)</(?:{_KEY}|{_VALUE})\Z")
_SPACE = re.compile(r"\s*+")
_OWN_LINES = re.compile(r"[ \t]*+\r?\n(.*?)(?:\r?\n([ \t]*+))?", re.DOTALL)


class _Parameter(NamedTuple):
    name: str
    start: int
    end: int
    is_string: bool  # DSML marks a value with string="true".


def read(source: ReplyText, first: re.Match[str]) -> Found | None:
    text, start = source.text, first.start()
    before = source.line_before(start).rstrip()
    if first["element"] and not source.declares(first["element"]):
        return None
    if before[-1:].isalnum() and ">" not in before and " " in before:
        return None  # A tag that a sentence mentions.
    if _AFTER_CLOSING.search(text, max(0, start - 60), start) and not _after_call_name(before, source):
        return _broken(source, start, "a parameter lacks its opening tag or its value")
    parameters = []
    opening: re.Match[str] | None = first
    while opening:
        source.budget.spend(8)
        if not (name := _name(opening, source)):
            return _broken(source, start, "a parameter lacks its opening tag")
        if opening[0].endswith("/>") and opening["attributes"]:
            return _broken(source, start, f"the tag of {name} holds no value")
        ends = _VALUE_ENDS if not opening["element"] else _value_ends(rf"</{name}>|{_CLOSING}")
        if not (ending := ends.search(text, opening.end())):
            return unfinished(start, source, f"inside the parameter {name}")
        value_end, end = ending.span()
        if not ending["closing"]:  # Models leave out the closing tag, or give it another name.
            end, value = value_end, text[opening.end() : value_end]
            if not value.strip() and ending["name"] == name:
                opening = START.match(text, end)  # The opening tag was doubled.
                continue
            if (length := _length_before_other_tag(value)) is not None:
                value_end = opening.end() + length
            elif not (ending["call"] or _ends_without_tag(value, ending, source)):
                return _broken(source, start, f"the parameter {name} is never closed")
            elif value.endswith("\n\n"):  # The tag's own line is still there.
                value_end -= 1
        is_string = 'string="true"' in (opening["attributes"] or "")
        parameters.append(_Parameter(name, opening.end(), value_end, is_string))
        following = _SPACE.match(text, end)
        opening = _NEXT_OPENING.match(text, following.end() if following else end)
        if opening and opening["element"] and not source.declares(opening["element"]):
            break
    if not (after := _AFTER_LAST.match(text, end)):
        if text[end:].lstrip().startswith("<") and ">" not in text[end:]:
            return unfinished(start, source, "inside a tag")
        return _broken(source, start, f"the text after the parameter {name} is not a parameter")
    stray = _VALUE_ENDS.search(text, after.end(), after.end() + 2000)
    if stray and stray["closing"]:
        return _broken(source, start, f"it is not clear where the parameter {name} ends", stray.end())

    def to_json() -> str:
        return object_json((parameter.name, _value(parameter, source)) for parameter in parameters)

    return Found(start, end, to_json, closed=bool(after["closed"]))


def _after_call_name(before: str, source: ReplyText) -> bool:
    """Whether the closing tag at the end of this text follows the function's name, not a key or a value."""
    name = _CLOSED_CALL_NAME.search(before)
    return name is not None and not any(fold(name[1]).endswith(key) for key in source.outline.keys)


def _name(opening: re.Match[str], source: ReplyText) -> str | None:
    """A key that lacks its opening tag must be declared. It may be joined to the name of the function."""
    if not (word := opening["unopened"]):
        return (opening["name"] or opening["key"] or opening["element"]).strip()
    if source.declares(word):
        return word
    endings = [word[at:] for at in range(1, len(word)) if word[at - 1 : at + 1].isalnum()]
    declared = list(filter(source.declares, endings))
    follows_call_tag = source.line_before(opening.start()).endswith("tool_call>")
    return declared[0] if follows_call_tag and len(declared) == 1 else None


def _length_before_other_tag(value: str) -> int | None:
    """Where the value ends, if its closing tag is damaged or has another name."""
    near_end = max(0, len(value) - 100)
    if damaged := _DAMAGED_CLOSING.search(value, near_end):
        return damaged.start()
    misnamed = _MISNAMED_CLOSING.search(value, near_end)
    return misnamed.start() if misnamed and f"<{misnamed[1]}" not in value else None


def _ends_without_tag(value: str, following: re.Match[str], source: ReplyText) -> bool:
    """Whether the tag that follows begins the next parameter, and is not mentioned in this one's text."""
    if not value.strip() or following["unopened"]:
        return False
    if value.rstrip(" \t").endswith("\n"):
        return True
    return value[-1] not in " `\"'" and source.declares(following["name"] or following["key"])


def _broken(source: ReplyText, start: int, reason: str, reach: int = 0) -> Found:
    """The rest of the call is skipped, so that no JSON inside it is taken for the answer."""
    ending = _AT_CALL_END.search(source.text, reach or start)
    return failing(start, ending.start() if ending else len(source.text), unreadable(reason))


def _value(parameter: _Parameter, source: ReplyText) -> str:
    text, field = source.text[parameter.start : parameter.end], source.root.child(parameter.name)
    if parameter.is_string:
        return quote(text)
    if (literal := without_cdata(text)) is not None:
        return typed(literal, field, source)
    return inner_json(parameter.start, parameter.end, field, source) or typed(_unpadded(text), field, source)


def _unpadded(text: str) -> str:
    """Remove the line break or space that only sets a value off from its tags. Other whitespace stays."""
    if lines := _OWN_LINES.fullmatch(text):
        return textwrap.dedent(lines[1]) if lines[2] else lines[1]
    if text.startswith(" ") and text.endswith(" "):
        return text[1:-1]
    return text.removesuffix("\n").removesuffix("\r")
