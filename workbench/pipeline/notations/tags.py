"""Pairs the XML-like tags in a reply. No entity is expanded and nothing is fetched."""

import re
from collections import Counter
from typing import NamedTuple

from workbench.pipeline.parsing.limits import Budget

TAG_PREFIX = r"(?:\]<\]minimax\[>\[)?"  # MiniMax M3 writes this token before every tag.
NAME = r"[^\W\d][\w.:-]{0,100}+"
_TAG = re.compile(
    rf"{TAG_PREFIX}<(?:(?P<slash>/)?(?P<name>{NAME})(?P<attributes>\s[^<>]{{0,500}}?)?(?P<empty>/)?>"
    r"|!\[CDATA\[.*?(?:\]\]>|\Z)|!--.*?(?:-->|\Z))",
    re.DOTALL,
)


class Element(NamedTuple):
    name: str
    attributes: str
    start: int
    inner_start: int
    inner_end: int
    end: int
    children: list["Element"]


class Place(NamedTuple):
    siblings: list[Element]
    position: int  # The element's index among its siblings.
    parent: Element | None


class Tags(NamedTuple):
    places: dict[int, Place]  # Every closed element, by its start.
    first_unclosed: int  # The start of the first tag that is never closed, or the length of the text.


def read_tags(text: str, budget: Budget) -> Tags:
    """An opening tag that is never closed, such as `<br>`, and a closing tag that matches none are text."""
    places: dict[int, Place] = {}
    finished: list[Element] = []  # Elements whose parent is not known yet.
    opened: list[tuple[re.Match[str], int]] = []  # With the length of `finished` at the time.
    open_names = Counter[str]()

    def adopt(children: list[Element], parent: Element | None) -> None:
        for position, child in enumerate(children):
            places[child.start] = Place(children, position, parent)

    for tag in _TAG.finditer(text):
        budget.spend(2)
        name, (start, end) = tag["name"], tag.span()
        if tag["empty"]:
            finished.append(Element(name, tag["attributes"] or "", start, end, end, end, []))
        elif name and not tag["slash"]:
            opened.append((tag, len(finished)))
            open_names[name] += 1
        elif open_names[name]:
            while True:
                opening, first_child = opened.pop()
                open_names[opening["name"]] -= 1
                if opening["name"] == name:
                    break
            children = finished[first_child:]
            element = Element(name, opening["attributes"] or "", *opening.span(), start, end, children)
            adopt(children, element)
            finished[first_child:] = [element]
    adopt(finished, None)
    return Tags(places, opened[0][0].start() if opened else len(text))
