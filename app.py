"""`streamlit run app.py` opens the same app as `workbench`."""

from workbench.ui.shell import show

show()
