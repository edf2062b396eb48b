# %% [markdown]
# # Why sliding wins
#
# > **Takeaway.** A touch informs the surface only nearby, so what counts is the length of surface
# > that is touched, not the number of samples. A compliant finger that slides covers more in
# > each action, and wins as long as the object that it drags can be tracked.
#
# ## A puzzle
#
# [The planner](planner.py) presses each finger on one spot. A finger that stays there for 2 s
# records 60 samples, and so does one that slides for 2 s at 40 mm/s. How much more does the second learn?

# %% tags=["remove-cell"]
import matplotlib.pyplot as plt
import numpy as np
import trimesh
from scipy.spatial import KDTree

from book.kit import flipbook, say
from tactex import Explorer
from tactex.experiments.objects import make_object
from tactex.experiments.trial import Trial, run_actions, set_up
from tactex.planning.default import PlannerConfig, compute_expected_gain
from tactex.plots import geometry
from tactex.plots.style import CONTACT, MUTED
from tactex.shapes.measures import exact_bch

# %% [markdown]
# ## The worth of a path
#
# A touch at $p$ explains a share $\eta_p(x)$ of the variance at a probe point $x$, which falls off as
# $\exp(-\lVert x - p\rVert^2 / 2\ell^2)$. Further samples at $p$ only average the sensor's noise, which is
# already far below the uncertainty $\sigma(x)$ of the surface. So a path through $p_1, \dots, p_n$ is credited,
# at each probe, with its most informative point alone:
#
# $$ \eta(x) = \max_j\, \eta_{p_j}(x), \qquad
#    \text{worth} = \operatorname{mean}_x\ \sigma(x)\,\Big(1 - \sqrt{1 - \eta(x)}\Big). $$
#
# Take a flat face, 120 mm square, that is uncertain by 1 mm everywhere:

# %%
config = PlannerConfig()
axis = np.linspace(-0.06, 0.06, 61)
probes, sigma = np.reshape(np.meshgrid(axis, axis), (2, -1)).T, np.full(61**2, 1e-3)


def compute_worth(length):
    points = np.outer(np.linspace(-0.5, 0.5, 60), [length, 0])
    squared_distances = np.sum((points[:, None] - probes) ** 2, axis=-1)
    explained = np.exp(-squared_distances / (2 * config.correlation_length**2)).max(axis=0)
    worth = np.mean(sigma * (1 - np.sqrt(1 - explained)))
    np.testing.assert_allclose(worth, compute_expected_gain(explained[None], sigma))
    return worth


ratio = compute_worth(0.08) / compute_worth(0.0)

# %% tags=["remove-input"]
say(
    f"With $\\ell$ = {1000 * config.correlation_length:.0f} mm, the 80 mm slide is worth "
    f"**{ratio:.1f} times** the press. A press informs a disc, and a slide adds a strip to it, so its "
    "worth grows linearly with its length."
)

# %% [markdown]
# ## Planning a path
#
# With `actions.motion = "path"`, the planner takes each finger's best straight lines and continues
# each along the estimate. Let $d(x)$ be the mean signed distance of a few posterior samples, $n$ its
# unit gradient, and $r$ the fingertip's radius. The fingertip's centre $x$ advances by steps of length $s$:
#
# $$ x_{j+1} = x_j + s\,\frac{u_j}{\lVert u_j \rVert}, \qquad u_j = s\,h_j + \big(r - d(x_j)\big)\,n_j ,
#    \qquad s = \frac{v\,\Delta t}{1 + \sigma^2(x_j)/\sigma_v^2} . $$
#
# The heading $h_j$ is a unit tangent that starts in a random direction and turns at a random, constant
# curvature. The second term, at most $s$ long, returns the centre to one radius from the surface, which
# carries it over edges and into hollows. The speed $v$ is halved where the surface is uncertain by $\sigma_v$,
# since running into an unexpected wall would push the object. A curve is reflected at `actions.min_height`.
# The path of highest worth is taken, and then the best for the next finger among those that stay clear of it.
#
# ## Pressing while moving
#
# The finger touches the true surface, not the estimate, so its target must lie inside the object. Let
# the target lead the finger by $o$. A spring $k$ and a damper $b$ then exert $k\,o + b\,\dot o$, and we
# want that to be a press of $k\,\delta$ along $-n$, plus the friction $\mu\,k\,\delta$ along the heading $h$:
#
# $$ \tau\,\dot o + o = o^*, \qquad o^* = \delta\,(\mu\,h - n), \qquad \tau = b/k, $$
#
# $$ o_j = o_{j-1} + \big(1 - e^{-\Delta t/\tau}\big)\big(o^*_j - o_{j-1}\big). $$
#
# The waypoints are $x_j + o_j$, at intervals $\Delta t$. This neglects the finger's inertia. A path ends with a
# pause, in which the fingers measure the object's last pose.
#
# The depth $\delta$ must exceed the estimate's error, or the finger loses contact, so it grows with $\sigma$. It must also keep
# $k\,\delta$ under the friction of the table, or the finger drags the object. Only a soft finger can do both.
#
# ## One object, two robots
#
# Below, the same **simulated** fingers, with the same noise, explore the same object. The settings
# `fingers` and `sliding` differ only in `actions.motion` and in the duration of an action.

