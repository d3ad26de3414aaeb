"""Step 4: download the recipe, a program that runs it, and its tests."""

from functools import partial

import streamlit as st

from workbench.exports.code import INSTALL, covering_samples, data_notice, export, file_stem, is_sample_of
from workbench.files.writing import zipped
from workbench.recipes.rows import reads_input
from workbench.recipes.versions import shown_yaml
from workbench.render.diff import diff_html
from workbench.render.markup import code, fold
from workbench.replaying.samples import pinned
from workbench.ui.components.messages import caption, message, show_html
from workbench.ui.components.panels import finding, section, toolbar
from workbench.ui.components.session import memo
from workbench.ui.failures.reply_source import Fixing
from workbench.ui.navigation import go_to

_USE = """\
from workbench import Recipe

pipeline = Recipe.load("{stem}.yaml").pipeline()
trace = pipeline{with_input}.repair(reply_text)
value = trace.value if trace.ok else None"""


def show_export(fixing: Fixing) -> None:
    recipe, stem = fixing.current, file_stem(fixing.current)

    own_samples = pinned(
        on_error=lambda error: message("warning", "A sample is left out of the tests.", str(error))
    )

    def write() -> tuple[dict[str, str], list[str], str]:
        samples, untested = covering_samples(fixing.source.replies.counted(), fixing.before, recipe)
        samples = [*(sample for sample in own_samples if is_sample_of(sample, recipe)), *samples]
        return export(recipe, samples), untested, data_notice(recipe, samples)

    key = fixing.source.cache_key(fixing.before, recipe), [sample.id for sample in own_samples]
    files, untested, held_data = memo("export", key, write, "Writing the files…")
    with toolbar():
        if fixing.is_changed:
            finding(f"{recipe.name}, with your changes", "Commit these files beside your service.")
        else:
            finding(f"{recipe.name}, with no changes yet", "It can be exported as it is.")
        if fixing.is_open and st.button("Open in Playground", icon=":material/play_circle:"):
            go_to("playground")
        st.download_button(
            "Download all",
            partial(zipped, files),
            f"{stem}.zip",
            "application/zip",
            type="primary",
            icon=":material/download:",
            on_click="ignore",
        )
    if held_data:
        message("info", "Read these files before you share them.", held_data)
    if untested:
        message(
            "warning",
            f"No test covers: {'; '.join(untested)}.",
            "No reply here needs it. To add a test, paste such a reply into Inspect and save it as a sample.",
        )
    left, right = st.columns([7, 5], gap="medium")
    with left:
        if fixing.is_changed:
            section("What changed", "from the recipe that these replies were checked against")
            show_html(diff_html(shown_yaml(fixing.before), shown_yaml(recipe)))
        else:
            section("The recipe")
            show_html(code(shown_yaml(recipe)))
    with right:
        section("In your own service", "Keep your model call, and repair its reply")
        with_input = ".with_input(input_text)" if reads_input(recipe) else ""
        show_html(code(_USE.format(stem=stem, with_input=with_input)))
        caption(" ".join(INSTALL.replace("`", "").split()))
        section("In the download")
        purposes = {
            f"{stem}.yaml": "the recipe",
            f"run_{stem}.py": "sends it, with retries and fallback, as the Playground does",
            f"test_{stem}.py": "pytest: a reply for each rule and fix, your samples, the fallback",
        }
        folds = (
            fold(name, code(text), aside=purposes.get(name, "your data, which the recipe reads"))
            for name, text in files.items()
        )
        show_html(f'<div class="wb-stack">{"".join(folds)}</div>')
