"""Estimate the time that a rig takes over each move, from its response to short test moves."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import least_squares

from tactex.errors import InputError

CONTROLLER_KEY = "target_kinematics_update_frequency"
DURATION_TOLERANCE = 1.2  # largest accepted ratio of measured and expected duration, either way
_DURATION_BOUNDS = (0.005, 300.0)  # seconds
_LAG_BOUNDS = (1e-3, 2.0)  # seconds
_SIGMA_COUNT = 3.0


@dataclass(frozen=True, eq=False)
class MoveResponse:
    """The fingers' measured response to one test move."""

    times: np.ndarray  # (n,) seconds since the command
    progress: np.ndarray  # (n,) displacement as a fraction of the commanded one


@dataclass(frozen=True)
class DurationEstimate:
    duration: float  # seconds
    relative_error: float  # standard error of log(duration)

    def is_conclusive(self, expected: float) -> bool:
        """Whether further test moves are unlikely to change the result of `check_duration`."""
        margin = abs(np.log(self.duration / expected)) - np.log(DURATION_TOLERANCE)
        return bool(abs(margin) > _SIGMA_COUNT * self.relative_error)


def estimate_duration(responses: Sequence[MoveResponse]) -> DurationEstimate:
    """Fit a rest-to-rest cubic behind a first-order lag, by separable least squares.

    The duration and the lag's time constant are shared. Each response has its own delay, offset
    and gain, which absorb lost commands, position offsets and a finger that stops short.
    """

    def compute_residuals(parameters: np.ndarray) -> np.ndarray:
        (duration, lag), residuals = np.exp(parameters[:2]), []
        for response, mean_time in zip(responses, parameters[2:], strict=True):
            times = response.times - (mean_time - duration / 2 - lag)
            model = _compute_lagged_cubic(times, duration, lag)
            model, measured = model - model.mean(), response.progress - response.progress.mean()
            residuals.append(measured - model * (model @ measured) / (model @ model + 1e-12))
        return np.concatenate(residuals)

    mean_times, widths = np.transpose([_compute_moments(response) for response in responses])
    limits = np.log([_DURATION_BOUNDS, _LAG_BOUNDS]).tolist() + [[-np.inf, np.inf]] * len(responses)
    lower, upper = np.transpose(limits)
    fits = []
    for lag_fraction in (0.03, 0.3):  # the lag and the duration trade off, so start on both sides
        width = widths.mean()
        initial = np.r_[np.log([width * (1 - lag_fraction), width * lag_fraction]), mean_times]
        initial = initial.clip(lower + 1e-6, upper - 1e-6)
        fits.append(least_squares(compute_residuals, initial, bounds=(lower, upper), max_nfev=60))
    fit = min(fits, key=lambda fit: fit.cost)
    # The unit prior on each parameter keeps an unobservable lag from dominating the error.
    variance = max(2 * fit.cost / len(fit.fun), 1e-12)
    covariance = np.linalg.inv(fit.jac.T @ fit.jac / variance + np.eye(len(fit.x)))
    return DurationEstimate(float(np.exp(fit.x[0])), float(np.sqrt(covariance[0, 0])))


def check_duration(measured: float, expected: float) -> None:
    """Raise unless `measured` is within `DURATION_TOLERANCE` of `expected`, both in seconds."""
    if not 1 / DURATION_TOLERANCE <= measured / expected <= DURATION_TOLERANCE:
        raise InputError(
            f"refused: the rig takes about {measured:.2g} s over each move, but actions.duration "
            f"is {expected:g} s. {format_controller_advice(expected)}"
        )


def format_controller_advice(duration: float) -> str:
    return f"Set the controller's {CONTROLLER_KEY} to {1 / duration:g} (1 / actions.duration)."


def _compute_lagged_cubic(times: np.ndarray, duration: float, lag: float) -> np.ndarray:
    """Solve `lag * y' + y = u`, where u is the unit rest-to-rest cubic over `duration`."""
    phase, ratio = (times / duration).clip(0, 1), lag / duration
    constant = 6 * ratio**2 + 12 * ratio**3
    during = (
        phase**2 * (3 - 2 * phase)
        - 6 * ratio * phase * (1 - phase)
        - 12 * ratio**2 * phase
        - constant * np.expm1(-phase / ratio)
    )
    return 1 - (1 - during) * np.exp(-(times - duration).clip(min=0) / lag)


def _compute_moments(response: MoveResponse) -> tuple[float, float]:
    """Initial values: the mean time of the motion, and the duration of a cubic as wide."""
    times, edge_count = response.times, max(len(response.times) // 20, 1)
    first, last = response.progress[:edge_count].mean(), response.progress[-edge_count:].mean()
    progress = (response.progress - first) / max(last - first, 0.1)
    mean_time = times[-1] - np.trapezoid(progress, times)
    # For the cubic, the integral of u (1 - u) is 9/70 of the duration. Multiplying neighbouring
    # samples instead of squaring one keeps white noise from biasing it.
    width = 70 / 9 * np.sum(progress[1:] * (1 - progress[:-1]) * np.diff(times))
    return mean_time, max(width, 0.02)
