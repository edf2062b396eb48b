"""The factor graph of an object that stays on one face, and moves only when it is pushed."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tactex.estimation.default import factors
from tactex.estimation.default.config import EstimatorConfig
from tactex.estimation.default.keyframes import FreeSamples, Keyframes, select_rows
from tactex.estimation.default.marginals import PoseErrors, compute_pose_errors
from tactex.estimation.default.objective import (
    build_factors,
    compute_offset_sigma,
    compute_physics_prior,
)
from tactex.estimation.default.solver import Factor, Solution, Values, minimise
from tactex.estimation.default.surface.observations import Observations, fit_dome
from tactex.estimation.default.surface.patches import HAS_MONOMIAL, Patches, fit_patches
from tactex.estimation.noise import Noise
from tactex.poses import SE3, SO3
from tactex.scene import Scene


@dataclass(frozen=True, eq=False)
class Graph:
    """The data, the variables and their present values. The body frame is that of pose 0.

    `values` holds `poses` (keyframes + 1, 5), `physics` (1, 6), `offsets` (fingers + 1, 3) and
    `patches` (landmarks, 10). `factors` describes the first two, and `objective` the cost.
    """

    scene: Scene
    config: EstimatorConfig
    keyframes: Keyframes
    noise: Noise
    values: Values
    label: np.ndarray  # (contacts,) each one's row of `patches`; −1 for none
    base: np.ndarray  # (3,) centre x and y, in the body frame, and radius of the footprint
    lean_share: float  # starts as `config.lean_share`, and is then estimated
    patches: Patches | None = None  # of the fingertips' centres; their frame and initial values
    solution: Solution | None = None
    shape_factors: tuple[Factor, ...] = ()  # see `refine_with_shape`

    @classmethod
    def from_keyframes(
        cls, scene: Scene, config: EstimatorConfig, keyframes: Keyframes, noise: Noise
    ) -> Graph:
        """Return a solved graph. `keyframes` must hold a contact."""
        keyframes = keyframes.orient_hits()
        origin = np.append(keyframes.contacts.centre[0, :2], np.zeros(3))
        values = {
            "poses": _predict_poses(origin[None], keyframes, scene),
            "physics": np.zeros((1, 6)),
            "offsets": np.zeros((keyframes.pushes.advance.shape[1] + 1, 3)),
            "patches": np.zeros((0, 10)),
        }
        label = np.full(len(keyframes.contacts.pose), -1)
        graph = cls(scene, config, keyframes, noise, values, label, np.zeros(3), config.lean_share)
        graph = replace(graph, base=graph._fit_base())
        values |= {"physics": compute_physics_prior(graph)[:1]}
        return replace(graph, values=values).solve().refine()

    def extend(self, later: Keyframes, noise: Noise) -> Graph:
        """Append keyframes, with no patch for their contacts and with poses from pushing alone."""
        extended = replace(
            self,
            keyframes=self.keyframes.append(later).orient_hits(),
            values=self.values | {"poses": _predict_poses(self.values["poses"], later, self.scene)},
            label=np.append(self.label, np.full(len(later.contacts.pose), -1)),
            noise=noise,
        )
        if not self.scene.object.fixed:
            extended = extended.solve(first_pose=len(self.values["poses"]))
        return extended.linearise()

    def refine(self) -> Graph:
        """Group all contacts afresh, allowing for the error of their poses, and solve."""
        config, count = self.config, self.config.landmark_count
        # A quadric can bend to follow a drifting pose, so it is a landmark only if drift is small.
        is_precise = np.median(self.errors.position) < config.max_quadric_drift * self.base[2]
        config = replace(config, use_quadrics=bool(config.use_quadrics and is_precise))
        width = self.prior_width + 2 * self.scene.fingers.radius
        patches = fit_patches(self.get_observations(), width, config)
        label = np.full(len(self.label), -1)
        if config.use_landmarks:
            is_reported = ~self.keyframes.contacts.is_inferred
            label[is_reported] = np.where(patches.label < count, patches.label, -1)
        return replace(
            self,
            values=self.values | {"patches": patches.coefficients[:count]},
            label=label,
            base=self._fit_base(),
            lean_share=self._estimate_lean_share(),
            patches=patches,
        ).solve()

    def solve(self, first_pose: int = 0, iteration_count: int | None = None) -> Graph:
        """Minimise the cost. With `first_pose`, only the poses from there on change."""
        is_later = np.arange(len(self.values["poses"]))[:, None] >= max(first_pose, 1)
        is_free = {"poses": is_later & (not self.scene.object.fixed)}
        if not first_pose:
            is_free |= dict.fromkeys(["physics", "shape"], np.array(True))
            is_free["offsets"] = compute_offset_sigma(self) > 0
            if self.patches:
                types = self.patches.type_index[: self.config.landmark_count]
                is_free["patches"] = HAS_MONOMIAL[types]
        config = self.config
        if iteration_count is not None:
            config = replace(config, max_iteration_count=iteration_count)
        solution = minimise(build_factors(self, first_pose), self.values, is_free, config)
        return replace(self, values=solution.values, solution=solution)

    def linearise(self) -> Graph:
        """Factorise the Hessian at the present values, so that `errors` can be read."""
        return self.solve(iteration_count=0)

    @property
    def has_cloud(self) -> bool:
        """Whether the memory is a point cloud, which precedes the first action."""
        return bool(self.keyframes.action[0] < 0)

    @property
    def prior_width(self) -> float:
        return float(np.sqrt(np.prod(self.scene.object.size)))

    @cached_property
    def touch_index(self) -> np.ndarray:
        """(contacts,) the touch that each belongs to."""
        return self.keyframes.contacts.is_first.cumsum() - 1

    @cached_property
    def deviations(self) -> Values:
        """Samples of the Laplace approximation, less its mean."""
        assert self.solution is not None
        rng = np.random.default_rng(len(self.label))
        return self.solution.sample_deviations(self.config.sample_count, rng)

    @cached_property
    def errors(self) -> PoseErrors:
        return compute_pose_errors(self)

    def transform_contacts(self, values: Values) -> tuple[np.ndarray, np.ndarray]:
        """Return the fingertips' centres and the normals (..., contacts, 3) in the body frame."""
        contacts = self.keyframes.contacts
        centre = contacts.centre - values["offsets"][..., contacts.finger, :]
        pose = values["poses"][..., contacts.pose, :]
        return factors.transform_to_body(centre, contacts.normal, pose, self.base)

    def compute_poses(self, rows: int | slice = slice(None)) -> SE3:
        """Return the transforms from the body frame to the world at the poses `rows`."""
        poses = self.values["poses"][rows][..., None, :]
        at = poses[..., :3] * [1, 1, 0]
        origin, axes = factors.transform_to_body(at, np.eye(3), poses, self.base)
        translation = at[..., 0, :] - np.matvec(axes, origin[..., 0, :])
        return SE3.from_rotation_and_translation(SO3.from_matrix(axes), translation)

    def get_observations(self) -> Observations:
        """Return the reported contacts' centres, whose sigmas include the error of the poses."""
        contacts, inflation = self.keyframes.contacts, self.config.drift_inflation
        observations = Observations(
            *self.transform_contacts(self.values),
            np.hypot(contacts.position_sigma, inflation * self.errors.position),
            np.hypot(contacts.normal_sigma, inflation * self.errors.angle),
            self.touch_index,
        )
        return select_rows(observations, ~contacts.is_inferred)

    def get_free_samples(self) -> FreeSamples:
        """Return the free fingertips' centres in the body frame."""
        free = self.keyframes.free
        centre, pose = (
            free.centre - self.values["offsets"][free.finger],
            self.values["poses"][free.pose],
        )
        centre, _ = factors.transform_to_body(centre, centre, pose, self.base)
        sigma = np.hypot(free.sigma, np.quantile(self.errors.position, 0.75))
        return free._replace(centre=centre, sigma=sigma)

    def _fit_base(self) -> np.ndarray:
        """Return `base`, from the last contact of each touch and the prior width."""
        is_last = np.append(self.keyframes.contacts.is_first[1:], True)
        centre, normal = (each[is_last] for each in self.transform_contacts(self.values))
        point = centre - self.scene.fingers.radius * normal
        middle, _ = fit_dome(point, normal, self.prior_width)
        distance = np.append(np.linalg.norm((point - middle)[:, :2], axis=1), self.prior_width / 2)
        weight = np.append(1 - normal[:, 2] ** 2, 0.5)
        return np.append(middle[:2], np.average(distance, weights=weight))

    def _estimate_lean_share(self) -> float:
        """Return `lean_share` after one step of MacKay's evidence maximisation."""
        sigma = factors.compute_lean_sigma(
            self.keyframes.pushes, self.lean_share, self.base[2], self.config
        )
        lean = self.values["poses"][1:, 3:] / sigma
        variance = np.var(self.deviations["poses"][:, 1:, 3:], axis=0) / sigma**2
        determined_count = np.sum(1 - variance, where=variance < 0.5)
        ratio = (np.sum(lean**2) + 1) / (determined_count + 1)
        return float(np.clip(self.lean_share * np.sqrt(ratio), self.config.lean_share / 2, 1))


def _predict_poses(poses: np.ndarray, keyframes: Keyframes, scene: Scene) -> np.ndarray:
    """Append a pose for each keyframe, translated by the fingers' advance."""
    pushes = keyframes.pushes
    depth = np.minimum(pushes.advance, -np.vecdot(pushes.travel, pushes.normal)).clip(min=0)
    shift = -np.vecmat(depth, pushes.normal)[:, :2].cumsum(axis=0) * (not scene.object.fixed)
    return np.vstack([poses, poses[-1] * [1, 1, 1, 0, 0] + np.pad(shift, [(0, 0), (0, 3)])])
