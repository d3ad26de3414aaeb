"""Internal. The Streamlit app: pages call the library and hold no logic."""
