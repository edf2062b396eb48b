import pytest

from tactex.estimation.noise import assess_noise
from tactex.scene import Sensor


def test_noise_is_measured_when_it_is_not_stated(explored):
    noisy = assess_noise(Sensor(), explored(setting="rig", object="box")[1][-1].log)
    assert (noisy.position, noisy.normal) == pytest.approx((5e-4, 0.12), rel=0.25)
    clean = assess_noise(Sensor(), explored()[1][-1].log)
    assert (clean.position, clean.normal) == (0, 0)
