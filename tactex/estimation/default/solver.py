"""Robust nonlinear least squares on a factor graph, by Levenberg–Marquardt.

Variables are named two-dimensional arrays. The first is a chain, whose rows are coupled only to
their neighbours, so its block of the Hessian is banded. A Schur complement eliminates it, and the
time is linear in the chain's length.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import linalg

from tactex.estimation.default.config import EstimatorConfig

type Values = dict[str, np.ndarray]

_DIFFERENCE_STEP = 1e-8
_MIN_DAMPING, _MAX_DAMPING = 1e-9, 1e3


class Factor(NamedTuple):
    """A batch of n terms of the cost."""

    # Maps one (..., n, width) array for each key to whitened residuals (..., n, d).
    compute_residuals: Callable[..., np.ndarray]
    keys: Sequence[tuple[str, np.ndarray]]  # a variable's name, and (n,) rows of it
    is_robust: bool = True  # Student-t, and otherwise Gaussian

    def evaluate(self, values: Mapping[str, np.ndarray]) -> np.ndarray:
        return self.compute_residuals(*(values[name][..., rows, :] for name, rows in self.keys))


@dataclass(frozen=True, eq=False)
class Hessian:
    """The Cholesky factorisation of [[A, B], [Bᵀ, C]], where A is banded."""

    chain_root: np.ndarray  # of A, in LAPACK's lower band storage
    coupling: np.ndarray  # chain_root⁻¹ B
    schur_root: np.ndarray  # lower triangular, of C − Bᵀ A⁻¹ B

    @classmethod
    def from_rows(cls, rows: np.ndarray, bandwidth: int, damping: float) -> Hessian:
        """Each of `rows` holds a variable's band, from the diagonal on, and then its border."""
        band, border = rows[:, :bandwidth].T.copy(), rows[:, bandwidth:]
        count = len(rows) - border.shape[1]
        band[0] *= 1 + damping
        root = linalg.cholesky_banded(band[:, :count], lower=True, check_finite=False)
        coupling = _solve_band(root, border[:count], "N")
        schur = border[count:] * (1 + damping * np.eye(border.shape[1])) - coupling.T @ coupling
        return cls(root, coupling, np.linalg.cholesky(schur))

    def solve(self, vectors: np.ndarray) -> np.ndarray:
        """Return H⁻¹ `vectors` (variables, k)."""
        count = len(self.coupling)
        chain = _solve_band(self.chain_root, vectors[:count], "N")
        shared = _solve_triangle(self.schur_root, vectors[count:] - self.coupling.T @ chain, "N")
        return self.transform_noise(np.vstack([chain, shared]))

    def transform_noise(self, noise: np.ndarray) -> np.ndarray:
        """Map white `noise` (variables, k) to samples whose covariance is H⁻¹."""
        count = len(self.coupling)
        shared = _solve_triangle(self.schur_root, noise[count:], "T")
        chain = _solve_band(self.chain_root, noise[:count] - self.coupling @ shared, "T")
        return np.vstack([chain, shared])

    @property
    def log_determinant(self) -> float:
        return 2 * float(np.log([*self.chain_root[0], *self.schur_root.diagonal()]).sum())


class Solution(NamedTuple):
    values: Values
    cost: float
    has_converged: bool  # the predicted decrease fell below `cost_tolerance`
    hessian: Hessian  # at `values`
    layout: Values  # each element's row in the Hessian; −1 if it is fixed

    def sample_deviations(self, count: int, rng: np.random.Generator) -> Values:
        """Return (count, rows, width) samples of the Laplace approximation, less its mean."""
        size = len(self.hessian.coupling) + len(self.hessian.schur_root)
        deviations = np.pad(
            self.hessian.transform_noise(rng.normal(size=(size, count))).T, [(0, 0), (0, 1)]
        )
        return {name: deviations[:, index] for name, index in self.layout.items()}