# %%
trials, true_poses = {}, {}
for setting in ("fingers", "sliding"):
    trial = Trial("part", setting, actions=5, seed=1000)
    scene, robot = set_up(trial)
    trials[setting] = list(run_actions(trial, Explorer(scene, seed=trial.seed), robot))
    true_poses[setting] = robot.true_poses

# %% tags=["hide-input"]
errors = {
    setting: [1000 * exact_bch(step.estimate.mesh(), step.truth, samples=500) for step in steps]
    for setting, steps in trials.items()
}
# Contacts are drawn on the object as it first stood, by the simulator's poses.
body = make_object(trial.object, trial.seed)


def get_contacts(setting, action_count):
    actions, poses, points = trials[setting][action_count - 1].log.actions, true_poses[setting], []
    for action, action_poses in zip(actions, poses, strict=False):
        samples = action.contact.nonzero()[0]
        touched = (action.position - scene.fingers.radius * action.normal)[action.contact]
        transforms = poses[0][0] @ np.linalg.inv(action_poses[samples])
        points.append(np.matvec(transforms[:, :3, :3], touched) + transforms[:, :3, 3])
    return 1000 * np.concatenate(points)


def draw_contacts(action_count):
    _, axes = plt.subplots(1, 2, figsize=(7, 3.4), subplot_kw={"projection": "3d"})
    limits = geometry.stage([body], margin=0.0)
    for ax, setting in zip(axes, trials, strict=True):
        ax.plot(*geometry.creases(body).T, color=MUTED, linewidth=0.7)
        ax.plot(*get_contacts(setting, action_count).T, ".", color=CONTACT, markersize=4)
        ax.set(xlim=limits[0], ylim=limits[1], zlim=limits[2])
        ax.set_box_aspect(np.ptp(limits, axis=1), zoom=1.1)
        ax.set_axis_off()
        ax.set_title(f"{setting} (simulated): error {errors[setting][action_count - 1]:.1f} mm")


flipbook(
    draw_contacts,
    action_count=range(1, 6),
    labels={"action_count": "actions so far"},
    start={"action_count": 5},
)

# %% tags=["remove-input"]
lines = [
    "| After 5 actions | Surface within 6 mm of a contact | Exact bCH (mm) | Object moved (mm) | Time in approaches (s) |"
]
lines += ["|---|---|---|---|---|"]
for setting, steps in trials.items():
    points, _ = trimesh.sample.sample_surface(body, 2000, seed=0)
    coverage = np.mean(KDTree(get_contacts(setting, 5)).query(1000 * points)[0] < 6)
    moved = np.linalg.norm(np.diff([step.truth.center_mass for step in steps], axis=0), axis=1)
    duration = sum(step.approach.duration for step in steps)
    lines += [
        f"| `{setting}` | {coverage:.0%} | {errors[setting][-1]:.2f} | {1000 * moved.sum():.1f} "
        f"| {duration:.0f} |"
    ]
say(
    "Green points are contacts, on the true outline. This is one trial, and the object's motion is "
    "summed from the second action on.\n\n" + "\n".join(lines)
)

# %% [markdown]
# A slide takes longer than a press, and it can drag the object, which [the smoother](smoother.py) must
# then track. In return, a real robot [travels to a start](../reference/rig.md#routes) less often. Neither robot
# reaches [the underside](unseen.py). To watch a longer run, use `tactex explore --setting sliding --object part`.

# %% [markdown]
# ## Exercises
#
# **1. How soft?** An estimate may be 5 mm off, either way. A 0.3 kg object stands on a table with a friction
# coefficient of 0.35. What is the stiffest finger that always stays in contact and never pushes it away?

# %% tags=["solution"]
error, friction_force = 0.005, 0.35 * 0.3 * 9.81
print(f"{friction_force / (2 * error):.0f} N/m")

# %% [markdown] tags=["solution"]
# The depth must be at least 5 mm, and so the spring may be compressed by 10 mm. An industrial arm is
# hundreds of times stiffer, which is why it [makes guarded moves](../../hardware_notebooks/own_robot.py) instead.

# %% [markdown]
# **2. A short slide.** How long must a slide be to be worth two separate presses?

# %% tags=["solution"]
lengths = np.linspace(0, 0.05, 11)
ratios = [compute_worth(length) / compute_worth(0.0) for length in lengths]
print(f"{1000 * np.interp(2, ratios, lengths):.0f} mm")

# %% [markdown] tags=["solution"]
# About two correlation lengths: that is when the strip has the area of the disc.
