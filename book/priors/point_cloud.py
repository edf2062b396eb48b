# %% [markdown]
# # When you have a camera
#
# > **Takeaway.** A depth image is many touches that share one calibration error. Give that error a
# > variable of its own. A few real touches then correct it, and the rest go to the hidden side.
#
# ## A puzzle
#
# A camera puts 400 points on a face, each with 1 mm of noise. A finger touches that face once, with 0.2 mm
# of noise, and finds it 3 mm from their mean. Where is the face?
#
# If the points were independent, their mean would be good to 0.05 mm, and would outvote the finger. They
# are not: the camera's pose is calibrated to a few millimetres, and every point has that same error $b$.
# With $N$ points of noise $\sigma$, the mean has the variance $\sigma_b^2 + \sigma^2/N$, however large $N$ is.
# So the face is where the finger says, and the touch has measured $b$, which moves all the other faces too.

# %% tags=["remove-cell"]
import matplotlib.pyplot as plt
import numpy as np
import trimesh
from scipy.spatial import KDTree

import tactex
from book.benchmarks.record import markdown
from book.kit import flipbook, say
from book.priors.camera import DEPTH_NOISE, capture_cloud
from tactex.estimation.default import EstimatorConfig
from tactex.estimation.default.cloud import convert_cloud
from tactex.experiments.trial import Trial, explore, set_up
from tactex.plots.geometry import broken_line
from tactex.plots.style import ACCENT, CONTACT, ESTIMATE, FINGER, MUTED, TRUTH
from tactex.shapes.measures import exact_bch

config = EstimatorConfig()

# %%
# The unknowns are the face and b. The rows are the camera's mean, the touch and the prior on b.
jacobian, reading = np.array([[1, 1], [1, 0], [0, 1]]), np.array([3.0, 0, 0])
sigma = np.array([1 / np.sqrt(400), 0.2, 2.0])  # millimetres
(face, shift), *_ = np.linalg.lstsq(jacobian / sigma[:, None], reading / sigma)
print(f"The face is {face:.2f} mm from the touch, and b is {shift:.2f} mm.")

# %% [markdown]
# [A known model](known_model.py) gave the whole shape and no pose. A cloud gives half of each. Pass it as
# `point_cloud`: points in metres, in the robot's frame, from before the first action.
#
# ```sh
# tactex fit touch.csv --scene scene.toml --point-cloud cloud.ply
# ```
#
# ## Finding the object

# %% tags=["remove-input"]
trial, offset = Trial("part", "fingers", "auto", actions=3), np.array([0.002, -0.002, 0.002])
scene, robot = set_up(trial)
start = robot.true_mesh()
clutter = trimesh.creation.box(bounds=[[0.08, -0.03, 0], [0.12, 0.03, 0.04]])
cloud = capture_cloud(start + clutter, offset=offset)
say(f"""
Our **simulated** camera has {1000 * DEPTH_NOISE:g} mm of noise, some outliers, and a calibration error of
{1000 * np.linalg.norm(offset):.1f} mm. Its {len(cloud):,} points also show the table and a second object. Three steps remove those.

1. **The table.** Fit planes to the points near $z = 0$. If enough are level, drop every point that is less than
   three of their standard deviations above them.
2. **Outliers.** Let $s$ be a point's distance to its {config.cloud_neighbour_count // 2}th nearest neighbour, and
   $\\bar s$ the median. With $\\delta$ = {1000 * config.cloud_cell:g} mm, drop the points with $s > 2\\bar s + \\delta$.
3. **Other objects.** Join points that are within $\\bar s + 2\\delta$. Keep the cluster with the most points near
   `actions.centre`, and any above, below or beside it.
""")

# %% [markdown]
# ## From points to contacts
#
# Choose seeds by *farthest-point sampling*: each is the point farthest from all earlier ones. Fit a plane to the $k$
# neighbours of each, as {cite:t}`hoppe1992surface` do. It passes through their mean $p$. Its normal $n$ is the
# eigenvector of their covariance with the least eigenvalue, $\lambda_0 \le \lambda_1 \le \lambda_2$, turned to
# point away from the object. A fingertip that touched there would have its centre at $r = p + Rn$, so the plane
# becomes an ordinary contact, with the errors
#
# $$ \sigma_p^2 = \frac{\bar\lambda}{k} + \frac{\epsilon}{4} + \sigma_d^2, \qquad
#    \sigma_n^2 = \frac{\sigma_p^2 + \epsilon}{\lambda_1}, \qquad \epsilon = \max(\lambda_0 - \bar\lambda,\ 0) . $$
#
# The median $\bar\lambda$ of $\lambda_0$ is the camera's noise, which averages out. An excess $\epsilon$ shows an
# edge, and $\sigma_d$ is `cloud_distortion`. Neither averages out.

# %%
contacts, free = convert_cloud(cloud, scene, config)
points = contacts.point - scene.fingers.radius * contacts.normal

best = contacts.normal_sigma.argmin()
neighbours = cloud[KDTree(cloud).query(points[best], config.cloud_neighbour_count)[1]]
_, eigenvectors = np.linalg.eigh(np.cov(neighbours.T))
assert abs(eigenvectors[:, 0] @ contacts.normal[best]) > np.cos(0.2)

# %% [markdown]
# The camera also shows where the object ends. The mean normal estimates the direction of the view, and
# fingertips placed just outside the silhouette become free samples. That direction is rough, so they keep further out
# in front of the silhouette and behind it.

