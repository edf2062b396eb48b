"""A camera's points as a memory: contacts that share one unknown calibration error."""

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree
from trimesh import unitize

from tactex.errors import InputError
from tactex.estimation.default.config import EstimatorConfig
from tactex.estimation.default.keyframes import FreeSamples
from tactex.estimation.default.memory import Memory
from tactex.estimation.default.surface.observations import Observations
from tactex.scene import Scene

_MAX_POINT_COUNT = 60_000  # drawn at random from a larger cloud
_MIN_POINT_COUNT = 30  # on the object
_SPARSITY_SAMPLE_COUNT = 1000
_SILHOUETTE_DIRECTION_COUNT = 36
_FREE_SAMPLE_COUNT = 160
_SILHOUETTE_MARGIN = 3e-3  # metres; a camera misses the surface that it sees at a grazing angle
_VIEW_ERROR = 0.35  # the tangent of the angle between the estimated view and the true one
_GRAZING_COSINE = 0.35  # between a normal and the view, below which the view cannot orient it
_LEVEL_COSINE = 0.9


def convert_cloud(points: np.ndarray, scene: Scene, config: EstimatorConfig) -> Memory:
    """Return the fingertip centres that would touch the object in `points` (n, 3), table frame."""
    points = _select_object(points, scene, config)
    width = np.ptp(points, axis=0).max()
    seeds = points[_spread_points(points, config.cloud_contact_count)]
    tree = KDTree(points)
    count = np.median(tree.query_ball_point(seeds, config.cloud_radius * width, return_length=True))
    count = int(np.clip(count, config.cloud_neighbour_count, len(points)))
    point, normal, scatter, extent = _fit_planes(points[tree.query(seeds, count)[1]])

    # Normals point away from the middle, and then towards the camera, which is where most point.
    normal *= np.sign(np.vecdot(normal, point - point.mean(axis=0) * [1, 1, 0.5]))[:, None]
    for _ in range(3):
        normal[normal @ unitize(normal.sum(axis=0)) < -_GRAZING_COSINE] *= -1
    neighbours = KDTree(point).query(point, min(len(point), 6))[1]
    normal[np.vecdot(normal, normal[neighbours].sum(axis=1)) < 0] *= -1
    # Scatter beyond the usual shows an edge, which a plane misplaces however many points it has.
    usual = np.median(scatter)
    excess = np.sqrt((scatter**2 - usual**2).clip(min=0))
    sigma = np.sqrt(usual**2 / count + excess**2 / 4 + config.cloud_distortion**2)
    normal_sigma = np.hypot(sigma / extent, excess / extent).clip(max=config.travel_sigma)
    # Neighbours share their error, so each region counts as one touch.
    regions = point[_spread_points(point, config.cloud_region_count)]
    region = KDTree(regions).query(point)[1]
    order = region.argsort(kind="stable")
    columns = point + scene.fingers.radius * normal, normal, sigma, normal_sigma, region
    free = _sample_free_space(points, unitize(normal.sum(axis=0)), scene.fingers.radius, config)
    return Memory(Observations(*(column[order] for column in columns)), free)


def _sample_free_space(
    points: np.ndarray, view: np.ndarray, radius: float, config: EstimatorConfig
) -> FreeSamples:
    """Return fingertip centres just outside the convex hull of the silhouette seen from `view`.

    `view` is only an estimate, so their clearance grows with their depth from the silhouette.
    """
    across = np.linalg.svd(view[None])[2][1:]
    angles = np.linspace(0, 2 * np.pi, _SILHOUETTE_DIRECTION_COUNT, endpoint=False)
    directions = np.c_[np.cos(angles), np.sin(angles)] @ across
    support = points @ directions.T
    outermost = points[support.argmax(axis=0)] + (radius + _SILHOUETTE_MARGIN) * directions
    outline = np.linspace(outermost, np.roll(outermost, 1, axis=0), 4, endpoint=False)
    depth = np.ptp(points, axis=0).max() * np.linspace(-0.3, 0.6, 7)[:, None, None, None]
    centre = (outline - depth * view + _VIEW_ERROR * np.abs(depth) * directions).reshape(-1, 3)
    # The object may continue below its lowest point, among the table's.
    centre = centre[centre[:, 2] > points[:, 2].min() + radius / 2]
    centre = centre[KDTree(points).query(centre)[0] > radius]
    centre = centre[_spread_points(centre, _FREE_SAMPLE_COUNT)] if len(centre) else centre
    index = np.zeros(len(centre), int)
    return FreeSamples(index, index, centre, np.full(len(centre), config.cloud_distortion))


