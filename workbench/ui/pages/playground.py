"""The Playground page."""

import streamlit as st


def show() -> None:
    st.title("Playground")
