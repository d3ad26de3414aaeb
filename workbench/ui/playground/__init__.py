"""The parts of the Playground page. `texts`, `saved` and `batch` are free of Streamlit."""
