"""A file uploader that hands over each file once."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from workbench.errors import InputError
from workbench.files.records import Note
from workbench.files.text import ENCODINGS, EncodingError, read_text
from workbench.ui.components.messages import guarded, toast
from workbench.ui.components.session import memory


def take_upload(
    label: str, use: Callable[[str, bytes], object], *, max_megabytes: int, many: bool = False
) -> None:
    """Call `use(name, content)` for each uploaded file and rerun. If `use` raises, its error is shown."""
    counter = f"uploads-{label}"
    uploads = memory().get(counter, 0)
    options: dict[str, Any] = {"max_upload_size": max_megabytes, "accept_multiple_files": many}
    if files := st.file_uploader(label, key=f"{counter}-{uploads}", **options):
        with guarded():
            for file in files if isinstance(files, list) else [files]:
                use(file.name, file.getvalue())
            # A new key empties the uploader, which would otherwise put the file back over later edits.
            memory()[counter] = uploads + 1
            st.rerun()


def text_upload(label: str, use: Callable[[str, str], object], *, max_megabytes: int) -> None:
    """Like `take_upload`, but `use` gets text. The user can name the encoding."""

    def decode(name: str, content: bytes) -> None:
        notes: list[Note] = []
        try:
            text = read_text(content, name, encoding=encoding, newline="", on_note=notes.append)
        except EncodingError as error:
            raise InputError(f"{error.cause} Choose its encoding below, or save it as UTF-8.") from None
        use(name, text)
        if notes:
            toast(
                f"The encoding of {name} was guessed. If letters are wrong, choose one and upload it again.",
                "info",
            )

    uploader = st.container()
    encoding = st.selectbox(
        "Encoding", list(ENCODINGS), index=None, format_func=ENCODINGS.__getitem__, placeholder="Detect it"
    )
    with uploader:
        take_upload(label, decode, max_megabytes=max_megabytes)
