"""The script that `workbench` serves. Streamlit reads its settings from `.streamlit/` beside it."""

from workbench.ui.launch import wait_until_loaded
from workbench.ui.shell import show

wait_until_loaded()
show()
