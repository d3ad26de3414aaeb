"""Run recipes over a dataset, score the values, and pass or fail the result. Read `api.py` first."""
