"""The recipe's editors: the instructions and the schema, and what each group in `groups` holds."""

import re
from collections.abc import Mapping, Sequence

import streamlit as st

from workbench.core.messages import Message
from workbench.core.values import dump
from workbench.endpoints.connect import preview
from workbench.endpoints.request_body import PreparedRequest
from workbench.pipeline.catalogue import OPT_INS, SHAPE_REPAIRS, STAGE_SWITCHES, SYNTAX_REPAIRS
from workbench.recipes.editor_texts import as_yaml, cell_text, schema_from_example
from workbench.recipes.fallback import starting_fallback
from workbench.recipes.plan import make_plan
from workbench.recipes.prompt import build_prompt, pick_route, sections
from workbench.recipes.sections import Example
from workbench.render.markup import (
    code,
    escape,
    fold,
    inline,
    notice,
    quiet,
    table,
)
from workbench.running.run_view import request_view
from workbench.ui.components.copy import copy_button
from workbench.ui.components.editor import code_editor
from workbench.ui.components.messages import caption, show_html
from workbench.ui.components.session import action, dialog, workspace
from workbench.ui.playground import controls
from workbench.ui.playground.check_builder import offer_check_builder, show_what_is_not_run
from workbench.ui.playground.controls import bound, header, member, part, title
from workbench.ui.workspace.draft import Work

MODES = {"text": "Plain text", "json": "JSON mode", "strict": "Strict schema", "tool": "Tool call"}
_SECTIONS = {
    "instructions": "Instructions",
    "schema": "Schema",
    "examples": "Examples",
    "reference": "Quick reference",
    "prohibitions": "Prohibitions",
}
_STANDARD_REPAIRS = {
    "Stages": STAGE_SWITCHES,
    "Syntax repairs": SYNTAX_REPAIRS,
    "Shape repairs": SHAPE_REPAIRS,
}
_SCHEMA = """\
JSON Schema, as JSON or YAML, or Pydantic source:

class Answer(BaseModel):
    score: int = Field(ge=0, le=10)"""
_EXAMPLES = "- input: A question\n  output: {score: 7}"
_TURNS = "- {role: user, content: Hello}\n- {role: assistant, content: How can I help?}"
_APIS = {
    "": "The endpoint's own",
    "chat": "Chat Completions",
    "responses": "Responses",
    "anthropic": "Anthropic Messages",
}
_RULES = """\
- action: rename   # or default, set, copy, map, drop, clamp, compute
  path: $..type
  to: node_type
  because: The model shortens this key."""
_SCORING = (
    "$.total: {within: 0.01}\n$.lines: unordered\n$.title: {similar: 0.8}\n$.code: exact\n$.notes: ignore"
)
_CHECKS = """\
- name: total equals its parts
  expression: total == net + tax
  message: The total is not net plus tax.
  fix: Add them up again."""
_FALLBACK = 'template:\n  title: "Could not read: {{ input | truncate(40) }}"\nwhen_down: false'
_TOOLS = "- name: currency\n  description: Look up a currency by its code.\n  table: {EUR: euro, KRW: won}"
_ROUTES = "- name: refunds\n  keywords: [refund, money back]\n  instructions: You handle refunds."
_BASE64 = re.compile(r"[A-Za-z0-9+/]{1000,}=*")  # An attachment. Copy JSON gives all of it.


def instructions_and_schema(work: Work) -> None:
    placeholder = "What the model should do. Any {{ variable }} becomes an input field."
    part(work, "prompt.instructions", "the system prompt", 130, placeholder, grow=0.4)
    with st.container(gap="xxsmall"):
        with header("schema"):
            controls.part_title(work, "schema", "JSON Schema or Pydantic")
            if st.button("Infer from JSON", type="tertiary", size="small", icon=":material/auto_fix_high:"):
                _infer()
        controls.editor("schema", 190, _SCHEMA, grow=0.6)
        show_what_is_not_run(work)


@dialog("Infer the schema from a JSON value")
def _infer() -> None:
    text = code_editor(
        "Example value",
        workspace().playground.bind("example_text"),
        language="json",
        placeholder='{"score": 7}',
    )
    caption("Undo brings the current schema back.")
    if st.button("Replace the schema", type="primary"):
        schema = schema_from_example(text)
        workspace().change_draft(workspace().draft.with_text("schema", as_yaml(schema)), "infer the schema")
        st.rerun()


