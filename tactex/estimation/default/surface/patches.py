"""Group contacts into planes and quadrics by Bayesian agglomerative clustering.

A patch is the zero set of h(x) = w·φ(x), where φ holds the ten monomials up to degree two. A
contact (p, n) says h(p) = 0, ∇h(p)·t = 0 for both tangents t, and ∇h(p)·n ≈ 1. All are linear in
w, so a group's evidence follows from sums over its contacts. Lengths are in object radii.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import softmax

from tactex.estimation.default.config import EstimatorConfig
from tactex.estimation.default.surface.observations import Observations, fit_dome

MONOMIALS = ("1", "x", "y", "z", "x² + y²", "x² − y²", "2xy", "z²", "2xz", "2yz")
_CONSTRAINT_COUNT = 3  # that one touch puts on a patch: a position and two slopes
_RELATIVE_CURVATURE = np.array([1, 1 / 3, 1 / 3, 1, 1 / 2, 1 / 2])  # prior sigma of each quadratic
# A type has the first few monomials of an ordering, so one Cholesky factorisation for each
# ordering gives the evidence of every type. Each entry: ordering, monomial count, prior weight.
_ORDERINGS = ([0, 3, 1, 2, 4, 7], [0, 1, 2, 4, 5, 6, 3, 7, 8, 9])
PATCH_TYPES = {
    "level plane": (0, 2, 30),
    "plane": (0, 4, 50),
    "upright quadric of revolution": (0, 6, 1),
    "upright plane": (1, 3, 30),
    "upright circular cylinder": (1, 4, 1),
    "upright cylinder": (1, 6, 1),
    "upright quadric": (1, 8, 1),
    "quadric": (1, 10, 1),
}
HAS_MONOMIAL = np.array(
    [
        np.isin(range(10), _ORDERINGS[ordering][:count])
        for ordering, count, _ in PATCH_TYPES.values()
    ]
)


def compute_monomials(points: np.ndarray) -> np.ndarray:
    """Return φ (..., 10) at `points` (..., 3)."""
    x, y, z = np.unstack(points, axis=-1)
    quadratic = [x * x + y * y, x * x - y * y, 2 * x * y, z * z, 2 * x * z, 2 * y * z]
    return np.stack([np.ones_like(x), x, y, z, *quadratic], axis=-1)


def evaluate_quadrics(
    points: np.ndarray, coefficients: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return h (...) and ∇h (..., 3) for `points` (..., 3) and `coefficients` (..., 10)."""
    (x, y, z), w = np.unstack(points, axis=-1), np.unstack(coefficients, axis=-1)
    along_x = w[1] + (w[4] + w[5]) * x + w[6] * y + w[8] * z
    along_y = w[2] + w[6] * x + (w[4] - w[5]) * y + w[9] * z
    along_z = w[3] + w[8] * x + w[9] * y + w[7] * z
    gradient = 2 * np.stack([along_x, along_y, along_z], axis=-1) - coefficients[..., 1:4]
    return w[0] + along_x * x + along_y * y + along_z * z, gradient