def _select_object(points: np.ndarray, scene: Scene, config: EstimatorConfig) -> np.ndarray:
    """Return the points of the object: without the table, outliers and other objects."""
    total, reach = len(points), scene.actions.radius + scene.object.size[1] / 2
    distance = np.linalg.norm(points[:, :2] - scene.actions.centre, axis=1)
    points = points[(distance < reach) & (points[:, 2] < 2 * scene.object.size[1])]
    points = np.random.default_rng(0).permutation(points)[:_MAX_POINT_COUNT]
    raised = points[points[:, 2] > _find_table_top(points, config)]
    if len(raised) >= _MIN_POINT_COUNT:
        # Outliers may outnumber the object's points, so the table also shows a surface's density.
        sparsity = _measure_sparsity(raised, raised, config)
        overall = _measure_sparsity(points, points[:_SPARSITY_SAMPLE_COUNT], config)
        usual = min(np.median(sparsity), np.median(overall))
        raised = raised[sparsity < 2 * usual + config.cloud_cell]
    points = raised
    if len(points) >= _MIN_POINT_COUNT:
        cell = np.floor(points / config.cloud_cell)
        _, first, inverse = np.unique(cell, axis=0, return_index=True, return_inverse=True)
        tree, gap = KDTree(points[first]), usual + 2 * config.cloud_cell
        cluster = connected_components(tree.sparse_distance_matrix(tree, gap))[1][inverse]
        # The object is the cluster with the most points near the centre, and those beside it.
        distance = np.linalg.norm(points[:, :2] - scene.actions.centre, axis=1)
        closeness = np.exp(-((2 * distance / scene.actions.radius) ** 2))
        main = points[cluster == np.bincount(cluster, closeness).argmax()]
        is_beside = KDTree(main[:, :2]).query(points[:, :2], distance_upper_bound=gap)[0] < gap
        points = points[np.isin(cluster, cluster[is_beside])]
    if len(points) < _MIN_POINT_COUNT:
        raise InputError(
            f"point_cloud: {len(points)} of its {total} points lie above the table within "
            f"{reach:g} m of actions.centre, and {_MIN_POINT_COUNT} are needed. Points must be in "
            "metres, in the robot's frame."
        )
    return points


def _measure_sparsity(
    points: np.ndarray, queries: np.ndarray, config: EstimatorConfig
) -> np.ndarray:
    """Return the radius about each of `queries` that holds half a plane's share of `points`."""
    return KDTree(points).query(queries, [config.cloud_neighbour_count // 2])[0][:, 0]


def _find_table_top(points: np.ndarray, config: EstimatorConfig) -> float:
    """Return the height that the table's own points stay below; 0 if the cloud shows no table."""
    low = points[np.abs(points[:, 2]) < 4 * config.cloud_calibration_sigma + config.cloud_cell]
    if len(low) < _MIN_POINT_COUNT:
        return 0.0
    seeds = low[:: 1 + len(low) // config.cloud_contact_count]
    # Neighbours are chosen across the table, so that they span its noise.
    nearest = KDTree(low[:, :2]).query(seeds[:, :2], max(_MIN_POINT_COUNT, len(low) // 200))[1]
    point, normal, scatter, _ = _fit_planes(low[nearest])
    is_level = np.abs(normal[:, 2]) > _LEVEL_COSINE
    if is_level.mean() < 0.3:
        return 0.0
    spread = np.hypot(np.median(scatter[is_level]), point[is_level, 2].std())
    return float(np.median(point[is_level, 2]) + 3 * spread + config.cloud_distortion)


def _fit_planes(groups: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return each group's centre, normal, and spreads off and within its plane. It is (n, k, 3)."""
    centre = groups.mean(axis=1, keepdims=True)
    variances, axes = np.linalg.eigh((groups - centre).mT @ (groups - centre) / groups.shape[1])
    scatter, extent = np.sqrt(variances[:, :2].T.clip(min=1e-12))
    return centre[:, 0], axes[..., 0], scatter, extent


def _spread_points(points: np.ndarray, count: int) -> list[int]:
    """Return the indices of up to `count` points, by farthest-point sampling."""
    distance, chosen = np.full(len(points), np.inf), list[int]()
    while len(chosen) < count and distance.max() > 0:
        chosen.append(int(distance.argmax()))
        distance = np.minimum(distance, np.linalg.norm(points - points[chosen[-1]], axis=1))
    return chosen
