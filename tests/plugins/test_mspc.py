import numpy as np
import pytest

from edged.demo.scenes import generate
from edged.dsp.arithmetic import Float32
from edged.dsp.frontend import arithmetic
from edged.features.recipes import load_recipe
from edged.testing import stream
from edged_plugins.mspc import track_minimum
from tests import literal

PAPER = load_recipe("mspc-gmm").plugins["mspc"]


@pytest.mark.parametrize("numerics", ["float32", "fixed"])
def test_the_preset_matches_equations_1_to_6(numerics):
    sound = np.vstack([generate(scene, 1.5, rate=22050) for scene in ("birds", "traffic")])
    pcm = (sound * 32768).astype(np.int16)
    stage = stream(PAPER, 22050, numerics)
    found = arithmetic(numerics).real(np.vstack([stage(b) for b in np.array_split(pcm, 7)]))
    expected = literal.lnms(pcm[:, 0].astype(float))
    assert found.shape == expected.shape == (258, 129)
    # Values are about 0.09. Eq. 4 jumps where X = P, so rounding can send a bin the other way.
    gaps = np.abs(found - expected)
    assert np.quantile(gaps, 0.99) < (3e-5 if numerics == "fixed" else 1e-6)
    assert gaps.max() < 2e-4


def test_the_floor_stays_within_its_bounds_and_under_a_burst():
    power = np.random.default_rng(0).uniform(1, 2, (400, 8)).astype(np.float32)
    power[200:210] *= 1000
    floor = track_minimum(0.8, 0.995, Float32())(power)
    assert (floor <= power * 1.00001).all()
    assert (floor >= power * 0.025).all()
    assert (floor[200:210] < power[200:210] / 8).all()
