"""The state of one browser tab, as typed data with no Streamlit import. Read `workspace.py` first."""
