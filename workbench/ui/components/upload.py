"""A file uploader that hands over each file once."""

from collections.abc import Callable

import streamlit as st

from workbench.ui.components.messages import guarded
from workbench.ui.components.session import memory


def take_upload(label: str, use: Callable[[str, bytes], object], *, max_megabytes: int) -> None:
    """Call `use(name, content)` for an uploaded file and rerun. If `use` raises, its error is shown."""
    counter = f"uploads-{label}"
    uploads = memory().get(counter, 0)
    if file := st.file_uploader(label, key=f"{counter}-{uploads}", max_upload_size=max_megabytes):
        with guarded():
            use(file.name, file.getvalue())
            # A new key empties the uploader, which would otherwise put the file back over later edits.
            memory()[counter] = uploads + 1
            st.rerun()
