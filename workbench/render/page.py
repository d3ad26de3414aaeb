"""The stylesheet, and HTML for notebooks and whole files that needs no network and no script."""

from functools import cache
from pathlib import Path

from workbench.render.markup import escape
from workbench.render.theme import OUTCOME_COLOURS

_MAX_PANELS = 12  # Of one rail. CSS cannot pair the nth button with the nth panel, so each has a rule.
_PAGE_CSS = """
:root { color-scheme: light dark; }
body {
  max-width: 1100px; margin: 0 auto; padding: 32px 24px; font-family: system-ui, sans-serif;
  color: light-dark(#1c2230, #e4e7ee); background: light-dark(#fff, #11141b);
}
body > .wb > .wb-stack { gap: 20px; }
"""
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; form-action 'none'"


@cache
def stylesheet() -> str:
    """The CSS for everything inside an element of class `wb`. It suits both light and dark pages."""
    colours = " ".join(f"--wb-{name}: {colour};" for name, colour in OUTCOME_COLOURS.items())
    tones = "".join(f".wb-{name} {{ --tone: var(--wb-{name}); }}\n" for name in OUTCOME_COLOURS)
    chosen = ",\n".join(
        f".wb-rail:has(label:nth-child({n}) :checked) + .wb-panels > :nth-child({n})"
        for n in range(1, _MAX_PANELS + 1)
    )
    css = Path(__file__).with_name("style.css").read_text(encoding="utf-8")
    return f".wb {{ {colours} }}\n{tones}{css}{chosen} {{ display: flex; }}\n"


def styled(fragment: str) -> str:
    """A fragment with its styles included, as Jupyter shows it."""
    # The two extra classes keep MathJax from reading `$.a … $.b` as a formula.
    return f'<div class="wb tex2jax_ignore mathjax_ignore"><style>{stylesheet()}</style>{fragment}</div>'


def document(title: str, *fragments: str) -> str:
    """A whole file around fragments of HTML, such as `trace_view`, `run_view` and `markup.table` give."""
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        f"<title>{escape(title)}</title><style>{stylesheet()}{_PAGE_CSS}</style></head>"
        f'<body><main class="wb"><div class="wb-stack"><h1>{escape(title)}</h1>'
        f"{''.join(fragments)}</div></main></body></html>\n"
    )