def context(work: Work) -> None:
    part(work, "prompt.examples", "inputs with their right answers, shown to the model", 160, _EXAMPLES)
    forms = {"few_shot": "As turns of the chat (few-shot)", "worked": "In the system prompt"}
    left, right = st.columns(2)
    left.selectbox(
        "How examples are shown",
        list(forms),
        format_func=forms.__getitem__,
        **bound("prompt.examples_as", work.recipe.prompt.examples_as),
    )
    with right:
        controls.number("prompt.nearest_examples", placeholder=f"All {len(work.recipe.prompt.examples):,}")
    reference = "Names, codes and conventions that the model would otherwise look up."
    part(work, "prompt.reference", "facts for the model", 78, reference)
    prohibition = "Do not write anything before or after the JSON."
    part(work, "prompt.prohibitions", "one a line, placed last", 78, prohibition)
    part(work, "prompt.user", "each variable is an input field", 58, "{{ input }}")
    with st.container(gap="xsmall"):
        title("In the prompt", "untick a section to leave it out and keep its text")
        with st.container(horizontal=True):
            for section, label in _SECTIONS.items():
                st.checkbox(label, **member("prompt.off", section, on_when_listed=False))
    part(work, "prompt.turns", "the conversation before the user message", 78, _TURNS)
    part(work, "prompt.attachments", "inputs that hold an image or a PDF, one a line", 40, "photo")
    part(work, "split", "send a long document in parts, and merge their values", 58, "tokens: 4000")
    part(work, "tools", "tables that the model can query, one extra request each", 98, _TOOLS)
    part(work, "routes", "keywords in the input pick other prompt sections", 98, _ROUTES)


def repair(work: Work) -> None:
    with st.container(gap="xxsmall"):
        with header("checks"):
            controls.part_title(work, "checks", "conditions across fields, in CEL")
            offer_check_builder(work)
        controls.editor("checks", 138, _CHECKS)
    part(work, "rules", "fix recurring mistakes before validation, by JSONPath", 138, _RULES)
    with st.container(gap="xsmall"):
        title("Optional repairs", "each makes an assumption about the reply, so they start off")
        _switches("repair.allow", OPT_INS)
    with st.container(gap="xxsmall"):
        title("Standard repairs", "on unless you switch them off")
        for name, repairs in _STANDARD_REPAIRS.items():
            if (folded := st.expander(name, type="compact", key=name, on_change="rerun")).open:
                with folded:
                    _switches("repair.off", repairs)


def _switches(place: str, options: Mapping[str, str]) -> None:
    with st.container(gap="xsmall"):
        for name, description in options.items():
            st.checkbox(description, **member(place, name, on_when_listed=place == "repair.allow"))


def retries(work: Work) -> None:
    retry, modes = work.recipe.retry, {"full": "The whole answer again", "fields": "Only the failing fields"}
    left, right = st.columns(2)
    with left:
        controls.number("retry.attempts", placeholder="Default")
    right.selectbox(
        "A retry asks for", list(modes), format_func=modes.__getitem__, **bound("retry.mode", retry.mode)
    )
    part(work, "retry.common_fixes", "one a line, sent with every retry", 78, "Scores are whole numbers.")
    controls.line("retry.escalate_to", placeholder="Another model for retries, as ENDPOINT/NAME")
    for column, place in zip(st.columns(2), ("retry.request_budget", "retry.token_budget"), strict=True):
        with column:
            controls.number(place, placeholder="No budget")
    fallback = work.recipe.fallback
    with st.container(gap="xxsmall"):
        with header("fallback"):
            controls.part_title(work, "fallback", "the value to use when every attempt fails")
            if fallback is None and "fallback" not in work.errors:
                st.button(
                    "Add a fallback",
                    type="tertiary",
                    size="small",
                    icon=":material/add:",
                    on_click=action(_add_fallback),
                )
        controls.editor("fallback", 160, _FALLBACK)
    st.toggle(
        "Also when the endpoint is down",
        disabled=fallback is None or "fallback" in work.errors,
        **bound("fallback.when_down", bool(fallback and fallback.when_down)),
    )


