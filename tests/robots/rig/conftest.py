import subprocess
from contextlib import ExitStack

import numpy as np
import pytest

from book.benchmarks.rig_loop import private_network
from tactex import Approach
from tactex.experiments.rig import rig_scene


@pytest.fixture
def scene():
    """The simulated rig's, with quick moves."""
    usual = rig_scene()
    quick = {
        "actions": usual.actions.model_copy(update={"duration": 0.4}),
        "workspace": usual.workspace.model_copy(update={"max_speed": 1.5}),
    }
    return usual.model_copy(update=quick)


@pytest.fixture
def pinch():
    """Makes an approach from opposite sides, which touches the first simulated cuboid."""

    def pinch(bearing=0.0):
        out, middle = np.outer([-1, 1], [np.cos(bearing), np.sin(bearing), 0]), [0, 0, 0.023]
        return Approach(middle + 0.08 * out, middle + 0.025 * out, 0.4)

    return pinch


@pytest.fixture
def url():
    """A multicast URL on a private network, which the test is then inside; or else None."""
    with ExitStack() as stack:
        try:
            address = stack.enter_context(private_network())
        except OSError, subprocess.CalledProcessError:
            address = None
        yield address