@dataclass(frozen=True, eq=False)
class Patches:
    """For each patch and each of its possible types, a Gaussian posterior over w."""

    centre: np.ndarray  # (3,) metres; the origin of the frame in which w is defined
    radius: float  # metres; its unit of length
    observations: Observations  # in that frame, with neighbours merged
    label: np.ndarray  # (n,) the patch of each observation that was given
    touch_count: np.ndarray  # (patches,)
    statistics: np.ndarray  # (patches, 2, 11, 11) see `_compute_statistics`
    log_evidence: np.ndarray  # (patches, types)
    prior_sigma: np.ndarray  # (10,)
    roughness: float  # radii
    merged_label: np.ndarray  # the patch of each of `observations`

    @cached_property
    def type_index(self) -> np.ndarray:
        """(patches,) the most probable type."""
        return self.log_evidence.argmax(axis=1)

    @cached_property
    def coefficients(self) -> np.ndarray:
        """(patches, 10) the mean of each patch's most probable type."""
        return self._compute_conditional(self.type_index, np.zeros(10))

    @property
    def is_confirmed(self) -> np.ndarray:
        """(patches,) whether the other touches on a patch determine it without any one."""
        parameter_count = HAS_MONOMIAL[self.type_index].sum(axis=1) - 1
        return _CONSTRAINT_COUNT * (self.touch_count - 1) >= parameter_count

    @cached_property
    def _incidence(self) -> np.ndarray:
        """(patches, patches) whether all of a patch's contacts lie on another, facing alike."""
        point, normal, position_sigma, *_ = self.observations
        value, gradient = evaluate_quadrics(point[:, None], self.coefficients)
        slope = np.linalg.norm(gradient, axis=-1)
        is_on = np.abs(value) < 3 * slope * np.hypot(position_sigma, self.roughness)[:, None]
        is_on &= np.vecdot(gradient, normal[:, None]) > 0
        is_member = self.merged_label == np.c_[: len(self.touch_count)]
        return (is_member @ ~is_on == 0) & ~np.eye(len(is_member), dtype=bool)

    @cached_property
    def is_edge(self) -> np.ndarray:
        """(patches,) whether its contacts lie where two earlier, larger patches meet."""
        return (np.tril(self._incidence).sum(axis=1) > 1) & ~self.is_confirmed

    @cached_property
    def missing_mass(self) -> float:
        """The Good–Turing probability that a new touch lies on no known patch."""
        is_predicted = self.is_confirmed | (self._incidence[:, self.is_confirmed].sum(axis=1) > 1)
        return (1 + self.touch_count[~is_predicted].sum()) / (2 + self.touch_count.sum())

    @cached_property
    def noise_scale(self) -> float:
        """The contacts' scatter about their patches, relative to the noise that was assumed."""
        rows = np.c_[self.coefficients, -np.ones(len(self.touch_count))]
        square = np.vecdot(
            rows, np.matvec(self.statistics[:, 0] - self.statistics[:, 1], rows)
        ).sum()
        degrees = (
            _CONSTRAINT_COUNT * len(self.merged_label)
            - (HAS_MONOMIAL[self.type_index].sum(axis=1) - 1).sum()
        )
        return float(np.sqrt((square + 1) / (max(degrees, 0) + 1)))

    def normalise(self, points: np.ndarray) -> np.ndarray:
        return (points - self.centre) / self.radius

    def sample_coefficients(self, rng: np.random.Generator) -> np.ndarray:
        """Draw (patches, 10) a type for each patch, and then its coefficients."""
        cumulative = softmax(self.log_evidence, axis=1).cumsum(axis=1)
        types = (cumulative > rng.random((len(cumulative), 1))).argmax(axis=1)
        return self._compute_conditional(
            types, self.noise_scale * rng.normal(size=(len(types), 10))
        )

    def _compute_conditional(self, types: np.ndarray, noise: np.ndarray) -> np.ndarray:
        """Return w for the given types: the posterior mean, plus `noise` in standard deviations."""
        sigma, products = self.prior_sigma * HAS_MONOMIAL[types], self.statistics[:, 0]
        information = products[:, :10, :10] * sigma[:, None] * sigma[..., None] + np.eye(10)
        target = sigma * products[:, :10, 10] + np.matvec(np.linalg.cholesky(information), noise)
        return sigma * np.linalg.solve(information, target[..., None])[..., 0]


def fit_patches(
    observations: Observations,
    prior_width: float,
    config: EstimatorConfig,
) -> Patches:
    """Cluster `observations`. Larger patches come first.

    `prior_width` (metres) is the object's expected size, which matters while contacts are few.
    """
    centre, radius = fit_dome(observations.point, observations.normal, prior_width)
    normalised = observations._replace(
        point=(observations.point - centre) / radius,
        position_sigma=observations.position_sigma / radius,
    )
    merged, group = normalised.merge_neighbours(config.merge_distance, config.max_observation_count)
    statistics = _compute_statistics(merged, config)
    merged_label = _cluster_contacts(statistics, _find_neighbours(merged, config), config)
    touch_count = np.bincount(np.unique(np.c_[merged_label, merged.touch_index], axis=0)[:, 0])
    order = np.argsort(-touch_count, kind="stable")
    sums = np.tensordot(order[:, None] == merged_label, statistics, 1)
    return Patches(
        centre,
        radius,
        merged,
        np.argsort(order)[merged_label][group],
        touch_count[order],
        sums,
        _compute_log_evidence(sums, config),
        _get_prior_sigma(config),
        config.roughness,
        np.argsort(order)[merged_label],
    )


def _get_prior_sigma(config: EstimatorConfig) -> np.ndarray:
    return np.concatenate([np.ones(4), config.curvature_sigma * _RELATIVE_CURVATURE])


