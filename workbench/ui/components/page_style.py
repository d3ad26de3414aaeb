"""The style sheet and script that every page gets."""

from pathlib import Path

import streamlit as st

from workbench.render.page import stylesheet

_CSS = Path(__file__).with_name("streamlit.css").read_text(encoding="utf-8")
_JS = Path(__file__).with_name("streamlit.js").read_text(encoding="utf-8")


def apply_page_style() -> None:
    st.html(f"<style>{stylesheet()}{_CSS}</style>")
    st.html(f'<script id="wb-script">{_JS}</script>', unsafe_allow_javascript=True)
