"""The bound, and a quick round of the simulations in `benchmarks/review_promise.py`."""

import numpy as np
import pytest

from benchmarks.review_promise import WORLDS, simulate
from workbench.calibration.bound import p_value, upper_bound


@pytest.mark.parametrize(("trials", "wrong", "bound"), [(59, 0, 0.0495), (100, 5, 0.1023), (10, 10, 1)])
def test_the_bound_on_answers_is_that_of_clopper_and_pearson(trials, wrong, bound):
    errors = (np.arange(trials) < wrong).astype(float)
    assert upper_bound(np.ones(trials), errors) == pytest.approx(bound, abs=2e-4)


def test_many_fields_in_a_few_documents_prove_nothing():
    assert p_value(np.full(20, 500.0), np.zeros(20), 0.05) > 0.05
    assert p_value(np.full(200, 500.0), np.zeros(200), 0.05) < 0.05


@pytest.mark.slow
@pytest.mark.parametrize("name", WORLDS)
def test_the_promise_is_seldom_false(name):
    broken, accepted = simulate(WORLDS[name], rows=1000, calibrations=60)

    assert broken <= 0.05
    assert "5.2%" in name or accepted > 0.03
