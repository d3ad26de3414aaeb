"""Step 4: download the recipe, a program that runs it, and its tests."""

from functools import partial
from itertools import islice

import streamlit as st

from workbench.analysis.export_bundle import fixed_samples
from workbench.analysis.export_code import export_files, file_stem
from workbench.analysis.samples import pinned
from workbench.files.writing import zipped
from workbench.render.diff import diff_html
from workbench.render.markup import code, fold
from workbench.ui.components.cache import memo
from workbench.ui.components.panels import finding, section, toolbar
from workbench.ui.components.views import show_html
from workbench.ui.failures.reply_source import QUICK, Fixing
from workbench.ui.navigation import go_to

_USE = """\
from workbench import Recipe

pipeline = Recipe.load("{stem}.yaml").pipeline()
trace = pipeline.repair(reply_text)
value = trace.value if trace.ok else None"""
_PURPOSES = (
    "the recipe",
    "sends it, with retries and fallback, as the Playground does",
    "pytest: fixed replies, your samples, the fallback",
)


def show_export(fixing: Fixing) -> None:
    recipe, stem = fixing.current, file_stem(fixing.current)

    def files_of() -> dict[str, str]:
        fixed = fixed_samples(islice(fixing.source.replies(), QUICK), fixing.before, recipe)
        return export_files([*pinned(), *fixed], recipe)

    identity = fixing.source.cache_key(fixing.before, recipe), [sample.id for sample in pinned()]
    files = memo("export", identity, files_of, "Writing the files…")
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
    left, right = st.columns([7, 5], gap="medium")
    with left:
        if fixing.is_changed:
            section("What changed", "from the recipe that these replies were checked against")
            show_html(diff_html(fixing.before.to_yaml(), recipe.to_yaml()))
        else:
            section("The recipe")
            show_html(code(recipe.to_yaml()))
    with right:
        section("In your own service", "Keep your model call, and pass its reply on")
        show_html(code(_USE.format(stem=stem)))
        section("In the download")
        folds = (
            fold(name, code(files[name]), aside=why) for name, why in zip(files, _PURPOSES, strict=False)
        )
        show_html(f'<div class="wb-stack">{"".join(folds)}</div>')
