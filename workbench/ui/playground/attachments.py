"""The input's images and PDFs. An upload is stored in the history, and the tab keeps only its reference."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

import streamlit as st

from workbench.core.attachments import MAX_BYTES, Attachment, attachment_name, is_web_address
from workbench.errors import WorkbenchError
from workbench.recipes.attaching import attach
from workbench.recipes.conversation import attached
from workbench.render.markup import escape, quiet
from workbench.render.thumbnail import thumbnail
from workbench.ui import histories
from workbench.ui.components.messages import caption, plain
from workbench.ui.components.session import action, dialog, workspace
from workbench.ui.components.upload import take_upload
from workbench.ui.components.views import show_html
from workbench.ui.workspace.draft import Work

_FIRST_COLUMN = "attachment"  # Added to a recipe that has no attachment column yet.


def with_files(work: Work) -> Work:
    """The work with each reference replaced by its file. Send reports any that cannot be found."""
    with suppress(WorkbenchError):
        return replace(
            work, row=attach(work.recipe, work.row, lambda text: histories.history().attachment(text))
        )
    return work


def attach_button(work: Work) -> None:
    if st.button("Attach", type="tertiary", size="small", icon=":material/attach_file:"):
        _upload(work.recipe.prompt.attachment_columns or (_FIRST_COLUMN,))


@dialog("Attach an image or a PDF")
def _upload(columns: tuple[str, ...]) -> None:
    column = st.selectbox("Input", columns) if len(columns) > 1 else columns[0]
    take_upload("PNG, JPEG, GIF, WebP or PDF", partial(_add, column), max_megabytes=MAX_BYTES // 1_000_000)
    caption(f"In a dataset, name each input's file in the column “{column}”.")


def _add(column: str, name: str, content: bytes) -> None:
    histories.history().add_attachment(file := Attachment.from_bytes(content, name))
    workspace().set_files(column, [*attached(workspace().draft.example_row.get(column)), file])


def attached_files(work: Work) -> None:
    for column in work.recipe.prompt.attachment_columns:
        files = attached(work.row.get(column))
        if not files:
            caption(f"{column}: no file is attached.")
        for index, file in enumerate(files):
            is_missing = not isinstance(file, Attachment) and not is_web_address(str(file))
            detail = quiet(f"{column}: upload it again" if is_missing else column)
            name = attachment_name(str(file))
            with st.container(horizontal=True, vertical_alignment="center", wrap=False):
                show_html(
                    f'<p class="pg-file">{thumbnail(file, 32)}<span>{escape(name, 50)}</span>{detail}</p>'
                )
                st.button(
                    "Remove",
                    key=f"detach-{column}-{index}-{str(file)[-64:]}",
                    help=plain(f"Remove {name} from this input"),
                    type="tertiary",
                    size="small",
                    on_click=action(workspace().set_files, column, files[:index] + files[index + 1 :]),
                )
