"""HTML, messages and labels whose text stays text. Streamlit's own are Markdown, which can load images."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import streamlit as st

from workbench.core.values import printable
from workbench.errors import WorkbenchError
from workbench.render.markup import Level, escape, notice

_PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~]")
_FLAG_SENTENCE = re.compile(r"(?<=\. )[^.]*--(?:fresh|resume)\b[^.]*\.")


def show_html(fragment: str) -> None:
    """Show HTML built with `render.markup` (badge, table, code, notice …). Its text must be escaped."""
    # st.html dedents its argument, which would remove the spaces on blank lines.
    st.html(f'<div class="wb">{fragment}</div>'.replace("\n", "&#10;"))


def message(level: Level, text: str, detail: str = "") -> None:
    """Use in place of st.error, st.info and so on. `detail` is a grey second line: what to do next."""
    show_html(notice(level, text, detail))


def caption(text: str) -> None:
    """Use in place of st.caption."""
    show_html(f'<p class="wb-quiet wb-text">{escape(text)}</p>')


def without_flags(note: str) -> str:
    """The library's note, less its advice for commands and programs. A page has a button for that."""
    return _FLAG_SENTENCE.sub("", note).strip()


def heading(title: str, lead: str = "") -> None:
    """A page's title, with one line beside it on what the page is for."""
    show_html(f'<div class="wb-heading"><h1>{escape(title)}</h1><p class="wb-quiet">{escape(lead)}</p></div>')


def plain(text: str) -> str:
    """`text` made safe for the label of a button, tab, expander, metric or toast."""
    # Streamlit finds bare URLs and :emoji: codes even when escaped. An invisible word joiner prevents that.
    return _PUNCTUATION.sub(lambda mark: f"\\{mark[0]}\u2060", " ".join(printable(text).split()))


@contextmanager
def guarded() -> Iterator[None]:
    """Show a WorkbenchError as a message and carry on after the block."""
    try:
        yield
    except WorkbenchError as error:
        message("error", str(error))


def toast(text: str, icon: str = "check") -> None:
    st.toast(plain(text), icon=f":material/{icon}:")
