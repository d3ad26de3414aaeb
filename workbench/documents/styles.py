"""What a page's CSS does to its text: it hides some, and sets some apart that the tags run together."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import soupsieve
import tinycss2
from bs4 import BeautifulSoup, Tag

_HIDING = {"display": ("none",), "visibility": ("hidden", "collapse")}
_MENTION = re.compile("|".join(_HIDING), re.IGNORECASE)
_ROW_CLASSES = {
    "flex",
    "d-flex",
    "inline-flex",
    "grid",
}  # Of Tailwind and Bootstrap, whose files are not at hand.


class _Declaration(NamedTuple):
    name: str
    value: str
    rank: tuple[bool, bool]  # Whether it is `!important`, and whether it stands on the tag itself.


def apply_styles(soup: BeautifulSoup) -> None:
    """A script shows a hidden `html` or `body` once the page has loaded, so those stay."""
    tags = [tag for tag in soup.find_all(name=True) if tag.name not in ("html", "body")]
    declared = _declared(soup, tags)
    for tag in tags:
        own = declared.get(id(tag), [])
        displays = " ".join(each.value for each in own if each.name == "display")
        if tag.has_attr("hidden") or _hides(own, "display"):
            tag.extract()
        elif _hides(own, "visibility") and not _shows_a_part(tag, declared):
            tag.clear()  # It keeps its place, as an empty cell.
            tag.attrs.pop("alt", None)
        elif tag.name not in ("td", "th", "tr", "li"):
            if re.search("flex|grid", displays) or _ROW_CLASSES.intersection(tag.get_attribute_list("class")):
                for child in tag.find_all(name=True, recursive=False):
                    _set_apart(child)
            if re.search("block|flex|grid|table", displays) and tag.parent:
                _set_apart(tag)


def _set_apart(tag: Tag) -> None:
    tag.insert_before(" ")
    tag.insert_after(" ")


def _hides(declarations: list[_Declaration], name: str) -> bool:
    """Where two rules of one rank disagree, the text is kept: to lose it is the worse mistake."""
    ranked = [(each.rank, each.value not in _HIDING[name]) for each in declarations if each.name == name]
    return bool(ranked) and not max(ranked)[1]


def _shows_a_part(tag: Tag, declared: dict[int, list[_Declaration]]) -> bool:
    return any(each.value == "visible" for part in tag.descendants for each in declared.get(id(part), ()))


def _declared(soup: BeautifulSoup, tags: list[Tag]) -> dict[int, list[_Declaration]]:
    """By the `id` of each tag, since two tags with the same content are equal."""
    declared: dict[int, list[_Declaration]] = defaultdict(list)
    by_name: dict[str, list[Tag]] = defaultdict(list)  # A framework has thousands of rules, and few apply.
    for tag in tags:
        for name in {tag.name, *tag.get_attribute_list("class"), *tag.get_attribute_list("id")}:
            by_name[name].append(tag)
        if _MENTION.search(style := str(tag.get("style"))):
            declared[id(tag)] += _declarations(style, is_inline=True)
    for sheet in soup.find_all("style"):
        is_certain = sheet.get("media", "all") in ("all", "screen") and not sheet.find_parent("noscript")
        if _MENTION.search(css := sheet.string or ""):
            for selector, declarations in _rules(css, is_certain=is_certain):
                for tag in _matching(selector, by_name, tags):
                    declared[id(tag)] += declarations
    return declared


def _rules(css: Any, *, is_certain: bool) -> Iterator[tuple[list[Any], list[_Declaration]]]:
    """A rule for some screens only, or for print, may show text but does not hide it."""
    for rule in tinycss2.parse_stylesheet(css, skip_comments=True, skip_whitespace=True):
        if rule.type == "at-rule" and rule.content:
            yield from _rules(rule.content, is_certain=is_certain and rule.lower_at_keyword == "layer")
        elif rule.type == "qualified-rule":
            found = _declarations(rule.content, is_inline=False)
            if found := [each for each in found if is_certain or each.value not in _HIDING[each.name]]:
                commas = [at for at, token in enumerate(rule.prelude) if token == ","]
                for before, end in zip([-1, *commas], [*commas, None], strict=True):
                    yield rule.prelude[before + 1 : end], found


def _declarations(css: Any, *, is_inline: bool) -> list[_Declaration]:
    return [
        _Declaration(
            each.lower_name, tinycss2.serialize(each.value).strip().lower(), (each.important, is_inline)
        )
        for each in tinycss2.parse_blocks_contents(css)
        if each.type == "declaration" and each.lower_name in _HIDING
    ]


def _matching(selector: list[Any], by_name: dict[str, list[Tag]], tags: list[Tag]) -> list[Tag]:
    """Only tags with the last class, id or tag name of the selector's subject are tried."""
    candidates = tags
    for before, token in zip([" ", *selector], selector, strict=False):
        if token.type == "whitespace":
            continue
        if before in (">", "+", "~") or getattr(before, "type", "") == "whitespace":
            candidates = tags
        if token.type == "hash" or (token.type == "ident" and before == "."):
            candidates = by_name.get(token.value, [])
        elif token.type == "ident" and before != ":":
            candidates = by_name.get(token.lower_value, [])
    # Such as `::before`, which is no tag.
    with suppress(soupsieve.SelectorSyntaxError, NotImplementedError):
        return (
            list(filter(soupsieve.compile(tinycss2.serialize(selector)).match, candidates))
            if candidates
            else []
        )
    return []
