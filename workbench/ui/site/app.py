"""The script that `workbench` serves. Streamlit reads its settings from `.streamlit/` beside it."""

from workbench.ui.shell import show

show()
