# %% [markdown]
# # When you know the class
#
# > **Takeaway.** A shape class is a prior on the same touches. Sample it by optimising many randomly
# > perturbed problems, because the curvature at one optimum hides both rivals and untouched faces.
#
# ## A puzzle
#
# Two fingers squeeze a box and feel opposite normals, 50 mm apart. Are they on two faces of a 50 mm box,
# or on two corners of a 35 mm one, turned by 45°?
#
# Both fit perfectly, and both are sharp minima. A method that descends into one and then inspects its
# curvature will report a small error, whichever it is in.
#
# [A free-form surface](surface.py) needs many touches, since any face may hide a feature. If you know that
# the object is a cuboid, five faces are all there is to find. Every value of `shape` uses the same
# [graph](smoother.py), and differs in the solids that it samples from the contacts:
#
# | `shape` | Patches | Samples | `estimate.shape` |
# |---|---|---|---|
# | `"auto"` | planes and quadrics | [cells and a Gaussian process](surface.py) | `Mesh` |
# | `"union"` | the same | the same | `Union`: that solid, cut into convex parts |
# | `"polytope"` | planes | [a Poisson process of faces](unseen.py) | `Polytope` |
# | `"cuboid"` | planes | this chapter | `Cuboid` |
# | [your own `Shape`](../reference/extending.py#a-shape) | planes and quadrics | this chapter | its own type |

# %% tags=["remove-cell"]
import numpy as np

from book.better.example import scripted, two_views
from book.kit import flipbook
from tactex import Explorer
from tactex.shapes.measures import exact_bch

# %% [markdown]
# ## Randomise, then optimise
#
# Let the cost be $\tfrac12\lVert e(\theta)\rVert^2$, where the residuals $e$ include the prior's. Add a draw
# $\varepsilon$ of unit noise to them, and minimise $\lVert e(\theta) + \varepsilon\rVert^2$. If $e$ is linear,
# with derivative $J$, the minimum moves by $-(J^\top J)^{-1} J^\top \varepsilon$, whose covariance is
# $(J^\top J)^{-1}$: an exact sample of the posterior. This is *randomise-then-optimise*
# {cite:p}`bardsley2014randomize`. Here it is for one side, with a prior of 60 ± 20 mm and one reading of
# 45 ± 2 mm:

# %%
rng = np.random.default_rng(0)
sigma, target = np.array([20.0, 2.0]), np.array([60.0, 45.0])
jacobian = (1 / sigma)[:, None]
(samples,), *_ = np.linalg.lstsq(jacobian, (target / sigma)[:, None] + rng.normal(size=(2, 5000)))
np.testing.assert_allclose(samples.std(), np.sum(sigma**-2) ** -0.5, rtol=0.03)

# %% [markdown]
# Our residuals are not linear, so the samples are approximate, but they gain two things. Each problem starts
# from its own heading, so rival minima are found. And a face that nothing has touched stays where its draw of
# the prior put it, unless a contact or a free finger pushes it aside. The curvature at the optimum would see
# only whichever of those bounds it leans on, and call the face well known.
#
# The unknowns $\theta$ are the shape's parameters, its position and its heading. With $d$ for its signed
# distance, $v_j$ for its vertices and $s_k$ for its three sides, the residuals are
#
# $$ \frac{d(r) - R}{\sigma_p}, \qquad \frac{\nabla d(r) - n}{\sigma_n}, \qquad
#    \frac{n\cdot r - R - \max_j n\cdot v_j}{\sigma_s} \quad \text{for each contact}, $$
#
# $$ \frac{\min(d(r) - R,\ 0)}{\sigma_f} \quad \text{for each free sample}, \qquad
#    \frac{\overline{\ln s} - \mu_s}{\sigma_\text{size}}, \qquad
#    \frac{\ln s_k - \overline{\ln s}}{\sigma_\text{aspect}} . $$
#
# The third says that nothing sticks out past the touched plane, and has no false minima. The size's prior
# comes from `object.size`. Heavy tails make the cost nearly flat a few millimetres from the answer, so the
# contacts' noise starts at 10 mm and falls over eleven steps: *graduated non-convexity*. Minima that cost
# `cost_margin` more than the best are dropped, and the most central of the rest is the estimate.
#
# That estimate then replaces the patches in the graph, with the first two residuals and the free-space one,
# and poses, offsets and shape are solved together. The samples are drawn again from the improved poses.
#
# Step through five hard pushes in the **simulated** `slippery` setting. The alternatives fan out wherever a
# face or the heading is in doubt.

# %%
scene, log, truths, _ = scripted(5, setting="slippery", seed=14)
explorer = Explorer(scene, "cuboid")
estimates = [explorer.tell(log[number]) for number in range(5)]
assert exact_bch(estimates[-1].mesh(), truths[-1]) < 1e-3


# %% tags=["hide-input"]
def draw_alternatives(actions):
    estimate, truth = estimates[actions - 1], truths[actions - 1]
    error, bound = exact_bch(estimate.mesh(), truth, samples=500), estimate.error_bound(0.9)
    title = f"error {1000 * error:.2f} mm, 90% bound {1000 * bound:.2f} mm"
    two_views(estimate, truth)[0].figure.suptitle(title)


flipbook(draw_alternatives, actions=range(1, 6), start={"actions": 1})

# %% [markdown]
# ## Unions
#
# Simulators and grasp planners want convex parts. For `"union"`, the free-form solid is cut in two, again and
# again, always taking the part whose hull exceeds it most. The cut is along one of the touched planes or
# through the part's middle, whichever leaves the least excess. An L comes apart along an inner wall.
#
# ## Exercises
#
# **1. A bound from one side.** In the example above, replace the reading by "a finger passed freely at
# 50 mm". What do the samples look like?

# %% [markdown] tags=["solution"]
# Each is the lesser of its draw and 50 mm, so they pile up at the bound. The exact posterior is a truncated
# Gaussian, with no pile. The samples err towards a larger object, which is the safe side for a planner.

# %% tags=["solution"]
print(f"{np.mean(rng.normal(60, 20, 5000) > 50):.0%} of the samples lie on the bound.")

# %% [markdown]
# **2. The wrong class.** Fit a cuboid to an L-shaped block. What does the estimator say?

# %% tags=["solution"]
scene, log, _, _ = scripted(8, object="ell", seed=1)
wrong = Explorer(scene, "cuboid").tell(log)
print(wrong.status, f"(bound {1000 * wrong.error_bound(0.9):.0f} mm)", *wrong.notes, sep="\n")
