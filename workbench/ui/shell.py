"""What surrounds every page: navigation, styles, the tab's state and error handling."""

from pathlib import Path

import streamlit as st

from workbench.ui.components.app_class import show_app_class
from workbench.ui.components.file_watch import report_file_change, watch_file
from workbench.ui.components.messages import guarded
from workbench.ui.components.page_style import apply_page_style
from workbench.ui.components.session import open_tab, saving
from workbench.ui.navigation import ICONS, page

_LOGO = Path(__file__).parent / "site" / "logo.svg"


def show() -> None:
    logo = _LOGO.read_text(encoding="utf-8")
    # Set the favicon first. Otherwise st.navigation uses the page's icon, and fetches it from Google.
    st.set_page_config(page_icon=logo, layout="wide")
    current = st.navigation([page(name) for name in ICONS], position="top")
    st.set_page_config(page_title=f"{current.title} · Workbench")
    st.logo(logo, size="large")
    apply_page_style()
    with guarded():
        open_tab()
    with saving():
        with st.container():  # Drawn even when empty, so that a notice does not redraw the page below it.
            report_file_change()
            show_app_class()
        with guarded():
            current.run()
        watch_file()
