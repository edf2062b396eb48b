# %% [markdown]
# # Pushing, without the dynamics
#
# > **Takeaway.** Friction stops the object as soon as the fingers do, so a few poses and the
# > geometry of pushing can replace every velocity and impulse.
#
# ## A puzzle
#
# A finger meets a box and travels 5 mm more, straight into the face. You know neither the box's
# mass nor the friction. How far did the face move?
#
# By 5 mm: the finger cannot be inside it. The masses decided how far the *finger* got, but the log
# already tells us that. The [violation loss](../method/violation.py) carries a pose, a velocity and
# a cone program for each sample in order to predict something that we measured. This chapter keeps
# only the physics that says something new.
#
# It is the first step towards the *default method*, which an `Explorer` uses unless you ask for the
# paper's. The [ablations](../experiments/ablations.py) found that few of the paper's physical terms
# were missed, while the optimiser's path mattered a great deal. So we make the model small, and
# spend what that saves on a [better optimiser](smoother.py) and on [a surface of any
# shape](surface.py), with an error bound.

# %% tags=["remove-cell"]
import matplotlib.pyplot as plt
import numpy as np
import trimesh

from book.better.example import outline, scripted
from book.kit import flipbook, say
from tactex import SO3, Approach, Explorer
from tactex.estimation.default.factors import compute_twist
from tactex.experiments.settings import SETTINGS
from tactex.plots.style import CONTACT, ESTIMATE, FINGER, MUTED, TRUTH
from tactex.robots.drake import DrakeRobot

# %% [markdown]
# ## From impulses to a direction
#
# Seen from above, an object that slides has a position and a *heading* $\psi$. Newton's law in the
# violation loss asks that $M(v^+ - v - h\,a_\text{free}) = J^\top\lambda$, in which $M(v^+ - v)$ is
# the inertia. How much does that matter? A body that slides at speed $v$ coasts for $v^2/2\mu g$:
# under 1 mm at 5 cm/s, even on the slippery table. So drop it, which is called the
# *quasi-static* approximation. What remains is a balance between the table's friction and the
# fingers' push. The table's friction acts about a *centre of friction* $c$, under the centre of
# mass. A force $f$ at the contact point $p$ has a torque $\tau$ about it, and the pair $(f, \tau)$
# is a *wrench*.
#
# The table can resist only so much: a force $\mu m g$ if the object slides straight, or a torque
# $\mu m g\rho$ if it spins in place, where $\rho$ is the mean distance from $c$ at which the table
# bears the weight. With mixtures of the two, the wrenches that it can resist fill a convex set. Its
# boundary is the *limit surface*, and is close to the ellipsoid through those extremes,
# $\lVert f\rVert^2 + (\tau/\rho)^2 = (\mu m g)^2$. ({cite:t}`zhou2016convex` fit finer ones to real
# pushes.)
#
# Maximum dissipation says that the table resists with whichever wrench takes the most power from
# the motion. A linear function is greatest on a convex set where the set's normal lines up with it.
# So the motion is along the ellipsoid's normal, which is the gradient of that equation. This gives
# the shift $\Delta c$ and turn $\Delta\psi$, together called a *twist*:
#
# $$ (\Delta c,\ \rho\,\Delta\psi) \ \propto\ (f,\ \tau/\rho), \qquad \tau = (p - c)\times f . $$
#
# Mass and table friction have cancelled. They set how hard the push must be, never which way the
# object goes. That is why the default method need not be told them.


# %%
def twist(arm, force, rho):
    torque = arm[0] * force[1] - arm[1] * force[0]
    return np.array([*force, torque / rho**2])  # shift and turn, up to scale


arm, force = np.array([-0.025, 0.01]), np.array([1.0, 0.0])
np.testing.assert_allclose(
    twist(arm, force, 0.02), compute_twist(arm @ [1, 1j], force @ [1, 1j], 0.02, 1.0)
)

# %% [markdown]
# Drake knows nothing of limit surfaces, which makes it a fair check. We push a 50 mm cube off
# centre in the **simulated** `slippery` setting, and compare its turn for each millimetre of shift
# with the formula's. For a uniform square, $\rho$ is 0.383 of the side.

# %% tags=["hide-input"]
scene = SETTINGS["slippery"].scene.model_copy(
    update={
        "object": SETTINGS["slippery"].scene.object.model_copy(update={"finger_friction": 0.01})
    }
)
offsets, simulated, predicted = np.linspace(-0.015, 0.015, 7), [], []
for offset in offsets:
    robot = DrakeRobot(scene, trimesh.creation.box([0.05] * 3).apply_translation([0, 0, 0.025]))
    start = np.array([[-0.06, offset, 0.022], [0.3, 0.0, 0.1]])
    robot.execute(Approach(start, start + [[0.062, 0, 0], [0, 0, 0]], 3.0))
    poses = robot.true_poses[0]
    pose = poses[np.argmax(poses[:, 0, 3] > 0.001)]
    simulated.append(np.arctan2(pose[1, 0], pose[0, 0]) / pose[0, 3])
    predicted.append(twist([-0.025, offset], [1.0, 0.0], 0.383 * 0.05)[2])

