"""Every tunable number of the default planner, with its unit."""

from dataclasses import dataclass


@dataclass(frozen=True)
class PlannerConfig:
    """All but the counts were tuned on simulated objects with seeds below 1000."""

    sample_count: int = 24  # of the estimate's alternatives
    candidate_count: int = 64  # for each finger
    probe_count: int = 256  # points at which the samples are compared
    min_alignment: float = 0.75  # cosine between a line and the normal, above which all are equal
    hull_scale_sigma: float = 0.15  # of the samples for an estimator that draws none

    # Where a stroke ends
    depth_quantile: float = 0.03  # share of the samples that it may stop short of
    search_quantile: float = 0.1  # the same, before any contact
    lost_quantile: float = 0.35  # the same, while the object is lost
    press_depth: float = 0.005  # metres past that surface, so that the touch is felt
    press_per_noise: float = 0.06  # metres more, for each radian of the normals' noise
    max_press_noise: float = 0.15  # radians, past which a deeper press loses more than it gains
    max_press_steps: int = 3  # times that the press is added again, once for each miss in a row

    # Where it starts
    standoff: float = 0.008  # metres from the outermost sample
    standoff_slope: float = 0.55  # metres more, for each metre from the nearest touch
    convex_standoff_slope: float = 0.25  # the same, if no part can stick out
    overhead_standoff: float = 0.03  # metres more from above, where an impact moves nothing
    early_standoff: float = 0.03  # metres more, times the probability of finding a new part
    typical_standoff: float = 0.05  # metres; a line from below is lifted to start this far out

    # What it is worth
    novelty_slope: float = 0.2  # sigma that is added for each metre from the nearest touch
    convex_novelty_slope: float = 0.04  # the same, if no part can stick out
    novelty_range: float = 0.05  # metres beyond which that distance counts no further
    outcome_sigma: float = 1e-3  # metres of noise in the depth that a touch measures
    correlation_length: float = 0.012  # metres over which a touch informs a known surface
    correlation_slope: float = 0.6  # metres more, for each metre of sigma there
    tipping_weight: float = 1.0  # on the share of a push that tips the object
    tipping_relief: float = 0.5  # the most that this share takes off the press
    stroke_area: float = 1e-3  # m² of sideways depth times stroke length that halves its value
    search_power: float = 12.0  # on the chance of contact; before the first, little else matters

    # Guarded moves
    guarded_speed: float = 0.015  # m/s at the peak, if `actions.duration` allows one this low
    overtravel_slope: float = 0.3  # metres further, for each metre from the nearest touch
    guarded_stroke_area: float = 1e-2  # replaces `stroke_area`, since the robot stops at contact
    resume_weight: float = 10.0  # of the rest of a line that the speed limit cut short

    # Paths
    path_count: int = 24  # for each finger: its best lines, each continued along the surface
    path_sample_count: int = 4  # whose mean is the surface that a path follows
    waypoint_count: int = 31
    entry_speed: float = 0.04  # m/s on the way in, unless that takes over half of the duration
    slide_speed: float = 0.025  # m/s
    slow_sigma: float = 0.005  # metres of error in the surface that halve that speed
    dwell_share: float = 0.1  # of the duration: a pause at the end
    slide_depth: float = 0.007  # metres that the target lies inside the surface
    slide_force: float = 0.25  # newtons; it limits that depth if the stiffness is stated
    depth_per_sigma: float = 0.5  # more depth on an uncertain side; three times as much on top
    max_extra_depth: float = 0.015  # metres
    release_turn_rate: float = 5.0  # rad/s round a convex edge, at which the press vanishes
    lag_time: float = 0.4  # seconds: the finger's damping over its stiffness, if not stated
    friction: float = 0.4  # between finger and object, if the scene does not state it
    curvature_sigma: float = 20.0  # 1/m, of a path within the surface

    # Shaft
    shaft_point_count: int = 8  # balls that stand for it
    max_missing_mass: float = 0.12  # the chance of a new part, below which it may move sideways
    shaft_margin: float = 5e-4  # metres
