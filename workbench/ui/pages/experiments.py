"""The Experiments page."""

import streamlit as st


def show() -> None:
    st.title("Experiments")
