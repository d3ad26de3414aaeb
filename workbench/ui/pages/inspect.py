"""The Inspect page."""

import streamlit as st


def show() -> None:
    st.title("Inspect")
