"""The Streamlit app. Pages only draw and call the library. Read `shell.py` first, then `workspace/`."""
