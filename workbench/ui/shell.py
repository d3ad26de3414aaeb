"""What surrounds every page: navigation, styles, the tab's state and error handling."""

from pathlib import Path

import streamlit as st

from workbench.render.page import stylesheet
from workbench.ui import state
from workbench.ui.components.messages import guarded
from workbench.ui.navigation import ICONS, page

_SITE = Path(__file__).parent / "site"
# Streamlit adds a history entry whenever the tab's id is put in the URL, so Back would take two clicks.
_QUIET_QUERY = """<script id="wb-quiet-query">
history.pushState = (state, title, url) => {
  const isSamePage = new URL(url, location).pathname === location.pathname;
  History.prototype[isSamePage ? "replaceState" : "pushState"].call(history, state, title, url);
};
</script>"""


def show() -> None:
    logo = (_SITE / "logo.svg").read_text(encoding="utf-8")
    # Before the navigation, which would otherwise fetch the page's icon from Google as the favicon.
    st.set_page_config(page_icon=logo, layout="wide")
    current = st.navigation([page(name) for name in ICONS], position="top")
    st.set_page_config(page_title=f"{current.title} · Workbench")
    st.logo(logo, size="large")
    st.html(f"<style>{stylesheet()}{(_SITE / 'app.css').read_text(encoding='utf-8')}</style>")
    st.html(_QUIET_QUERY, unsafe_allow_javascript=True)
    with guarded():
        state.open_tab()
    with guarded():
        current.run()