# %% tags=["hide-input"]
figure, axes = plt.subplots(1, 2, figsize=(7.5, 3.6))
for ax, plane, title in zip(axes, ([0, 1], [0, 2]), ("From above", "From the front"), strict=True):
    ax.plot(*1000 * cloud[:, plane].T, ".", ms=1, color=MUTED, label="cloud (simulated)")
    ax.plot(*1000 * free.centre[:, plane].T, "+", ms=3, color=ACCENT, label="free samples")
    ax.quiver(
        *1000 * points[:, plane].T, *contacts.normal[:, plane].T, color=CONTACT, label="contacts"
    )
    ax.set(aspect="equal", xlim=(-80, 130), xlabel="x (mm)", title=title)
axes[0].set(ylim=(-70, 100), ylabel="y (mm)")
axes[1].set(ylim=(-20, 150), ylabel="z (mm)")
figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
plt.show()

# %% [markdown]
# ## The calibration error as a variable
#
# In [the factor graph](../better/smoother.py), these contacts belong to pose 0, before the first action. The step from
# there to pose 1 has the prior `cloud_calibration_sigma` on its shift and `cloud_yaw_sigma` on its turn, and the contacts share a vertical
# offset with the same prior. That is the puzzle's $b$. Everything else is unchanged: the same
# [patches](../better/surface.py) take both kinds of contact, and the planner finds the alternatives in disagreement on
# the hidden side.

# %%
explorer = tactex.Explorer(scene, point_cloud=cloud)
states = [(explorer.estimate, start)]
states += [(step.estimate, step.truth) for step in explore(trial, explorer)]

# %% tags=["hide-input"]
errors = [exact_bch(estimate.mesh(), truth, 400) for estimate, truth in states]


def draw_section(actions):
    estimate, truth = states[actions]
    figure, axes = plt.subplots(1, 2, figsize=(7.5, 3.8))
    touched = 1000 * (estimate.pose @ estimate.contacts.point)
    for ax, normal, plane in zip(axes, (2, 0), ([0, 1], [1, 2]), strict=True):
        for mesh, color, label in [
            (truth, TRUTH, "truth (simulated)"),
            (estimate.mesh(), ESTIMATE, "estimate"),
        ]:
            segments = trimesh.intersections.mesh_plane(mesh, np.eye(3)[normal], truth.center_mass)
            ax.plot(*broken_line(segments)[:, plane].T, color=color, label=label)
        ax.plot(*touched[:, plane].T, ".", ms=3, color=FINGER, label="contacts, seen or felt")
        ax.set(aspect="equal", xlabel="xyz"[plane[0]] + " (mm)", ylabel="xyz"[plane[1]] + " (mm)")
    axes[0].set(xlim=(-60, 60), ylim=(-55, 65), title="A level section")
    axes[1].set(xlim=(-55, 65), ylim=(-5, 115), title="The camera is to the left")
    figure.suptitle(f"Error {1000 * errors[actions]:.1f} mm")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)


flipbook(draw_section, start={"actions": 0}, actions=range(len(states)))

# %% tags=["remove-input"]
touch_only = tactex.Explorer(scene).tell(explorer.log)
results = [
    ("The cloud alone", errors[0], states[0][0]),
    (
        f"The {trial.actions} actions alone",
        exact_bch(touch_only.mesh(), states[-1][1], 400),
        touch_only,
    ),
    ("Both", errors[-1], states[-1][0]),
]
rows = [
    (name, f"{1000 * error:.1f} mm", f"{1000 * estimate.error_bound(0.9):.1f} mm")
    for name, error, estimate in results
]
say(markdown(["Data", "Exact bCH", "90% bound"], rows) + "\n\nThis is one run, and no benchmark.")

# %% [markdown]
# The cloud must show the whole silhouette, since what is missing from its edge is taken to be empty. Until each hidden
# face has been touched, the estimate there is a guess: where the visible faces are flat, it lies a random share of the way
# from their edges to where the Gaussian process ends.
#
# ## Exercises
#
# **1. More pixels.** With $\sigma$ = 1 mm and $\sigma_b$ = 2 mm, how many points bring a face's standard deviation
# within 1% of its limit?

# %% [markdown] tags=["solution"]
# $\sigma_b^2 + \sigma^2/N \le (1.01\,\sigma_b)^2$ gives $N \ge 13$. Further points add only resolution, which is why a
# few dozen planes can stand for the cloud.

# %% tags=["solution"]
print(np.ceil(1 / (2.0**2 * (1.01**2 - 1))))

# %% [markdown]
# **2. Which touches calibrate?** Fingers touch the top, and one side, both of which the camera saw. Which part of the
# shift $b$ is still unknown?

# %% [markdown] tags=["solution"]
# A touch with normal $n$ measures $n \cdot b$. The posterior precision is
# $\mathrm{Id}/\sigma_b^2 + \sum n n^\top/\sigma^2$, so the direction along both faces keeps its prior. A touch on a
# face that the camera did not see measures none of $b$.

# %% tags=["solution"]
normals = np.array([[0, 0, 1], [0, -1, 0]])
precision = np.eye(3) / 2.0**2 + normals.T @ normals / 0.2**2
print("Standard deviations along x, y and z (mm):", np.diag(np.linalg.inv(precision)) ** 0.5)
