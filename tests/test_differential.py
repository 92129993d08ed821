"""A short run of `draws`, which says how to start a long one."""

from collections import Counter

import numpy as np
import pytest
from draws import outcome

pytestmark = pytest.mark.skipif(
    np.finfo(np.longdouble).eps > 1e-18, reason="the oracle needs more digits than float64 has"
)


@pytest.mark.parametrize("first", range(0, 240, 60))
def test_random_hard_problems_are_exact_or_say_why_not(first):
    outcomes = Counter(map(outcome, range(first, first + 60)))
    assert outcomes["solved"] >= 36  # A warning is true, but must not be the usual answer.


def test_a_linear_fit_that_warns_still_predicts_from_its_own_origin():
    assert outcome(10810) == "warned"
