"""Take a file as an upload or as pasted text."""

from collections.abc import Callable

import streamlit as st

from workbench.errors import InputError
from workbench.ui.components.editor import code_editor
from workbench.ui.components.upload import take_upload
from workbench.ui.workspace.section import Binding
from workbench.ui.workspace.user_file import UserFile

_MAX_MEGABYTES = 200


def ask_for_file(noun: str, text: Binding[str], example: str, use: Callable[[UserFile], object]) -> None:
    take_upload(
        f"Upload the {noun}", lambda *file: use(UserFile.uploaded(*file)), max_megabytes=_MAX_MEGABYTES
    )
    pasted = code_editor("Or paste it", text, height=130, placeholder=example)
    if st.button(f"Read the pasted {noun}"):
        if not pasted.strip():
            raise InputError(f"Nothing is pasted yet. Paste the {noun} above, or upload it.")
        use(UserFile.uploaded(f"pasted-{noun}", pasted.encode(errors="replace")))
        st.rerun()
