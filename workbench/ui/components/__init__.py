"""Widgets that the pages share, and the only code that touches Streamlit's session state or markup.

Read `session.py` first. Every component shows the text of users and models as plain text, never as markup.
"""
