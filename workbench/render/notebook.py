"""Traces and runs with their styles included, as Jupyter shows them."""

from workbench.pipeline.trace import Trace
from workbench.render.page import stylesheet
from workbench.render.run import run_view
from workbench.render.trace import trace_view
from workbench.running.records import Run


def trace_html(trace: Trace) -> str:
    return styled(trace_view(trace))


def run_html(run: Run) -> str:
    return styled(run_view(run))


def styled(fragment: str) -> str:
    # The two extra classes keep MathJax from reading `$.a … $.b` as a formula.
    return f'<div class="wb tex2jax_ignore mathjax_ignore"><style>{stylesheet()}</style>{fragment}</div>'