def _compute_statistics(observations: Observations, config: EstimatorConfig) -> np.ndarray:
    """Return (n, 2, 11, 11) the products [A b]ᵀ[A b] of each contact's whitened equations Aw = b.

    The first holds all four equations, and the second only the one that fixes the scale of w.
    """
    point, sigma = observations.point, config.gradient_sigma
    position_sigma = np.hypot(observations.position_sigma, config.roughness)
    normal_sigma = np.hypot(observations.normal_sigma, config.roughness / config.roughness_length)
    directions = np.linalg.svd(observations.normal[:, None])[2]
    directions[:, 0] = observations.normal
    at = point[:, None]  # a central difference is exact for φ
    slopes = (compute_monomials(at + directions) - compute_monomials(at - directions)) / 2
    rows = np.zeros((len(point), 4, 11))
    rows[:, 0, :10], rows[:, 0, 10] = slopes[:, 0] / sigma, 1 / sigma
    rows[:, 1, :10] = compute_monomials(point) / position_sigma[:, None]
    rows[:, 2:, :10] = slopes[:, 1:] / normal_sigma[:, None, None]
    return np.stack([rows.mT @ rows, rows[:, :1].mT @ rows[:, :1]], axis=1)


def _marginalise_coefficients(
    products: np.ndarray, ordering: list[int], sigma: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the log evidence and least squared residual of each leading part of `ordering`."""
    index, scale = np.array([*ordering, 10]), np.append(sigma[ordering], 1.0)
    matrix = products[:, index[:, None], index] * np.outer(scale, scale) + np.eye(len(index))
    root = np.linalg.cholesky(matrix)
    residual = products[:, 10:, 10] - np.cumsum(root[:, -1, :-1] ** 2, axis=1)
    log_determinant = np.log(np.diagonal(root, axis1=1, axis2=2)[:, :-1]).cumsum(axis=1)
    return -log_determinant - residual / 2, residual


def _compute_log_evidence(statistics: np.ndarray, config: EstimatorConfig) -> np.ndarray:
    """Return (groups, types) the log probability of a type and of the contacts, given the scale."""
    sigma = _get_prior_sigma(config)
    ordering, count, weight = np.array(list(PATCH_TYPES.values())).T
    weight = weight * (config.use_quadrics | ~HAS_MONOMIAL[:, 4])
    weight = weight * (
        config.use_gravity_alignment | np.isin(list(PATCH_TYPES), ["plane", "quadric"])
    )
    nested = [_marginalise_coefficients(statistics[:, 0], each, sigma) for each in _ORDERINGS]
    joint, residual = np.concatenate(nested, axis=-1)[
        ..., len(_ORDERINGS[0]) * ordering + count - 1
    ]
    of_scale = _marginalise_coefficients(statistics[:, 1], _ORDERINGS[1], sigma)[0][:, -1:]
    # A smaller w has smaller residuals, so they are divided by the mean of ∇h·n.
    total = statistics[:, :1, 10, 10]
    mean_gradient = (1 - residual / total).clip(min=1e-9)
    jacobian = _CONSTRAINT_COUNT * total * config.gradient_sigma**2 * np.log(mean_gradient)
    log_prior = np.log(weight / weight.sum(), out=np.full(len(weight), -np.inf), where=weight > 0)
    return log_prior + joint - of_scale + jacobian


def _cluster_contacts(
    statistics: np.ndarray, is_neighbour: np.ndarray, config: EstimatorConfig
) -> np.ndarray:
    """Return (n,) each contact's group, numbered from 0.

    Each round merges the pairs of neighbouring groups that raise each other's evidence most.
    """

    def score_groups(sums: np.ndarray) -> np.ndarray:
        return np.logaddexp.reduce(_compute_log_evidence(sums, config), axis=1)

    label, sums, evidence = np.arange(len(statistics)), statistics.copy(), score_groups(statistics)
    gain, is_changed = np.full(is_neighbour.shape, -np.inf), np.ones(len(label), bool)
    while True:
        first, second = np.nonzero(np.triu(is_neighbour & (is_changed | is_changed[:, None]), 1))
        merged = score_groups(sums[first] + sums[second])
        gain[first, second] = gain[second, first] = merged - evidence[first] - evidence[second]
        partner, best, index = gain.argmax(axis=1), gain.max(axis=1), np.arange(len(label))
        is_changed = (
            (partner[partner] == index)
            & (index < partner)
            & (best > max(best.max() - config.merge_window, 0))
        )
        if not is_changed.any():
            return np.unique(label, return_inverse=True)[1]
        kept, removed = index[is_changed], partner[is_changed]
        evidence[kept] += evidence[removed] + best[kept]
        sums[kept] += sums[removed]
        index[removed] = kept
        label = index[label]
        is_neighbour[kept] |= is_neighbour[removed]
        is_neighbour[:, kept] |= is_neighbour[:, removed]
        is_neighbour[removed] = is_neighbour[:, removed] = False
        gain[removed] = gain[:, removed] = -np.inf


def _find_neighbours(observations: Observations, config: EstimatorConfig) -> np.ndarray:
    features = np.hstack([observations.point, observations.normal])
    is_near = cdist(features, features).argsort(axis=1).argsort(axis=1) <= config.neighbour_count
    return is_near | is_near.T
