"""Small pieces of HTML. An argument named `text` is escaped here; one named `html` must be safe HTML."""

import html as _html
import re
import unicodedata
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Literal, TypeAlias

import regex

from workbench.core.values import Span, printable
from workbench.core.words import count
from workbench.render.theme import OUTCOME_SYMBOLS

Level: TypeAlias = Literal["error", "warning", "info", "success"]

MAX_ROWS = 100
_MAX_CODE = 20_000
_MAX_COLOURED = 3_000  # Each coloured token is an element, and the browser's time goes by their number.
_MAX_TEXT = 2_000
_NEAR = 160

_LEVELS = {
    "error": ("failed", "✗"),
    "warning": ("fallback", "!"),
    "info": ("repaired", "i"),
    "success": ("valid", "✓"),
}
# Control characters, unusual spaces and direction marks. A zero-width joiner is included only next to
# ASCII, because elsewhere it is a normal part of an emoji or a letter.
_INVISIBLE = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\xa0\xad\u061c\u180e\u2000-\u200b\u200e\u200f\u2028-\u202f\u205f-\u206f"
    r"\u3000\u3164\ufeff]|(?<![^\x00-\x7f])[\u200c\u200d]|[\u200c\u200d](?![^\x00-\x7f])"
)
_SHORT_NAMES = {"\r": "CR", "\x00": "NUL", "\xa0": "NBSP", "\u200b": "ZWSP", "\ufeff": "BOM"}
_JSON_TOKEN = re.compile(
    r'(?P<string>"(?:[^"\\\n]|\\.)*+"?)(?P<key>(?=:))?|(?P<number>-?\d[\d.eE+-]*)|(?P<word>true|false|null)'
)


def escape(text: str, limit: int = _MAX_TEXT) -> str:
    """Text for an element or a quoted attribute, cut to `limit` characters."""
    return _html.escape(printable(text if len(text) <= limit else text[:limit] + "…")).replace("\x00", "␀")


def visible(text: str, limit: int = _MAX_CODE) -> str:
    """Like `escape`, with a label in place of each character that cannot be seen."""

    def label(match: re.Match[str]) -> str:
        short = _SHORT_NAMES.get(match[0], f"U+{ord(match[0]):04X}")
        return f'<span class="wb-ghost" title="{unicodedata.name(match[0], short)}">{short}</span>'

    return _INVISIBLE.sub(label, _html.escape(printable(text if len(text) <= limit else text[:limit] + "…")))


def duration(seconds: float) -> str:
    if seconds >= 1:
        return f"{seconds:,.1f} s"
    return f"{seconds * 1000:.0f} ms" if seconds >= 0.01 else f"{max(seconds * 1000, 0.01):.2f} ms"


def when(moment: datetime) -> str:
    """Local time. The shipped recordings have no date."""
    if not moment.timestamp():
        return "recorded"
    local, now = moment.astimezone(), datetime.now().astimezone()
    if local.date() == now.date():
        return f"{local:%H:%M:%S}"
    return f"{local:%d %b %H:%M}" if local.year == now.year else f"{local:%d %b %Y}"


def dollars(cost: float | None) -> str:
    if cost is None:
        return "cost unknown"
    if 0 < cost < 1e-6:
        return "<$0.000001"
    return f"${cost:,.2f}" if cost >= 0.1 or not cost else f"${cost:.6f}".rstrip("0")


def tag(text: str, tone: str = "cancelled") -> str:
    """A small label in the colour of the outcome `tone`."""
    return f'<span class="wb-tag wb-{escape(tone)}">{escape(text)}</span>'


def badge(outcome: str) -> str:
    """An outcome as symbol, word and colour."""
    return tag(f"{OUTCOME_SYMBOLS[outcome]} {outcome}", outcome)


def banner(outcome: str, text: str) -> str:
    """A verdict: the outcome's symbol, one sentence, and the outcome's name."""
    return (
        f'<div class="wb-verdict wb-{outcome}"><span class="wb-symbol">{OUTCOME_SYMBOLS[outcome]}</span>'
        f"<p>{escape(text)}</p>{tag(outcome, outcome)}</div>"
    )


