"""The History page."""

import streamlit as st


def show() -> None:
    st.title("History")
