"""Follow the object while it stays on one face, and notice when it may not have."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from tactex.estimation.default.config import EstimatorConfig
from tactex.estimation.default.factors import compute_lean_sigma, to_complex
from tactex.estimation.default.graph import Graph
from tactex.estimation.default.keyframes import Keyframes, concatenate, select_rows
from tactex.estimation.default.memory import freeze_keyframes
from tactex.estimation.default.surface.gaussian_process import ImplicitSurface
from tactex.estimation.default.surface.observations import FreeSpace
from tactex.estimation.noise import Noise
from tactex.poses import SE3
from tactex.scene import Scene


class Path(NamedTuple):
    """Poses of the body frame at some samples of the log."""

    action: np.ndarray = np.zeros(0, int)
    sample: np.ndarray = np.zeros(0, int)
    wxyz_xyz: np.ndarray = np.zeros((0, 7))

    def rebase(self, old_from_new: SE3) -> Path:
        return self._replace(wxyz_xyz=(SE3(self.wxyz_xyz) @ old_from_new).wxyz_xyz)


@dataclass(frozen=True, eq=False)
class Track:
    keyframes: Keyframes | None = None  # only until the first contact
    graph: Graph | None = None
    history: Path = Path()  # the poses that are no longer in the graph
    surprise: float = 0.0  # sigmas by which the last action contradicts the others

    def extend(
        self, later: Keyframes, scene: Scene, noise: Noise, config: EstimatorConfig
    ) -> Track:
        if self.graph is None:
            keyframes = self.keyframes.append(later) if self.keyframes else later
            if not len(keyframes.contacts.pose):
                return Track(keyframes)
            return Track(graph=Graph.from_keyframes(scene, config, keyframes, noise))
        predicted = self.graph.extend(later, noise)
        graph = predicted.refine()
        track = replace(self, graph=graph, surprise=_compute_surprise(self.graph, predicted))
        action = graph.keyframes.action
        count = int(np.searchsorted(action, action[len(action) // 3]))
        if (
            len(action) <= config.max_keyframe_count
            or not 0 < count < graph.keyframes.contacts.pose.max()
        ):
            return track
        history = select_rows(track.get_path(), np.s_[: len(self.history.action) + count])
        return replace(track, graph=freeze_keyframes(graph, count), history=history)

    def get_graph(self) -> Graph:
        assert self.graph is not None, "the track has no contact"
        return self.graph

    def get_path(self) -> Path:
        keyframes, poses = self.get_graph().keyframes, self.get_graph().compute_poses(np.s_[1:])
        return concatenate([self.history, Path(keyframes.action, keyframes.sample, poses.wxyz_xyz)])

    def get_pose(self) -> SE3:
        return self.get_graph().compute_poses(-1)

    def find_lean(self, action_index: int) -> np.ndarray | None:
        """Return (2,) the heading in the body frame, if that action may have toppled the object.

        Its length is the probability that the lean passed `config.max_lean`.
        """
        if (graph := self.graph) is None:
            return None
        config, rows = graph.config, np.flatnonzero(graph.keyframes.action == action_index)
        pushes, poses = select_rows(graph.keyframes.pushes, rows), graph.values["poses"][rows + 1]
        heading = -to_complex(np.vecmat(pushes.depth, pushes.normal)) * np.exp(-1j * poses[:, 2])
        heading /= np.abs(heading) + 1e-12
        mean = (to_complex(poses[:, 3:]) * heading.conj()).real
        sigma = (to_complex(graph.deviations["poses"][:, rows + 1, 3:]) * heading.conj()).real.std(
            0
        )
        probability = ndtr(
            (mean - config.max_lean) / (sigma + config.lean_error * mean.clip(min=1e-3))
        )
        if probability.max() < config.min_topple_probability:
            return None
        best = (probability * heading)[probability.argmax()]
        return np.array([best.real, best.imag])

    def measure_push(self) -> tuple[float, float]:
        """Return the depth (metres) and prior lean (radians) of the last action with a contact."""
        graph = self.get_graph()
        action = graph.keyframes.action
        last = action[max(graph.keyframes.contacts.pose.max() - 1, 0)]
        pushes = select_rows(graph.keyframes.pushes, action == last)
        return pushes.depth.max(), compute_lean_sigma(
            pushes, graph.lean_share, graph.base[2], graph.config
        ).max()


def _compute_surprise(before: Graph, after: Graph) -> float:
    """Test the new contacts and free samples against a Gaussian process through the old ones."""
    patches, config = (
        before.patches,
        replace(before.config, blob_count=before.config.blob_count // 4),
    )
    assert patches is not None
    centres = select_rows(after.get_observations(), np.s_[len(patches.label) :])
    centres = select_rows(centres, np.diff(centres.touch_index, prepend=-1) != 0)
    free = select_rows(after.get_free_samples(), np.s_[len(before.keyframes.free.pose) :])
    points, noise = (
        np.vstack([centres.point, free.centre]),
        np.append(centres.position_sigma, free.sigma),
    )
    if not len(points):
        return 0.0
    no_balls = FreeSpace(np.zeros((0, 3)), np.zeros(0))
    process = ImplicitSurface(patches.observations, no_balls, config, np.random.default_rng(0))
    mean, sigma = process.predict(patches.normalise(points))
    score = -mean / np.hypot(sigma, (noise + config.registration_sigma) / patches.radius)
    # A contact in the open may be on a part not found yet, so it counts for half.
    return float(np.append(score, -score[: len(centres.point)] / 2).max())
