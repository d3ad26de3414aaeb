"""What Streamlit serves: the script, its settings and its logo."""
