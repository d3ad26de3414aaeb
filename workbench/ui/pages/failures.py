"""The Failures page."""

import streamlit as st


def show() -> None:
    st.title("Failures")
