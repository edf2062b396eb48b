# %% [markdown]
# # When you have the model
#
# > **Takeaway.** With a CAD model, only the pose is unknown: a face to rest on, a position and a
# > heading. Search them all, keep every pose that fits, and touch where those poses disagree.
#
# ## A puzzle
#
# A finger touches a flat side of a known part. How many poses are left?
#
# Infinitely many, in a few families. Any side of the part may be the touched one, with any suitable
# face on the table, and each choice can still slide along the touched plane. A method that refines
# one guess ends in whichever family it started in. {cite:t}`petrovskaya2011global` therefore search
# globally, with a tolerance that shrinks. We do the same, on the contacts that
# [the factor graph](../better/smoother.py) has already freed of the object's motion.
#
# Pass the mesh as the shape. It must be in metres, and may be in any frame: `estimate.pose` maps that
# frame to the world's.
#
# ```sh
# tactex fit touch.csv --scene scene.toml --known-mesh part.stl --units mm
# ```

# %% tags=["remove-cell"]
import matplotlib.pyplot as plt
import numpy as np
import trimesh

import tactex
from book.benchmarks.record import markdown
from book.beyond.slices import draw_slice
from book.kit import flipbook, say
from tactex.estimation.default import EstimatorConfig
from tactex.estimation.default.surface.known_model import KnownModel
from tactex.experiments.objects import make_object
from tactex.experiments.trial import Trial, explore, set_up
from tactex.plots.style import CONTACT, ESTIMATE, FINGER, TRUTH
from tactex.shapes import Mesh
from tactex.shapes.measures import exact_bch

config = EstimatorConfig()

# %% [markdown]
# ## Resting faces
#
# A body rests on a face of its convex hull. The face is *stable* if the centre of mass $c$, dropped along the
# face's normal, lands inside it. Each face $f$ gets a prior probability $\pi_f$ in proportion to its area.
# A large face that is not stable keeps `unstable_odds` of that, since the real part need not be uniform.
# Here is the test on a slanted bracket, whose model is drawn far from the origin and askew.

# %%
trial = Trial("skew", "fingers", actions=4)
frame = trimesh.transformations.compose_matrix(angles=(0.7, -1.1, 2.0), translate=(0.4, -0.2, 0.9))
model = make_object(trial.object, trial.seed).apply_transform(frame)

hull = model.convex_hull
centres = np.tile(model.center_mass, (len(hull.faces), 1))
is_stable = (trimesh.triangles.points_to_barycentric(hull.triangles, centres) >= 0).all(axis=1)

known = KnownModel.from_mesh(Mesh(model.vertices, model.faces), 0.01, config)
downwards = -known.rotations[:, 2]  # of each face that the package searches
assert np.allclose((hull.face_normals[is_stable] @ downwards.T).max(axis=1), 1)
print("Prior probabilities:", np.exp(known.log_prior).round(3))

# %% [markdown]
# ## Registration
#
# On a face, five numbers remain: $\theta = (x, y, \psi, \beta_x, \beta_y)$, a position, a heading and two
# small tilts. The height is whatever puts the lowest vertex on the table. Let $d_\theta$ be the signed distance
# to the model so placed, interpolated from a grid that is computed once. The residuals $e$ are
#
# $$ \frac{d_\theta(r) - R}{\sigma_p}, \quad \frac{\nabla d_\theta(r) - n}{\sigma_n} \quad \text{for each contact}, $$
#
# $$ \frac{\min(d_\theta(r) - R,\ 0)}{\sigma_f} \quad \text{for each free sample},
#    \qquad \frac{\beta}{\sigma_\beta}, $$
#
# where $\sigma_\beta$ is the tilt that raises the centre of mass by `tilt_rise`: small on a flat face, and large
# on a round one. With a Student-$t$ loss of $\nu$ degrees of freedom, the cost is
#
# $$ C(f, \theta) = \frac{\nu + 1}{2} \sum_i \ln\Big(1 + \frac{e_i^2}{\nu}\Big) - \ln \pi_f . $$

# %% tags=["remove-input"]
say(f"""
1. Spread {config.model_start_count} starts over the faces and headings. Take five Gauss–Newton steps from each, while
   extra noise in $\\sigma_p$ falls from 20 mm to 2 mm: [graduated non-convexity](../better/named_shapes.py).
2. Refine the best {config.start_count}, with the tilts and the free samples, until that noise is zero. Each distinct
   minimum is a *hypothesis*, and the cheapest is the estimate.
3. Draw {config.sample_count} minima with probability $\\propto \\exp(-C/T)$. The temperature
   $T = {config.model_temperature:g}$ allows for contacts that share their errors. Refit each to its own draw of
   the noise {{cite:p}}`bardsley2014randomize`. These are the alternatives.
4. Put the estimate into the factor graph as its landmark, solve for the object's path, and repeat steps 1 to 3 once.
""")

