"""The tags and tokens that models put around their reasoning."""

import re

_NAMES = (
    r"(?:\w{1,12}:)?(?:think|(?:thinking|thoughts?|reasoning)(?:[_-](?:process|steps?))?|chain[_-]of[_-]thought"
    r"|reflection|scratchpad|scratch_pad|inner_monologue)"
)

OPENING = (
    rf"<(?P<tag>{_NAMES})(?:\s[^<>]{{0,200}}(?<!/))?>"
    # <analysis> is reasoning unless it holds nothing but a value.
    r"|<(?P<soft>analysis)>"
    r"(?!\s*+[{\[`](?:[^<}\]`]++|[}\]`](?!\s*+</analysis>)|<(?!/?analysis>))*+(?:[}\]`]|\Z))"
    r"|\[THINK(?:ING)?\]|◁think▷|<\|begin_of_thought\|>|<\|START_THINKING\|>"
    r"|<\|channel\|>analysis|<\|channel>thought"
    r"|```(?:think|thinking|thoughts?|reasoning)[ \t]*+\r?\n"
    # A server that drops special tokens leaves Harmony's channel names joined to the text.
    r"|\A(?-i:analysis(?=[A-Z]|(?s:.*?)assistantfinal))"
)
CLOSING = rf"</{_NAMES}\s*+>|\[/THINK(?:ING)?\]|◁/think▷|<\|end_of_thought\|>|<\|END_THINKING\|>|<channel\|>"

_UNNAMED_END = re.compile(rf"{CLOSING}|<\|end\|>|<\|channel\|>final|assistantfinal", re.IGNORECASE)
_FENCE_END = re.compile(r"\n```[ \t]*+(?=\r?\n|\Z)")


def block_end(text: str, opening: re.Match[str]) -> int | None:
    """The end of the reasoning block that starts at `opening`, or None if it is never closed."""
    if name := opening["tag"] or opening["soft"]:
        closing = re.compile(rf"</{name.lower().removesuffix('ing')}(?:ing)?\s*+>", re.IGNORECASE)
    else:
        closing = _FENCE_END if opening[0].startswith("`") else _UNNAMED_END
    found = closing.search(text, opening.end())
    return found.end() if found else None
