"""What surrounds every page: navigation, styles, the tab's state and error handling."""

from pathlib import Path

import streamlit as st

from workbench.render.page import stylesheet
from workbench.ui.components.messages import guarded
from workbench.ui.components.session import open_tab, saving
from workbench.ui.navigation import ICONS, page

_SITE = Path(__file__).parent / "site"


def show() -> None:
    logo = (_SITE / "logo.svg").read_text(encoding="utf-8")
    # Before the navigation, which would otherwise fetch the page's icon from Google as the favicon.
    st.set_page_config(page_icon=logo, layout="wide")
    current = st.navigation([page(name) for name in ICONS], position="top")
    st.set_page_config(page_title=f"{current.title} · Workbench")
    st.logo(logo, size="large")
    st.html(f"<style>{stylesheet()}{(_SITE / 'app.css').read_text(encoding='utf-8')}</style>")
    script = (_SITE / "app.js").read_text(encoding="utf-8")
    st.html(f'<script id="wb-script">{script}</script>', unsafe_allow_javascript=True)
    with guarded():
        open_tab()
    with saving():
        current.run()
