"""Every tunable number of the default estimator, with its unit and its source."""

from dataclasses import dataclass


@dataclass(frozen=True)
class EstimatorConfig:
    """A length in "radii" is relative to the median distance from the contacts to their centre.

    *Tuned* values were chosen on simulated objects with seeds below 1000, and those for forces also
    on five recordings of pokes and pushes. The others are rounded physical or numerical choices.
    """

    # Optional parts, for ablations
    use_patches: bool = True  # without them, the surface is the Gaussian process alone
    use_quadrics: bool = True  # without them, every patch is a plane
    use_gravity_alignment: bool = True  # level and upright patches have priors of their own
    use_free_space: bool = True  # the paths of free fingers shape the surface
    use_landmarks: bool = True  # patches correct the poses; otherwise pushing alone gives them
    use_relocation: bool = True  # a topple or a move is detected, and the surface is found again
    use_symmetry: bool = True  # a polytope may be symmetric about its centre

    # Touches and keyframes
    max_gap_duration: float = 0.3  # seconds without contact that do not end a touch
    max_gap_length: float = 4e-3  # metres without contact that do not either
    max_slide_gap: float = 1.0  # seconds that do not, if the finger stays on the surface
    velocity_window: float = 1 / 30  # seconds over which a velocity is measured, at least
    keyframe_spacing: float = 2e-3  # metres of travel in contact between keyframes, at least
    keyframe_turn: float = 0.1  # radians of the normal's rotation, likewise
    keyframes_per_touch: int = 4  # a longer touch has a wider spacing
    max_keyframe_spacing: float = 6e-3  # metres, up to which it widens
    max_keyframe_count: int = 240  # in a graph; beyond it the oldest third is frozen

    # Sensors
    position_floor: float = 3e-5  # metres; no contact is more rigid
    normal_floor: float = 3e-3  # radians
    travel_sigma: float = 0.6  # radians between the line of travel and the normal, for a flag
    force_share: float = 0.8  # of the friction angle: the error of a normal from a force; tuned
    slip_share: float = 0.7  # of the friction that a slipping contact is taken to use; tuned
    slip_angle: float = 0.4  # radians between force and travel at which it slips; tuned
    offset_per_jitter: float = 0.5  # the scale of an unstated finger offset; tuned
    large_offset: float = 3e-3  # metres; a parametric shape also tries offsets of this length
    offset_probability: float = 0.3  # that all fingers share an unstated offset
    student_degrees: float = 4.0  # of freedom of every robust residual, and of a pose's error

    # Pushing
    friction: float = 0.4  # between finger and object, if the scene does not state it
    log_friction_sigma: float = 0.6  # a third of this if it does
    support_radius: float = 0.7  # of the base's radius; 2/3 for a uniform disc
    log_support_sigma: float = 0.4
    friction_centre_sigma: float = 0.25  # base radii from the contacts' centre
    push_error: float = 0.1  # across the predicted twist, for each metre pushed; tuned
    yaw_error: float = 0.35  # spin that the normals do not explain, likewise; tuned
    force_yaw_error: float = 0.17  # the same, where the force is measured; tuned
    slide_error: float = 0.02  # unmeasured push, for each metre that a finger slides; tuned
    creep: float = 0.005  # the mean of that push, as chatter walks the object along; tuned
    creep_sigma: float = 0.01
    advance_threshold: float = 2.0  # sigmas of advance below which the object sticks; tuned
    rest_sigma: float = 1e-5  # metres that a resting object may drift between keyframes
    impact_compliance: float = 0.15  # s²/m: an impact at speed v pushes by this times v²; tuned
    log_compliance_sigma: float = 1.0
    impact_share: float = 0.4  # of the travel between two samples: the most that it pushes; tuned
    impact_error: float = 0.9  # relative; tuned
    lean_share: float = 0.25  # of a push that tips an object as high as its base's radius; tuned
    rocking_error: float = 0.4  # base radii that it walks, for each radian that it falls back
    surface_curvature: float = 50.0  # 1/m: how fast a normal may turn as the finger slides
    vertical_curvature: float = 10.0  # 1/m: how fast it may rise as the finger slides sideways

    # Solver
    max_iteration_count: int = 20
    cost_tolerance: float = 0.2  # nats

    # Patches
    merge_distance: float = 0.1  # radii within which similar contacts are averaged; tuned
    max_observation_count: int = 160  # bounds the time of a long log
    neighbour_count: int = 12  # nearest contacts that a contact may be grouped with
    merge_window: float = 3.0  # nats below the best merger that one round still accepts
    curvature_sigma: float = 0.4  # 1/radii, of a quadric's second-order coefficients; tuned
    gradient_sigma: float = 0.25  # of |∇h| about 1 at a contact; a cone's varies this much
    roughness: float = 0.005  # radii by which the surface strays from a patch; tuned
    roughness_length: float = 0.15  # radii over which roughness tilts a normal; tuned
    patch_normal_sigma: float = 0.08  # radians between a confirmed patch and the true normal
    drift_inflation: float = 2.0  # on the poses' Laplace errors, which are heavy-tailed; tuned
    max_quadric_drift: float = 0.015  # base radii of pose error, above which landmarks are planes
    landmark_count: int = 24  # the most touched patches, which correct the poses
    max_patch_count: int = 48  # that cut cells; a cell's index has one bit for each

    # Gaussian process
    length_scale: float = 0.8  # radii, of the Matérn 3/2 kernel; tuned
    amplitude: float = 0.45  # radii, the prior standard deviation; tuned
    amplitude_degrees: float = 100.0  # the weight of that value against the data's; tuned
    process_position_sigma: float = 0.007  # radii, the least noise of a contact; tuned
    process_normal_sigma: float = 0.05  # radians, likewise
    free_space_sigma: float = 0.1  # radii, the least noise of a free ball's measurement; tuned
    free_space_margin: float = 2.0  # sigmas of a free finger's position
    max_free_space_count: int = 32  # balls that become measurements
    feature_count: int = 128  # random Fourier features of a prior sample
    blob_count: int = 256  # proposals for the prior mean
    blob_size_sigma: float = 0.4  # of a semi-axis's logarithm, after one touch
    blob_headroom: float = 0.8  # half-widths between the highest side contact and the top
    undercut_probability: float = 0.45  # that an object is narrower at the table than above it

    # Free-form solid
    sample_count: int = 20  # even, since samples come in antithetic pairs
    voxel_count: int = 6000  # of a sample's grid
    mesh_refinement: int = 3  # times that the estimate's grid is finer
    grid_margin: float = 0.45  # radii between the contacts and the grid's boundary, at least
    envelope_width: float = 2.5  # sigmas by which the patches may leave the process; tuned
    refutation_score: float = 1.5  # sigmas of disagreement that refute the patches; tuned
    refutation_length: float = 0.2  # radii over which a refutation spreads; tuned
    refutation_gain: float = 30.0  # e-foldings of the envelope where all is refuted; tuned
    carve_margin: float = 0.02  # radii by which free space may enter the solid; tuned
    regularity: float = 0.9  # by which level and upright faces make others less likely; tuned
    overhang_scale: float = 0.4  # of a normal's downward part, which shows an undercut
    hollow_probability: float = 0.18  # that a curved object is hollow underneath; tuned
    wall_thickness: float = 0.3  # radii, of such an object

    # Polytopes and unions
    convex_sample_count: int = 32
    face_count: float = 25.0  # the prior mean number of faces
    face_count_weight: float = 1.5  # the shape parameter of that gamma prior
    face_scatter: float = 0.07  # radii between a face and the smooth body
    support_point_sigma: float = 0.3  # radii between a contact and that body's point of support
    elongation_sigma: float = 0.15  # radii, of that body about a sphere
    min_base_radius: float = 0.3  # of that body's radius
    parallel_tolerance: float = 0.015  # radians between faces that are taken to be parallel
    symmetry_log_odds: float = 2.5  # that each pair of opposite faces adds
    symmetry_tolerance: float = 0.03  # radii by which a mirrored plane may cut off a contact
    plane_yield: float = 0.2  # sigmas that a face may move out, to enclose other contacts; tuned
    max_concavity: float = 0.006  # radii, the mean by which a union's parts exceed the solid

    # Parametric shapes
    start_count: int = 40
    # Metres of extra contact noise in each Gauss–Newton step: graduated non-convexity.
    gnc_scales: tuple[float, ...] = (1e-2, 1e-2, 5e-3, 3e-3, 2e-3, 1e-3, 5e-4, 2e-4, 0, 0, 0)
    cost_margin: float = 12.0  # nats above the best minimum, beyond which a start is dropped
    aspect_sigma: float = 0.45  # of a side's logarithm about the mean of the three
    free_ball_sigma: float = 5e-4  # metres
    shape_normal_sigma: float = 0.005  # radians of rocking that the poses do not follow

    # A known model
    model_voxel_count: int = 60_000  # of its distance field
    model_sigma: float = 2e-4  # metres by which the object may differ from it
    model_normal_sigma: float = 0.06  # radians, likewise
    max_resting_face_count: int = 24
    face_separation: float = 0.2  # radians between faces that count as different
    min_face_share: float = 0.01  # of the hull's area, for a face that is not stable
    unstable_odds: float = 0.05  # of such a face, against a stable one of its size
    tilt_rise: float = 1e-4  # metres that a typical tilt raises the centre of mass
    model_start_count: int = 480
    model_temperature: float = 2.0  # on a minimum's cost, as the poses' errors are shared; tuned

    # A point cloud
    cloud_calibration_sigma: float = 2e-3  # metres, on each axis, that all its points share
    cloud_yaw_sigma: float = 0.02  # radians, likewise
    cloud_distortion: float = 3e-4  # metres that averaging does not remove
    cloud_cell: float = 3e-3  # metres; the resolution at which objects are separated
    cloud_contact_count: int = 80  # local planes that stand for it
    cloud_region_count: int = 12  # groups of those planes, each of which counts as one touch
    cloud_radius: float = 0.07  # of the object's width, over which a plane is fitted
    cloud_neighbour_count: int = 20  # points of a plane, at least

    # Relocation
    surprise_threshold: float = 2.5  # sigmas by which an action may contradict the others; tuned
    max_lean: float = 0.2  # radians beyond which the object may topple
    lean_error: float = 0.5  # relative; it goes on tipping after the finger has left it
    min_topple_probability: float = 0.15  # that is worth a hypothesis
    move_probability: float = 0.1  # after a push of `provoking_push` or more
    provoking_push: float = 3e-3  # metres
    unprovoked_probability: float = 0.005  # that the object is moved by hand
    jump_sigma: float = 0.04  # metres, of a far move
    particle_count: int = 256
    registration_sigma: float = 1e-3  # metres, the least error of a touch on the known surface
    feature_slope: float = 0.25  # depth of a possible hollow, for each metre from a touch
    agreement_distance: float = 1.5e-3  # metres within which two motions are one
    min_agreement: float = 0.3  # share of the particles that must agree, to use earlier touches
    new_surface_cost: float = 4.5  # nats, of a touch that matches no known surface
    decision_probability: float = 0.95
    max_pending_touches: int = 10  # after which the likelier hypothesis is accepted

    # Status and bound
    fit_tolerance: float = 0.04  # of the width, by which a contact may lie off the estimate
    max_unexplained_share: float = 0.15  # of the touches
    max_model_misfit: float = 0.03  # base radii by which contacts may miss a known model
    min_stability: float = 0.1  # half-widths by which a centre must lie within its footprint
    chance_unstable_share: float = 0.15  # of the samples, which is no sign of a missing part
    max_unstable_share: float = 0.7  # of the samples
    max_reduced_chi_square: float = 4.0
    calibration: float = 1.2  # the one factor on the samples' quantile; tuned
