import numpy as np
import pytest
from numpy.testing import assert_allclose

from mvda.adaptation._placement import place_target


@pytest.mark.parametrize(
    ("gain", "offset", "shares"),
    [(1, 0, (0.7, 0.1, 0.2)), (1, 0, None), (1, 9, None), (3, -20, None), (0.1, 5, None)],
)
def test_a_shift_is_undone_and_another_mix_is_not(gain, offset, shares):
    rng = np.random.default_rng(0)
    centres, codes = rng.normal(0, 3, (3, 10)), np.arange(300) % 3
    source = centres[codes] + rng.normal(size=(300, 10))
    truth = centres[rng.choice(3, 300, p=shares) if shares else codes] + rng.normal(size=(300, 10))
    target = gain * truth + offset
    assert_allclose(
        place_target(source, codes, target, np.zeros(10, int)).apply(target), truth, atol=0.5
    )