plt.figure(figsize=(6, 3), layout="constrained")
plt.plot(
    1000 * offsets,
    np.degrees(predicted) / 1000,
    color=ESTIMATE,
    label="ρ = 19 mm, a uniform square",
)
stretch = np.dot(simulated, predicted) / np.dot(predicted, predicted)
fitted = f"ρ = {0.383 * 50 / np.sqrt(stretch):.0f} mm, fitted"
plt.plot(1000 * offsets, stretch * np.degrees(predicted) / 1000, "--", color=ESTIMATE, label=fitted)
plt.plot(1000 * offsets, np.degrees(simulated) / 1000, "o", color=TRUTH, label="Drake (simulated)")
plt.gca().set(xlabel="offset of the push (mm)", ylabel="turn (degrees a mm)")
plt.legend()
assert np.corrcoef(simulated, predicted)[0, 1] > 0.98

# %% [markdown]
# The form is right, but only with a smaller $\rho$. Drake applies one friction force to each polygon
# of the contact patch, at its centroid, and a plain box has few polygons; so its objects turn more easily
# than real ones. (A triangular base would have just one, and spin freely, so the simulated robot splits it
# in three.) A real object's weight is not spread evenly either. The estimator therefore fits $c$ and
# $\rho$ along with the shape, and trusts the direction only to 10%, and the spin less. The
# widget shows how much $\rho$ matters: on a small base, the same push mostly spins the object.


# %% tags=["hide-input"]
def push(offset, rho):
    _, ax = plt.subplots(figsize=(5.5, 3.6), layout="constrained")
    square = trimesh.creation.box([0.05] * 3).vertices
    pose, finger = np.zeros(3), np.array([-0.025, offset / 1000])
    for step in range(151):
        if step % 50 == 0:
            outline(
                ax,
                SO3.from_z_radians(pose[2]) @ square + [*pose[:2], 0],
                color=ESTIMATE,
                alpha=0.25 + step / 200,
            )
        inward, arm = np.array([np.cos(pose[2]), np.sin(pose[2])]), finger - pose[:2]
        motion = twist(arm, inward, rho / 1000)
        gives = inward @ (motion[:2] + motion[2] * np.array([-arm[1], arm[0]]))
        pose, finger = pose + motion * 1e-4 * inward[0] / gives, finger + [1e-4, 0]
    ax.annotate("", (-10, offset), (-45, offset), arrowprops={"color": FINGER, "width": 2})
    ax.set(aspect="equal", xlim=(-50, 55), ylim=(-40, 40), xlabel="x (mm)", ylabel="y (mm)")


flipbook(
    push,
    offset=[0, 4, 8, 12, 16],
    rho=[5, 10, 19, 35],
    labels={"offset": "offset (mm)", "rho": "ρ (mm)"},
    start={"offset": 8, "rho": 19},
)