def inline(text: str, limit: int = 120) -> str:
    return f"<code>{visible(text, limit)}</code>"


def quiet(text: str) -> str:
    return f'<span class="wb-quiet">{escape(text)}</span>'


def notice(level: Level, text: str, detail: str = "") -> str:
    tone, symbol = _LEVELS[level]
    second = f'<p class="wb-quiet wb-text">{escape(detail)}</p>' if detail else ""
    return (
        f'<div class="wb-notice wb-{tone}" role="{"alert" if level == "error" else "status"}">'
        f'<span class="wb-symbol">{symbol}</span>'
        f'<div><p class="wb-text">{escape(text)}</p>{second}</div></div>'
    )


def code(text: str, *, is_json: bool = False) -> str:
    """A block of text as it is, or coloured as JSON."""
    shown, parts, position = text[:_MAX_CODE], [], 0
    for token in _JSON_TOKEN.finditer(shown) if is_json else ():
        if token.start() > _MAX_COLOURED:
            break
        parts.append(visible(shown[position : token.start()]))
        parts.append(f'<span class="wb-{token.lastgroup}">{visible(token[0])}</span>')
        position = token.end()
    parts.append(visible(shown[position:]))
    if len(text) > len(shown):
        parts.append(cut(count(len(text) - len(shown), "more character")))
    return _block("".join(parts) or quiet("(empty)"))


def marked(text: str, marks: Iterable[Span]) -> str:
    """A block of text with these spans highlighted. Text far from any span is left out."""
    parts, position = [], 0
    for start, end in sorted(marks)[:MAX_ROWS]:
        if end > position:
            parts.append(abridged(text[position:start], head=_NEAR if position else 0, tail=_NEAR))
            parts.append(f"<mark>{abridged(text[max(start, position) : end], head=_NEAR, tail=_NEAR)}</mark>")
            position = end
    return _block("".join(parts) + abridged(text[position:], head=_NEAR, tail=0)) if parts else code(text)


def abridged(text: str, *, head: int, tail: int) -> str:
    """Like `visible`, keeping about `head` and `tail` characters of a long text. No emoji is split."""
    if len(text) <= 2 * (head + tail):
        return visible(text)
    start, end = "".join(clusters(text[:head])[:-1]), "".join(clusters(text[len(text) - tail :])[1:])
    return visible(start) + cut(count(len(text) - len(start) - len(end), "character")) + visible(end)


def clusters(text: str) -> list[str]:
    """The characters as a reader counts them: a flag or an accented letter is one."""
    return regex.findall(r"\X", text)


def cut(what: str) -> str:
    return f'<span class="wb-cut">{escape(what)} not shown</span>'


def _block(html: str) -> str:
    return f'<div class="wb-code"><pre><code>{html}</code></pre></div>'


def table(
    headers: Sequence[str], rows: Iterable[Sequence[str]], total: int = 0, *, at_least: bool = False
) -> str:
    """A table whose cells are HTML. Where `total` is more than the rows given, it says how many are left."""
    lines = ["<tr>" + "".join(f"<td>{cell}</td>" for cell in row) + "</tr>" for row in rows]
    if total > len(lines):
        left = f"… {'at least ' if at_least else ''}{total - len(lines):,} more not shown"
        lines.append(f'<tr><td colspan="{len(headers)}">{quiet(left)}</td></tr>')
    head = "".join(f"<th>{escape(header)}</th>" for header in headers)
    body = "".join(lines)
    return f'<div class="wb-table"><table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table></div>'


def fold(title: str, html: str, *, aside: str = "", is_open: bool = False) -> str:
    """A section that opens on a click."""
    return (
        f'<details class="wb-fold"{" open" if is_open else ""}>'
        f"<summary><b>{escape(title)}</b> {quiet(aside)}</summary>"
        f'<div class="wb-stack">{html}</div></details>'
    )
