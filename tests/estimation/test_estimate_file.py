from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from tactex import InputError, read_estimate, write_estimate
from tactex.estimation.estimate import Trajectory
from tactex.estimation.estimate_file import write_mesh


def test_an_estimate_reopens_whole(tmp_path, toy_explorer):
    poses = Trajectory(np.array([0]), np.array([4]), np.array([1.7e9 + 0.1]), np.ones((1, 7)))
    estimate = replace(toy_explorer().estimate, trajectory=poses)
    write_estimate(estimate, tmp_path / "estimate.json")
    reopened = read_estimate(tmp_path / "estimate.json")
    assert str(reopened.shape) == "cuboid, 40.00 × 40.00 × 40.00 mm"
    assert (reopened.status, reopened.statistics) == (estimate.status, estimate.statistics)
    assert reopened.error_bound(0.8) == estimate.error_bound(0.8)
    assert reopened.trajectory.time[0] == 1.7e9 + 0.1 and reopened.trajectory.sample.dtype == int
    np.testing.assert_array_equal(reopened.mesh().vertices, estimate.mesh().vertices)


def test_a_shape_of_the_users_own_keeps_its_surface(tmp_path, toy_explorer):
    wedge = SimpleNamespace(vertices=np.vstack([np.zeros(3), 0.06 * np.eye(3)]))
    write_estimate(replace(toy_explorer().estimate, shape=wedge), tmp_path / "estimate.json")
    assert read_estimate(tmp_path / "estimate.json").mesh().volume == pytest.approx(0.06**3 / 6)


@pytest.mark.parametrize(
    "text", ["", "[]", '{"format": "tactex estimate 2"}', '{"format": "tactex estimate 1"}']
)
def test_other_files_are_refused(tmp_path, text):
    (tmp_path / "other.json").write_text(text)
    with pytest.raises(InputError, match="other.json: .*tactex estimate 1"):
        read_estimate(tmp_path / "other.json")


def test_a_mesh_needs_the_name_of_a_format(tmp_path, toy_explorer):
    with pytest.raises(InputError, match="estimate: the name must end in .obj or .stl"):
        write_mesh(toy_explorer().estimate.mesh(), tmp_path / "estimate")