# %% [markdown]
# ## The residuals of one step
#
# The fit is a least-squares problem, whose *residuals* are the amounts by which a guess misses each
# thing that we know, divided by how well we know it. A pose $q$ is a position, a heading and a *lean*
# $\beta$: a small rotation about the rim of the base. Write $\tilde r$ and $\tilde n$ for a fingertip's
# centre and its normal, taken into the object's frame by the pose of their moment. Between two poses
# there are three residuals. Names in `code` are [parameters](../reference/parameters.md).
#
# **Continuity.** Within one touch the finger moves along the surface, not into it, and the normal turns
# only as the finger slides:
#
# $$ e_\text{gap} = \frac{(\tilde n_1 + \tilde n_2)\cdot(\tilde r_2 - \tilde r_1)}{2\,\sigma_a}, \qquad
#    e_\text{turn} = \frac{\tilde n_2 - \tilde n_1}{\sigma_t} . $$
#
# This is the puzzle's answer, and it needs no shape. $\sigma_a$ is the noise of the two positions, plus
# the slide times the normals' noise. $\sigma_t$ is their noise, plus the slide times `surface_curvature`.
#
# **Pushing.** The twist $\xi = (\Delta c,\ L\,\Delta\psi)$, with $L$ a first guess of $\rho$, is a sum of the
# fingers' own unit twists $u_i$. Each comes from the measured force, or else from
# $f = -n + \mu\,\hat u$, with the finger's friction $\mu$ and its direction of slip $\hat u$:
#
# $$ e_\text{push} = \Sigma^{-1/2}\Big(\xi - \sum_i (m_i + \gamma\,l_i)\,u_i\Big), \qquad
#    \Sigma = \sum_i (4 a_i^2 + \epsilon_m^2 m_i^2)\, u_i u_i^\top
#    + s^2\,(\epsilon^2\,\mathrm{Id} + \epsilon_\psi^2\, e_\psi e_\psi^\top) . $$
#
# - $a_i$ is the finger's advance along the normal. Noise alone gives an advance, so it is shrunk by
#   $1 - (2\sigma/A)^2$, or to zero, where $A \pm \sigma$ is the advance over the whole touch. Without that,
#   jitter would walk a resting object across the table.
# - $m_i$ is the one thing that is not quasi-static: the impact, which falls between two samples. A finger
#   that arrives at speed $v$ pushes the object by $\kappa v^2$, as friction stops them both, but by no more
#   than `impact_share` of its own travel in one sample.
# - $l_i$ is the finger's slide along the surface. A sliding finger chatters, and the object creeps by a small
#   share $\gamma$ of that slide, along the twist at its full length. A step that is mostly slide is shrunk by
#   its own $\sigma_a$ and not the touch's, since an edge can mimic an advance.
# - $s^2 = \sum_i (a_i A_i + m_i^2)$, so that the error grows in step with the whole push. $\epsilon$,
#   $\epsilon_\psi$ and $\epsilon_m$ are `push_error`, `yaw_error` and `impact_error`.
#
# So the twist is free along each push, and tight across it. When the fingers stop, $\Sigma$ shrinks to
# micrometres, which is how a touch in the first action still counts in the twentieth.
#
# **Lean.** A finger at height $z$ that has advanced by $d$ may have tipped the object instead, by up to
# $d/z$. That is likelier on a small base, of radius $b$:
#
# $$ e_\text{lean} = \frac{\beta}{\min(\lambda z^2/b^2,\ 1)\; d/z} . $$
#
# Once the finger lets go, $d$ is zero and the object stands again. It rocks as it falls back, so that step's
# $\Sigma^{1/2}$ gains `rocking_error` $\times\,b\lVert\beta\rVert$. The centre $c$, the creep $\gamma$, and the logarithms of
# $\rho$, $\mu$ and $\kappa$, are unknowns with Gaussian priors. $\lambda$ is rescaled after each action, so that
# the leans that the data determine have unit variance.
#
# ## Keyframes
#
# Nothing moves while nothing touches, and a held contact repeats one fact. A pose is needed only
# where a push begins or ends, and whenever a finger in contact has travelled 2 mm (up to 6 mm in a long touch) or felt its
# normal turn by 6°. We call those samples *keyframes*. Their poses and a few shared numbers are all the unknowns, and the [next
# chapter](smoother.py) solves for them.

# %%
scene, log, truths, robot = scripted(5, setting="slippery", seed=6)
trajectory = Explorer(scene, "cuboid").tell(log).trajectory

# %% tags=["hide-input"]
true = np.concatenate(robot.true_poses)[:, :2, 3]
firsts = np.cumsum([0, *(len(action.time) for action in log.actions)])
index = firsts[trajectory.action] + trajectory.sample
touching = np.concatenate([action.contact.any(axis=1) for action in log.actions])
_, axes = plt.subplots(2, figsize=(7, 4), sharex=True, layout="constrained")
for axis, ax in enumerate(axes):
    ax.plot(1000 * true[:, axis], color=MUTED, lw=2.5, label="truth (simulated)")
    ax.plot(index, 1000 * trajectory.wxyz_xyz[:, 4 + axis], ".", color=ESTIMATE, label="keyframes")
    shade = {"color": CONTACT, "alpha": 0.12, "lw": 0, "transform": ax.get_xaxis_transform()}
    ax.fill_between(np.arange(len(true)), 0, 1, touching, label="in contact", **shade)
    ax.set_ylabel(f"{'xy'[axis]} of centre (mm)")
axes[1].set_xlabel("sample")
axes[0].figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
worst = np.linalg.norm(trajectory.wxyz_xyz[:, 4:6] - true[index], axis=1).max()
say(
    f"These {len(true)} samples need {len(trajectory)} keyframes, which stay within "
    f"{1000 * worst:.1f} mm of the true path. Ten times the sample rate would add almost none."
)

# %% [markdown]
# ## Exercises
#
# **1. The point that stays still.** Show that a push along $x$, at a distance $d$ from the centre
# of friction, turns the object about a point $\rho^2/d$ away on the other side.

# %% [markdown] tags=["solution"]
# The twist is $(1, 0, -d/\rho^2)$. A point at $(0, y)$ moves along $x$ at $1 + y\,d/\rho^2$, which is
# zero at $y = -\rho^2/d$.

# %% tags=["solution"]
shift_x, _, turn = twist([-0.025, 0.01], [1.0, 0.0], 0.02)
print(f"{1000 * shift_x / turn:.0f} mm")

# %% [markdown]
# **2. Where it fails.** At what speed does an object coast 5 mm on the slippery table
# ($\mu = 0.17$)? Compare it with the peak speed of a 12 cm approach that takes one second.

# %% tags=["solution"]
print(f"{np.sqrt(2 * 0.17 * 9.81 * 0.005):.2f} m/s, against a peak of {1.5 * 0.12:.2f} m/s")

# %% [markdown] tags=["solution"]
# They are alike, but the object gets only the finger's share of the momentum: a quarter of that
# speed here. A heavy finger and a light object would break the model, and the object would have to be [found again](../beyond/toppling.py).
