"""A file uploader that hands over each file once, and the question of a file's encoding."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import streamlit as st

from workbench.core.values import shorten
from workbench.errors import InputError
from workbench.files.rows import encoding_problem
from workbench.text import ENCODINGS, EncodingError, read_text
from workbench.ui.components.messages import guarded
from workbench.ui.components.session import memo, memory, tied
from workbench.ui.workspace.section import Binding
from workbench.ui.workspace.user_file import UserFile


def take_upload(label: str, use: Callable[[str, bytes], object], *, max_megabytes: int) -> None:
    """Call `use(name, content)` for the uploaded file and rerun. If `use` raises, its error is shown."""
    take_uploads(label, lambda files: use(*files[0]), max_megabytes=max_megabytes, many=False)


def take_uploads(
    label: str, use: Callable[[list[tuple[str, bytes]]], object], *, max_megabytes: int, many: bool = True
) -> None:
    counter = f"uploads-{label}"
    uploads = memory().get(counter, 0)
    options: dict[str, Any] = {"max_upload_size": max_megabytes, "accept_multiple_files": many}
    if files := st.file_uploader(label, key=f"{counter}-{uploads}", **options):
        with guarded():
            use([(file.name, file.getvalue()) for file in (files if many else [files])])
            # A new key empties the uploader, which would otherwise put the file back over later edits.
            memory()[counter] = uploads + 1
            st.rerun()


def text_upload(label: str, use: Callable[[str, str], object], *, max_megabytes: int) -> None:
    """Like `take_upload`, but `use` gets text."""

    def decode(name: str, content: bytes) -> None:
        file, choices = UserFile.uploaded(name, content), memory()
        key = f"encoding-{label}"
        choice: Binding[str | None] = Binding(
            key, choices.get(key), lambda chosen: choices.update({key: chosen})
        )
        with readable(file, choice) as encoding:
            use(name, read_text(content, name, encoding=encoding, newline=""))
        choice.set(None)

    take_upload(label, decode, max_megabytes=max_megabytes)


@contextmanager
def readable(file: UserFile, choice: Binding[str | None]) -> Iterator[str | None]:
    """Give the encoding to read the file in. If it is not UTF-8, ask, with a preview of each encoding.

    Until the user has chosen, an InputError says so. A choice made for another file is dropped.
    """
    problem = memo(f"encoding-{choice.name}", file.version, lambda: encoding_problem(file.open(), file.name))
    previews = problem.previews() if problem else {}
    last_file = f"encoding-file-{choice.name}"
    is_same_file = memory().get(last_file, file.id) == file.id
    memory()[last_file] = file.id
    encoding = choice.value if is_same_file and choice.value in previews else None
    if encoding != choice.value:
        choice.set(None)
    if previews:
        st.selectbox(
            "Encoding",
            list(previews),
            index=None,
            format_func=lambda name: f"{shorten(previews[name], 50)}  ·  {ENCODINGS[name]}",
            placeholder="Choose the line that reads right",
            **tied(replace(choice, name=f"{choice.name}-{file.id}", value=encoding)),
        )
        if encoding is None:
            raise InputError(
                f"{file.name} is not UTF-8 text. Choose its encoding above, or save it as UTF-8."
            )
    try:
        yield encoding
    except EncodingError as error:
        remedy = "Choose another encoding, or save it as UTF-8." if previews else "Save it as UTF-8."
        raise InputError(f"{error.cause} {remedy}") from None