def _add_fallback() -> None:
    recipe = workspace().recipe
    workspace().change_recipe(recipe.edit({"fallback.template": starting_fallback(recipe)}), "add a fallback")


def _model_settings(work: Work) -> None:
    model = work.recipe.model
    with st.container(horizontal=True, vertical_alignment="bottom", gap="xsmall"):
        controls.line("model.reasoning_effort", placeholder="Default")
        controls.number("model.top_p", step=0.05, format="%g", placeholder="Default", width=96)
        controls.line("model.seed", placeholder="None")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        tie = bound("model.api", model.api or "", lambda api: {"model.api": api or None})
        st.selectbox("API", list(_APIS), format_func=_APIS.__getitem__, **tie)
        st.toggle("Stream the reply", **bound("model.stream", model.stream))
    part(work, "model.stop", "", 58, '["END"]')
    part(work, "model.extra_body", "added to the request; null removes a field", 80, "frequency_penalty: 0.5")
    hint = "fields beside the schema, which then goes unconverted"
    part(work, "model.send_schema_as", hint, 58, "{name: ticket, strict: false}")


def scoring(work: Work) -> None:
    with st.container(gap="xxsmall"):
        part(work, "scoring", "how fields are compared with right answers, by path", 118, _SCORING)
        caption(
            "By default, text is compared without case or surrounding space, and numbers and dates by value. "
            "A change here scores earlier runs again, with no request."
        )
    part(work, "inputs", "what the recipe opens with, saved in its file", 110, "- input: A question")
    part(work, "summary", "a template that turns the value into a sentence", 58, "Scored {{ score }} of 10.")
    controls.line("description", placeholder="What this recipe is for")


def model_and_request(work: Work) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom", gap="xsmall"):
        st.selectbox(
            "Mode",
            list(MODES),
            format_func=MODES.__getitem__,
            help="How the API is asked for JSON: by the prompt alone, or by one of its own features.",
            **bound("model.mode", work.recipe.model.mode),
        )
        controls.number("model.max_tokens", placeholder="Default")
        controls.line("model.name", help="Used where the Model button is left “as in the recipe”.")
    label = "More settings: reasoning effort, top p, seed, stop, API and extra fields"
    if (folded := st.expander(label, type="compact", key="pg-model-settings", on_change="rerun")).open:
        with folded:
            _model_settings(work)
    model = workspace().model
    recipe = model.apply_to(work.recipe)
    prepared = preview(
        recipe.model.name, make_plan(recipe).first_request(work.row)[0], base_url=model.base_url
    )
    with header("request"):
        title(f"POST {prepared.path}", "the first request, as Send would make it")
        copy_button("Copy JSON", dump(prepared.body, indent=2), key="copy-request")
    prompt = build_prompt(work.recipe, work.row)
    if work.recipe.prompt.nearest_examples and prompt.examples:
        pool = sections(work.recipe, pick_route(work.recipe, work.row)).examples
        show_html(_picked_examples(prompt.examples, pool))
    show_html(_request_html(prepared, prompt.messages))


def _request_html(prepared: PreparedRequest, messages: Sequence[Message]) -> str:
    parts = [notice("info", note) for note in prepared.notes]
    body = _BASE64.sub(
        lambda data: f"{data[0][:40]}… ({len(data[0]):,} characters)", dump(prepared.body, indent=2)
    )
    parts.append(fold("Exact body", code(body, is_json=True), aside=", ".join(prepared.body)))
    parts.append(request_view(messages))
    return f'<div class="wb-stack wb-tight pg-whole">{"".join(parts)}</div>'


def _picked_examples(picked: Sequence[Example], pool: Sequence[Example]) -> str:
    numbers = {id(example): number for number, example in enumerate(pool, 1)}
    rows = (
        (quiet(str(numbers[id(each)])), escape(cell_text(each.input), 160), inline(dump(each.output), 160))
        for each in reversed(picked)
    )
    aside = (
        f"the {len(picked):,} of {len(pool):,} nearest to this input; the nearest is first here and sent last"
    )
    return fold("Picked examples", table(("No.", "Input", "Output"), rows), aside=aside, is_open=True)