# %% [markdown]
# ## The loop
#
# [The planner](../better/planner.py) already touches where the alternatives disagree, and that separates the
# hypotheses. The robot below is **simulated**, and its touches move the bracket.

# %%
scene, _ = set_up(trial)
steps = list(explore(trial, tactex.Explorer(scene, shape=model)))

# %% tags=["hide-input"]
errors = [exact_bch(step.estimate.mesh(), step.truth, 500) for step in steps]


def draw_hypotheses(actions):
    estimate, truth = steps[actions - 1].estimate, steps[actions - 1].truth
    _, ax = plt.subplots(figsize=(7, 4.2))
    for index, mesh in enumerate(estimate.sample_meshes(20)):
        draw_slice(ax, mesh, 0.018, color=CONTACT, lw=0.7, label=None if index else "alternatives")
    draw_slice(ax, truth, 0.018, color=TRUTH, lw=2.5, label="truth (simulated)")
    draw_slice(ax, estimate.mesh(), 0.018, color=ESTIMATE, ls=":", label="estimate")
    touched = 1000 * (estimate.pose @ estimate.contacts.point)
    ax.plot(*touched.T[:2], "o", color=FINGER, label="contacts")
    ax.set(xlim=(-90, 70), ylim=(-70, 80), xlabel="x (mm)", ylabel="y (mm)")
    ax.set_title(
        f"Hypotheses: {estimate.statistics['hypotheses']:.0f}. Error "
        f"{1000 * errors[actions - 1]:.1f} mm, bound {1000 * estimate.error_bound(0.9):.1f} mm"
    )
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1))


flipbook(draw_hypotheses, start={"actions": 1}, actions=range(1, len(steps) + 1))

# %% [markdown]
# Poses that differ by a symmetry of the model have the same surface, so no touch separates them, and all
# are kept. The error bound compares surfaces, and still shrinks. `pose_covariance` spans all those poses, so it stays
# large: for a symmetric part, use `sample_meshes`.
#
# ## The wrong model
#
# Some pose always has the least cost, even for the wrong part. So the fit is tested. For each contact, take
# what is left of $\lvert d_\theta(r) - R\rvert$ after two sigmas. If the root mean square of that exceeds
# `max_model_misfit` times the object's radius, or too many touches are
# [unexplained](../better/surface.py#does-it-explain-the-data), the status is `poor fit`. Here is the same log again.

# %% tags=["hide-input"]
estimates = {"the right one": steps[-1].estimate} | {
    name: tactex.Explorer(scene, shape=mesh).tell(steps[-1].log)
    for name, mesh in [
        ("10% too large", model.copy().apply_scale(1.1)),
        ("a square bracket", make_object("ell", 0)),
    ]
}
rows = [
    (name, estimate.status, f"{1000 * estimate.error_bound(0.9):.1f} mm", " ".join(estimate.notes))
    for name, estimate in estimates.items()
]
say(markdown(["Model", "Status", "90% bound", "Notes"], rows))

# %% [markdown]
# The test sees only what was touched. A model that differs elsewhere passes it, and the bound, which
# assumes the model, is then too small.
#
# ## Exercises
#
# **1. Symmetries.** How many poses of a cuboid with three different sides give the same surface? How many of
# a cube?

# %% [markdown] tags=["solution"]
# Count the rotations that permute the axes, with signs, and keep the sides' lengths: 4 and 24.

# %% tags=["solution"]
from scipy.spatial.transform import Rotation

rotations = Rotation.create_group("O").as_matrix()
for sides in ([3, 4, 5], [4, 4, 4]):
    print(sides, np.isclose(np.abs(rotations) @ sides, sides).all(axis=1).sum())

# %% [markdown]
# **2. A distant origin.** This model's origin is about a metre from the part. What does that do to
# `pose_covariance`? Move the covariance to the centre of mass.

# %% [markdown] tags=["solution"]
# A small turn $\omega$ about the part swings the origin by $\omega \times a$, where $a$ is the lever between them. So
# the origin is far less certain than the part. A point at $a$ from the origin moves by $t + \omega \times a$,
# which is linear in the error $(t, \omega)$. That holds only for small turns: put a model's origin inside it.

# %% tags=["solution"]
estimate = steps[-1].estimate
jacobian = np.c_[np.eye(3), np.cross(estimate.pose.rotation() @ model.center_mass, np.eye(3))]
for name, rows in [("origin", np.eye(3, 6)), ("centre of mass", jacobian)]:
    print(f"{name}: {1000 * np.trace(rows @ estimate.pose_covariance @ rows.T) ** 0.5:.1f} mm")
