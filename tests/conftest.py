from importlib import import_module
from pathlib import Path

import matplotlib
import pytest

from tactex.errors import InputError

matplotlib.use("agg")


def pytest_sessionstart():
    """Report a missing system library once, and not as an error in every test module."""
    try:
        import_module("tactex.robots.rig.wire")
    except InputError as error:
        pytest.exit(str(error), returncode=1)


@pytest.fixture(scope="session")
def shared():
    """The folder of logs and public data beside the checkout. Skips the test without it."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "logs").is_dir():
        pytest.skip("needs the logs and public data in ../shared")
    return folder


@pytest.fixture(scope="session")
def toy_explorer():
    """Makes an explorer from a user's own estimator and planner, small enough to cost nothing."""
    import jax.numpy as jnp
    import numpy as np

    from tactex import SE3, Approach, Estimate, Explorer, Status
    from tactex.estimation.estimate import Trajectory
    from tactex.experiments.settings import SETTINGS
    from tactex.shapes import Cuboid
    from tactex.shapes.convex import Convex

    class ShrinkingDoubt:
        """A 4 cm cube, whose alternatives halve their distance from it with every action."""

        def update(self, log):
            shape, centre = Cuboid(jnp.full(3, 0.02)), np.array([0, 0, 0.02])
            corners, doubt = np.asarray(shape.vertices), 0.4 * 0.5 ** len(log)
            others = [corners * [1 + share * doubt, 1, 1] + centre for share in (-1, -0.5, 0.5, 1)]
            first = np.zeros(len(log), int)
            poses = np.tile([1, 0, 0, 0, *centre], (len(log), 1))
            return Estimate(
                shape,
                SE3.from_translation(jnp.array(centre)),
                Status.CONVERGED,
                Trajectory(np.arange(len(log)), first, first + 0.0, poses),
                tuple(map(Convex.around, others)),
                misfit=1e-5,
                statistics={"doubt": doubt},
            )

    class Circling:
        def plan(self, estimate, log):
            out = np.outer([-1, 1], [np.cos(len(log)), np.sin(len(log)), 0])
            return Approach(0.12 * out + [0, 0, 0.02], 0.015 * out + [0, 0, 0.02], 1.0)

    scene = SETTINGS["paper"].scene
    return lambda: Explorer(scene, estimator=ShrinkingDoubt(), planner=Circling())


@pytest.fixture(scope="session")
def explored():
    """Runs a simulated trial of the default method once, and gives its scene and steps."""
    from functools import cache

    from tactex.experiments.trial import Trial, explore, set_up

    @cache
    def run(**fields):
        trial = Trial(**fields)
        return set_up(trial)[0], list(explore(trial))

    return run