def minimise(
    factors: Sequence[Factor], values: Values, is_free: Values, config: EstimatorConfig
) -> Solution:
    """Minimise the factors' total cost over the elements that `is_free` marks."""
    system = _NormalEquations(factors, values, is_free, config.student_degrees)
    cost, damping = compute_cost(factors, values, config.student_degrees), _MIN_DAMPING
    is_stalled = False
    for remaining in reversed(range(config.max_iteration_count + 1)):
        rows, gradient = system.linearise(values)
        hessian = Hessian.from_rows(rows, system.bandwidth, _MIN_DAMPING)
        step = hessian.solve(-gradient)
        has_converged = is_stalled or -np.vdot(gradient, step) / 2 < config.cost_tolerance
        if has_converged or not remaining:
            break
        while damping < _MAX_DAMPING:
            if damping > _MIN_DAMPING:
                step = Hessian.from_rows(rows, system.bandwidth, damping).solve(-gradient)
            padded = np.append(step, 0.0)
            trial = {name: value + padded[system.index[name]] for name, value in values.items()}
            if (trial_cost := compute_cost(factors, trial, config.student_degrees)) < cost:
                break
            damping = max(30 * damping, 1e-6)
        else:  # no step descends, so this is a minimum at a kink
            has_converged = True
            break
        is_stalled = cost - trial_cost < config.cost_tolerance
        values, cost, damping = trial, trial_cost, max(damping / 30, _MIN_DAMPING)
    return Solution(values, cost, bool(has_converged), hessian, system.index)


def compute_cost(factors: Sequence[Factor], values: Values, degrees: float) -> float:
    """Return the negative log density, up to a constant."""
    cost = 0.0
    for factor in factors:
        residuals = factor.evaluate(values)
        square, shape = np.vecdot(residuals, residuals), degrees + residuals.shape[-1]
        cost += np.sum(shape * np.log1p(square / degrees) if factor.is_robust else square) / 2
    return float(cost)


class _NormalEquations:
    """Accumulates JᵀJ and Jᵀr, with each factor's Jacobian from forward differences."""

    def __init__(
        self, factors: Sequence[Factor], values: Values, is_free: Values, degrees: float
    ) -> None:
        self._degrees, self._size, self.index = degrees, 0, {}
        for name, value in values.items():
            mask = np.broadcast_to(is_free.get(name, False), value.shape)
            self.index[name] = np.where(
                mask, self._size + mask.cumsum().reshape(mask.shape) - 1, -1
            )
            self._size += int(mask.sum())
        chain = next(iter(self.index.values()))
        self.bandwidth, self._chain_size = 2 * chain.shape[1], int((chain >= 0).sum())
        self._width = self.bandwidth + self._size - self._chain_size
        self._layouts = [(factor, *self._lay_out(factor)) for factor in factors]

    def _lay_out(self, factor: Factor) -> tuple[list[np.ndarray], np.ndarray, np.ndarray]:
        """Return each key's perturbations, and where the gradient and the Hessian are stored."""
        blocks = [self.index[name][rows] for name, rows in factor.keys]
        index = np.hstack(blocks)
        is_used = (index >= 0).any(axis=0)
        steps = _DIFFERENCE_STEP * np.eye(len(is_used) + 1)[np.r_[True, is_used], None, 1:]
        ends = np.cumsum([block.shape[1] for block in blocks])[:-1]
        row, column = index[:, is_used, None], index[:, None, is_used]
        is_border = column >= self._chain_size
        offset = np.where(is_border, self.bandwidth + column - self._chain_size, column - row)
        is_stored = (row >= 0) & (is_border | (column >= row))
        slot = np.where(is_stored, 1 + row * self._width + offset, 0)
        return np.split(steps, ends, axis=-1), 1 + row.ravel(), slot.ravel()

    def linearise(self, values: Values) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows for `Hessian.from_rows`, and the gradient (variables, 1)."""
        rows, gradient = np.zeros(1 + self._size * self._width), np.zeros(1 + self._size)
        for factor, steps, gradient_slot, hessian_slot in self._layouts:
            pairs = zip(factor.keys, steps, strict=True)
            residuals = factor.compute_residuals(
                *(values[name][index] + step for (name, index), step in pairs)
            )
            if factor.is_robust:  # iteratively reweighted least squares
                square = np.vecdot(residuals[0], residuals[0])[:, None]
                residuals *= np.sqrt(
                    (self._degrees + residuals.shape[-1]) / (self._degrees + square)
                )
            jacobian = (residuals[1:] - residuals[0]).swapaxes(0, 1) / _DIFFERENCE_STEP
            np.add.at(gradient, gradient_slot, np.matvec(jacobian, residuals[0]).ravel())
            np.add.at(rows, hessian_slot, (jacobian @ jacobian.mT).ravel())
        return rows[1:].reshape(self._size, self._width), gradient[1:, None]


def _solve_band(root: np.ndarray, vectors: np.ndarray, transpose: str) -> np.ndarray:
    if not vectors.size:
        return vectors
    return linalg.lapack.dtbtrs(root, vectors, uplo="L", trans=transpose)[0]


def _solve_triangle(root: np.ndarray, vectors: np.ndarray, transpose: str) -> np.ndarray:
    return linalg.solve_triangular(root, vectors, transpose, lower=True, check_finite=False)
