"""The names of the bundled recipes, as test parameters."""

import pytest

from workbench.recipes.bundled import bundled_names

# The pool of examples takes a second to read and write with its comments.
BUNDLED = [
    pytest.param(name, marks=[pytest.mark.slow] if name == "booking-nearest" else [])
    for name in bundled_names()
]
