"""From a solved graph to the posterior over the solid and its pose."""

from dataclasses import replace

import numpy as np
from trimesh import unitize

from tactex.estimation.default.graph import Graph
from tactex.estimation.default.keyframes import select_rows
from tactex.estimation.default.surface.data import ShapePosterior, SurfaceData
from tactex.estimation.default.surface.observations import FreeSpace
from tactex.estimation.default.surface.patches import evaluate_quadrics
from tactex.poses import SE3, SO3


def collect_surface_data(graph: Graph) -> SurfaceData:
    """Return the contact points and the free space in the body frame."""
    centres, free, config = graph.get_observations(), graph.get_free_samples(), graph.config
    patches, radius = graph.patches, graph.scene.fingers.radius
    assert patches is not None
    # A confirmed patch's gradient is a second measurement of the normal, and a force needs one.
    label = graph.label[~graph.keyframes.contacts.is_inferred]
    gradient = unitize(
        evaluate_quadrics(patches.normalise(centres.point), graph.values["patches"][label])[1]
    )
    precision = ((label >= 0) & patches.is_confirmed[label]) / config.patch_normal_sigma**2
    normal = unitize(
        precision[:, None] * gradient + centres.normal / centres.normal_sigma[:, None] ** 2
    )
    normal_sigma = (precision + centres.normal_sigma**-2) ** -0.5
    # A normal that is off by θ puts the contact r θ² / 2 outside the surface.
    bias = radius * normal_sigma.clip(max=0.7) ** 2
    observations = centres._replace(
        point=centres.point - (radius + bias[:, None]) * normal,
        normal=normal,
        position_sigma=np.hypot(centres.position_sigma, bias),
        normal_sigma=normal_sigma,
    )
    margin = config.free_space_margin * np.append(free.sigma, centres.position_sigma)
    balls = FreeSpace(np.vstack([free.centre, centres.point]), radius - margin)
    is_near = (
        np.linalg.norm(balls.centre[:, :2] - graph.base[:2], axis=1) < 4 * graph.base[2] + radius
    )
    return SurfaceData(
        observations,
        centres,
        select_rows(balls, is_near),
        radius,
        graph.scene.object.size,
        graph.has_cloud,
    )


def place_samples(
    graph: Graph, posterior: ShapePosterior, rng: np.random.Generator
) -> ShapePosterior:
    """Move `posterior` to the world frame, with a sample of the pose's error for each solid."""
    count, degrees = len(posterior.samples), graph.config.student_degrees
    motions = np.resize(graph.errors.motions, (count, 4))
    motions = motions / np.sqrt(rng.chisquare(degrees, (count, 1)) / degrees)
    if graph.scene.sensor.position_offset is None:  # what all fingers share cannot be observed
        has_offset = rng.random((count, 1)) < graph.config.offset_probability
        motions[:, :3] += has_offset * rng.normal(0, graph.noise.offset / 3, (count, 3))
    middle, rotation = np.append(graph.base[:2], 0.0), SO3.from_z_radians(motions[:, 3])
    error = SE3.from_rotation_and_translation(rotation, motions[:, :3] + middle - rotation @ middle)
    pose = graph.compute_poses(-1)
    frames, body_from_shape = posterior.sample_frames or SE3.identity(), posterior.body_from_shape
    pairs = zip(posterior.samples, (pose @ error).as_matrix(), strict=True)
    samples = tuple(sample.moved(matrix) for sample, matrix in pairs)
    return replace(
        posterior,
        body_from_shape=pose @ posterior.body_from_shape,
        outline=posterior.outline.moved(pose.as_matrix()),
        samples=samples,
        sample_frames=body_from_shape.inverse() @ error @ body_from_shape @ frames,
    )
