"""`shape="auto"`: the solid that patches bound, with a Gaussian process to label its cells."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree
from scipy.special import ndtr

from tactex.estimation.default.config import EstimatorConfig
from tactex.estimation.default.keyframes import select_rows
from tactex.estimation.default.surface.cells import (
    add_supports,
    find_open_directions,
    label_cells,
    remove_artifacts,
)
from tactex.estimation.default.surface.data import ShapePosterior, SurfaceData
from tactex.estimation.default.surface.gaussian_process import ImplicitSurface
from tactex.estimation.default.surface.observations import FreeSpace
from tactex.estimation.default.surface.patches import HAS_MONOMIAL, compute_monomials, fit_patches
from tactex.numerics import on_one_thread
from tactex.poses import SE3
from tactex.shapes.level_set import Grid, extract_mesh, extract_points
from tactex.shapes.mesh import DeferredMesh, Mesh
from tactex.shapes.point_surface import PointSurface

_X_SQUARED, _Z_SQUARED = 4, 7  # the indices of x² + y² and z² among the monomials


def infer_free_form(
    data: SurfaceData, config: EstimatorConfig, rng: np.random.Generator
) -> ShapePosterior:
    field = SurfaceField(data, config, rng)
    outline = field.extract_outline()
    origin = outline.vertices.mean(axis=0)
    shape = DeferredMesh(on_one_thread(lambda: field.extract_mesh(config.mesh_refinement, origin)))
    return ShapePosterior(
        shape,
        SE3.from_translation(origin),
        outline,
        field.sample_surfaces(),
        field.statistics,
        label=field.patches.label,
    )


class _GridValues(NamedTuple):
    """What the fields on one grid share."""

    grid: Grid
    monomials: np.ndarray  # (10, m)
    sigma: np.ndarray  # (m,) of the process
    free_depth: np.ndarray  # (m,) within the nearest free ball; −inf far from all


class SurfaceField:
    """The posterior over scalar fields, negative inside the object, on a grid in object radii."""

    def __init__(
        self, data: SurfaceData, config: EstimatorConfig, rng: np.random.Generator
    ) -> None:
        self._config, self._rng = config, rng
        self.patches = patches = fit_patches(data.observations, data.prior_width, config)
        centre, radius = select_rows(data.free_space, np.s_[: None if config.use_free_space else 0])
        self._free_space = FreeSpace(patches.normalise(centre), radius / patches.radius)
        is_plane = ~HAS_MONOMIAL[patches.type_index, _X_SQUARED]
        self._edge_share = data.has_cloud * np.average(is_plane, weights=np.bincount(patches.label))
        point, normal = patches.observations[:2]
        self._open_directions = find_open_directions(normal[patches.merged_label.argsort()], rng)
        is_member = patches.merged_label == np.arange(len(patches.touch_count))[:, None]
        self._lowest = np.where(is_member, point[:, 2], np.inf).min(axis=1)
        overhang = (
            np.where(is_member, -normal[:, 2], 0).max(axis=1).clip(min=0) / config.overhang_scale
        )
        self._straight_probability = (1 - config.undercut_probability) * np.exp(-(overhang**4))

        process = ImplicitSurface(patches.observations, self._free_space, config, rng)
        grid = _enclose_object(point, process.blobs.bounds, config)
        self._mean, self._samples = process.sample(grid.points)
        # The spread of a few samples is too small here and there, by chance.
        sigma = np.maximum(self._samples.std(axis=0), process.bound_sigma(grid.points) / 2)
        self._coarse = self._tabulate_grid(grid, self._samples.min(axis=0), sigma)
        self._best, self._weight = self._compute_best_field(self._coarse, self._mean)
        self.statistics = {
            "patches": float(len(patches.touch_count)),
            "missing mass": float(patches.missing_mass),
        }

    def extract_mesh(self, refinement: int, origin: np.ndarray | float = 0.0) -> Mesh:
        """Return the most probable surface, in metres about `origin`, from a finer grid."""
        grid = self._coarse.grid
        mean, sigma = (grid.upsample(each, refinement) for each in (self._mean, self._coarse.sigma))
        fine = self._tabulate_grid(grid.refine(refinement), mean, sigma)
        field = add_supports(fine.grid, self._compute_best_field(fine, mean)[0])
        mesh = extract_mesh(self._to_metres(fine.grid), field)
        return Mesh(mesh.vertices - origin, mesh.faces)

    def extract_outline(self) -> PointSurface:
        """Return points on the same surface from the coarse grid, which takes far less time."""
        return extract_points(self._to_metres(self._coarse.grid), self._best)

    def sample_surfaces(self) -> tuple[PointSurface, ...]:
        """Return `config.sample_count` equally probable surfaces, in metres.

        On a random region, whose share is the novelty, the true surface lies on no known patch.
        There a sample follows the Gaussian process alone.
        """
        config, patches, values, surfaces = (
            self._config,
            self.patches,
            self._coarse,
            list[PointSurface](),
        )
        has_monomial, weights = (
            HAS_MONOMIAL[patches.type_index],
            patches.touch_count * ~patches.is_edge,
        )
        curved_share = np.average(has_monomial[:, _Z_SQUARED], weights=weights)
        oblique_share = np.average(has_monomial[:, 1] & has_monomial[:, 3], weights=weights)
        is_regular = patches.is_confirmed & (
            has_monomial.sum(axis=1) <= 3
        )  # level and upright planes
        missing_mass = patches.missing_mass * (
            1 - config.regularity * np.average(is_regular, weights=weights)
        )
        # A curved patch says little far from its contacts, and an oblique one little below them.
        remoteness = (values.sigma / config.amplitude).clip(max=1) ** 2
        is_low = values.grid.points[:, 2] < self._lowest.min()
        trust = (1 - missing_mass) * (1 - curved_share * remoteness) * (1 - oblique_share * is_low)
        quantiles = ndtr(np.roll(self._samples - self._mean, 1, axis=0) / values.sigma)
        width = config.envelope_width * self._weight * values.sigma
        hollow_count = round(config.hollow_probability * oblique_share * config.sample_count)
        for process, quantile in zip(self._samples, quantiles, strict=True):
            is_straight = self._rng.random() < self._straight_probability
            solid = self._label_solid(
                values,
                patches.sample_coefficients(self._rng),
                is_straight,
                process,
                self._rng.random() ** 2 if self._edge_share else 0.0,
            )
            middle = process + self._weight * (self._mean - process)
            field = solid.clip(middle - width, middle + width)
            field = self._finish_field(values, np.where(quantile < trust, field, process))
            if len(surfaces) < hollow_count:
                depth = ndimage.distance_transform_edt(field < 0, sampling=values.grid.spacing)
                field = np.where(
                    depth > 1.5 * values.grid.spacing,
                    depth - config.wall_thickness - values.grid.spacing,
                    field,
                )
            surfaces.append(extract_points(self._to_metres(values.grid), field))
        return tuple(surfaces[index] for index in self._rng.permutation(len(surfaces)))

    def _tabulate_grid(self, grid: Grid, process: np.ndarray, sigma: np.ndarray) -> _GridValues:
        radii, depth = np.append(self._free_space.radius, 0.0), np.full(len(sigma), -np.inf)
        may_be_inside = process < grid.spacing + self._config.envelope_width * sigma
        distance, nearest = KDTree(self._free_space.centre).query(
            grid.points[may_be_inside], distance_upper_bound=radii.max() + grid.spacing
        )
        depth[may_be_inside] = radii[nearest] - distance
        monomials = np.ascontiguousarray(compute_monomials(grid.points.astype("f4")).T)
        return _GridValues(grid, monomials, sigma + self._config.process_position_sigma, depth)

    def _to_metres(self, grid: Grid) -> Grid:
        centre, radius = self.patches.centre, self.patches.radius
        return Grid(centre + radius * grid.origin, radius * grid.spacing, grid.shape)

    def _compute_best_field(
        self, values: _GridValues, mean: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the most probable solid, kept within an envelope about `mean`, and its weight."""
        solid = self._label_solid(
            values,
            self.patches.coefficients,
            self._straight_probability > 0.5,
            mean,
            0.25,
        )
        weight = self._compute_weight(values, solid, mean)
        width = self._config.envelope_width * weight * values.sigma
        return self._finish_field(values, solid.clip(mean - width, mean + width)), weight

    def _finish_field(self, values: _GridValues, field: np.ndarray) -> np.ndarray:
        field = np.maximum(field, values.free_depth - self._config.carve_margin)
        return remove_artifacts(values.grid, field, self.patches.observations)

    def _label_solid(
        self,
        values: _GridValues,
        coefficients: np.ndarray,
        is_straight: np.ndarray,
        process: np.ndarray,
        reach: float,
    ) -> np.ndarray:
        """Return the signed distance to the cells that `process` and free space vote solid."""
        grid, _, sigma, free_depth = values
        votes = np.where(free_depth > 0, 1.0, np.tanh(process / sigma)) * (grid.points[:, 2] > 0)
        boundaries = [
            self._evaluate_patches(values, coefficients, is_straight),
            self._close_sides(grid, process, reach),
        ]
        return label_cells(np.vstack(boundaries), votes).clip(-2 * grid.spacing, 2 * grid.spacing)

    def _compute_weight(
        self, values: _GridValues, solid: np.ndarray, mean: np.ndarray
    ) -> np.ndarray:
        """Return the patches' weight, from 1 down to 0 near where the process refutes `solid`."""
        config, (grid, _, sigma, free_depth) = self._config, values
        is_refuted = np.sign(solid) * mean < -config.refutation_score * sigma - config.carve_margin
        is_refuted |= (solid < 0) & (free_depth > 3 * config.carve_margin)
        density = (is_refuted & (grid.points[:, 2] > 0)).reshape(grid.shape).astype("f4")
        density = ndimage.gaussian_filter(
            density, config.refutation_length / grid.spacing, truncate=2
        )
        weight = np.exp(-config.refutation_gain * density.ravel())
        return config.use_patches * (1 - self.patches.missing_mass) * weight

    def _evaluate_patches(
        self, values: _GridValues, coefficients: np.ndarray, is_straight: np.ndarray
    ) -> np.ndarray:
        """Return (faces, m) h. A patch that `is_straight` goes straight down from its waist."""
        heights = values.grid.points[: values.grid.shape[2], 2]
        curvature = coefficients[:, _Z_SQUARED].clip(min=0)
        waist = np.minimum(-coefficients[:, 3] / (2 * curvature + 1e-9), self._lowest)
        bend = (is_straight * curvature)[:, None] * (waist[:, None] - heights).clip(min=0) ** 2
        faces = np.flatnonzero(~self.patches.is_edge)[: self._config.max_patch_count]
        columns = (coefficients[faces].astype("f4") @ values.monomials).reshape(
            len(faces), -1, len(heights)
        )
        return (columns - bend[faces, None].astype("f4")).reshape(len(faces), -1)

    def _close_sides(self, grid: Grid, process: np.ndarray, reach: float) -> np.ndarray:
        """Return (sides, m) a plane for each side that no patch faces.

        It lies where `process` ends. But a camera sees flat faces up to their edges, so with those
        it lies only the share `reach` of the way there from the outermost contact.
        """
        heights = self._open_directions @ grid.points.T
        is_near = (process < 0) & (process > -grid.spacing)
        ends = (heights - process)[:, is_near].max(
            axis=1, keepdims=True, initial=heights.min(initial=0)
        )
        support = (self._open_directions @ self.patches.observations.point.T).max(axis=1)[:, None]
        ends -= self._edge_share * (1 - reach) * (ends - support).clip(min=0)
        return (heights - ends).astype("f4")


def _enclose_object(contacts: np.ndarray, bounds: np.ndarray, config: EstimatorConfig) -> Grid:
    """Return a grid around `contacts`, and around most of the blobs' `bounds` (blobs, 2, 3)."""
    lower = np.minimum(
        contacts.min(axis=0) - config.grid_margin, np.quantile(bounds[:, 0], 0.2, axis=0)
    )
    upper = np.append(np.quantile(bounds[:, 1, :2], 0.8, axis=0), bounds[:, 1, 2].max())
    upper = np.maximum(contacts.max(axis=0) + config.grid_margin, upper)
    return Grid.from_bounds(lower * [1, 1, 0], upper, config.voxel_count)
