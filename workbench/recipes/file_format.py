"""Which format number a recipe's file needs.

A recipe is written as format 1 unless it uses a key or a value that was added later. So a recipe that
the first release could read keeps exactly the same data, which resuming an experiment depends on. An
older release that meets a newer recipe asks for an upgrade, and does not report an unknown key.

The tables describe format 1 and never change. A new key needs a default, and an entry in `_FORMAT_3_KEYS`.
"""

from workbench.core.values import Json

NEWEST_FORMAT = 3
MAX_FORMAT_2_EXAMPLES = 1000

_EXAMPLE = "input output"
_FORMAT_1_KEYS = {
    "": "format name description model prompt schema repair rules checks retry fallback tools routes "
    "summary inputs",
    "model": "name mode temperature max_tokens",
    "prompt": "instructions examples examples_as reference prohibitions user off",
    "prompt.examples": _EXAMPLE,
    "repair": "off allow",
    "rules": "action path because value source to values minimum maximum expression",
    "checks": "name path expression message fix",
    "retry": "attempts mode common_fixes escalate_to request_budget token_budget",
    "fallback": "template when_down",
    "tools": "name description table",
    "routes": "name keywords instructions examples reference prohibitions",
    "routes.examples": _EXAMPLE,
    # In format 1 these are text, so any key in them is new.
    "prompt.examples.input": "",
    "routes.examples.input": "",
}
_FORMAT_1_VALUES = {
    "model.mode": "text json strict tool",
    "prompt.examples_as": "few_shot worked",
    "prompt.off": "instructions schema examples reference prohibitions",
    "repair.off": "direct reasoning fence extract syntax json-repair shape quotes inner_quotes "
    "control_characters escapes commas comments literals punctuation template_braces closers "
    "missing_closers repeated_keys scalar_types enum_case key_spelling wrappers list_shape encoded "
    "null_optional",
    "repair.allow": "boolean_words thousands_separators string_for_list first_answer last_answer "
    "finished_items",
    "rules.action": "default set copy rename map drop clamp compute",
    "retry.mode": "full fields",
}
_FORMAT_3_KEYS = {"": "split review learned_from", "model": "needs_base_url"}


def needed_format(data: dict[str, Json]) -> int:
    """The oldest format that can hold this recipe data, from which defaults have been left out."""
    for section, keys in _FORMAT_3_KEYS.items():
        if any(key in (data.get(section, {}) if section else data) for key in keys.split()):
            return 3
    if any(isinstance(setting, dict) and "dates" in setting for setting in data.get("scoring", {}).values()):
        return 3
    if len(data.get("prompt", {}).get("examples", ())) > MAX_FORMAT_2_EXAMPLES:
        return 3
    return 1 if _fits_format_1(data, "") else 2


def _fits_format_1(node: Json, place: str) -> bool:
    if place in _FORMAT_1_KEYS and isinstance(node, dict):
        known = _FORMAT_1_KEYS[place].split()
        return all(key in known and _fits_format_1(node[key], f"{place}.{key}".lstrip(".")) for key in node)
    if isinstance(node, list):
        return all(_fits_format_1(item, place) for item in node)
    return place not in _FORMAT_1_VALUES or node in _FORMAT_1_VALUES[place].split()
