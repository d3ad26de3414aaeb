"""The tags and tokens that models put around their reasoning."""

import re

TAG_NAMES = (
    r"(?:\w{1,12}:)?(?:[a-z]{1,12}[_-])?(?:(?:ant)?think(?:ing)?|thoughts?|reasoning|reflection|scratch_?pad"
    r"|monologue|deliberation|chain[_-]of[_-]thought|cot_budget_reflect)"
    r"(?:[_-](?:process|steps?|trace|content|never_used\w*+))?(?::\w{1,20}+)?"
)
_SOFT_NAMES = "analysis|plan|planning"

OPENING = (
    rf"<(?P<tag>{TAG_NAMES}|draft)(?:\s[^<>]{{0,200}}(?<!/))?>"
    # <analysis> and <plan> are reasoning unless they hold nothing but a value.
    rf"|<(?P<soft>{_SOFT_NAMES})>"
    r"(?!\s*+[{\[`](?:[^<}\]`]++|[}\]`](?!\s*+</(?P=soft)>)|<(?!/?(?P=soft)>))*+(?:[}\]`]|\Z))"
    r"|\[THINK(?:ING)?\]|◁think▷|<\|begin_of_thought\|>|<\|START_THINKING\|>"
    r"|<\|channel>thought|<\|(?:think(?:ing)?|inner_prefix)\|>|<unused94>"
    r"|(?P<details><details(?: type=.reasoning[^<>]{0,200}+>"
    r"|>\s*+<summary>\W{0,20}+(?:think|thought|reasoning)))"
    # Harmony: a message on these two channels is reasoning, unless it is addressed to a function.
    r"|(?P<channel><\|channel\|>(?:analysis|commentary)(?![^\n{]{0,60}?\bto=(?!assistant|browser|python)))"
    r"|```(?:think|thinking|thoughts?|reasoning)[ \t]*+\r?\n"
    # A server that drops special tokens leaves Harmony's channel names joined to the text.
    r"|\A(?-i:analysis(?=[A-Z])|(?:analysis|commentary(?! to=))(?=(?s:.*?)assistant(?:final|commentary)))"
    # Ollama's command line, Granite and Apriel mark their reasoning with words.
    r"|\A(?-i:Thinking\.\.\.(?=(?s:.*?)\.\.\.done thinking)|Here is my thought process:"
    r"|Here are my reasoning steps:)"
)
# In a reply that is still arriving, what would settle these has not been seen yet.
MAY_OPEN = rf"{OPENING}|<(?P<unsure>{_SOFT_NAMES})>|\A(?-i:analysis|commentary|Thinking\.\.\.)"
CLOSING = (
    rf"</{TAG_NAMES}\s*+>|\[/THINK(?:ING)?\]|◁/think▷|<\|end_of_thought\|>|<\|END_THINKING\|>|<channel\|>"
    r"|<\|(?:/think(?:ing)?|inner_suffix)\|>|<unused95>|\[BEGIN FINAL RESPONSE\]"
)

_UNNAMED_END = re.compile(
    rf"{CLOSING}|<\|(?:end|call)\|>|(?=<\|(?:start|channel)\|>)|assistantfinal"
    r"|assistant(?=commentary to=| to=)"
    r"|\.\.\.done thinking\.?|Here is my response:",
    re.IGNORECASE,
)
_DETAILS_END = re.compile("</details>", re.IGNORECASE)
_RECIPIENT_FIRST = re.compile(r"assistant to=(?!assistant|browser|python)[\w.-]++\s*+\Z")
# Harmony's first header may have been part of the prompt, so that the reply starts inside the analysis.
_UNOPENED_ANALYSIS = re.compile(
    r"(?:[^<a]++|<(?!\|)|a(?!ssistantfinal))++(?:<\|end\|>(?=<\|start\|>assistant<\|channel\|>)|assistantfinal(?=[{\[`]))"
)
_FENCE_END = re.compile(r"\n```[ \t]*+(?=\r?\n|\Z)")


def unopened_end(text: str) -> int:
    """The end of Harmony reasoning at the start of the reply that has no header, or 0."""
    return found.end() if "assistant" in text and (found := _UNOPENED_ANALYSIS.match(text)) else 0


def is_call(text: str, opening: re.Match[str]) -> bool:
    """Whether a Harmony channel is a call after all, because a recipient stands before its name."""
    start = opening.start()
    return bool(opening["channel"] and _RECIPIENT_FIRST.search(text, max(0, start - 120), start))


def end_pattern(opening: re.Match[str]) -> re.Pattern[str]:
    """What closes the reasoning block that starts at `opening`."""
    if name := opening["tag"] or opening["soft"] or opening.groupdict().get("unsure"):
        return re.compile(rf"</{re.escape(name.lower().removesuffix('ing'))}(?:ing)?\s*+>", re.IGNORECASE)
    if opening["details"]:
        return _DETAILS_END
    return _FENCE_END if opening[0].startswith("`") else _UNNAMED_END


def block_end(text: str, opening: re.Match[str]) -> int | None:
    """The end of the reasoning block that starts at `opening`, or None if it is never closed."""
    found = end_pattern(opening).search(text, opening.end())
    return found.end() if found else None
