# %% [markdown]
# # Objects of any shape
#
# > **Takeaway.** A smooth surface rounds off edges, and a set of planes misses curves. Let planes and
# > quadrics say *where* the boundary may lie, and let a smooth surface say *which* of their pieces
# > are on it.
#
# ## A puzzle
#
# Three touches on a box give three planes. They cut space into eight *cells*, and the box's corner is
# in one of them. Which? On a box it is the cell behind all three. But the same three touches could lie
# in the inner corner of a step, where seven cells are solid. Planes alone cannot tell the two apart.
#
# This chapter describes `shape="auto"`, the default, which is told no shape class. The
# [last chapter's](smoother.py) graph gives the poses, so every contact is a point $p_i$ and a normal $n_i$
# in the object's frame. All touches on this page are **simulated**.

# %%
import numpy as np

from book.better.solids import make_solid, simulate_touches
from tactex.estimation.default import EstimatorConfig
from tactex.estimation.default.surface.free_form import SurfaceField

rng, config = np.random.default_rng(1000), EstimatorConfig()
truth = make_solid("stepped shaft", rng)
field = SurfaceField(simulate_touches(truth, 40, rng), config, rng)
print(field.extract_mesh(refinement=2))

# %% tags=["remove-cell"]
import matplotlib.pyplot as plt
import trimesh

from book.kit import flipbook, say
from tactex import plots

# %% [markdown]
# Lengths below are in *radii*: the median distance from the contacts to their centre on the table. So
# nothing depends on the object's size.
#
# ## Patches
#
# A *patch* is the set where $h(x) = w \cdot \varphi(x)$ is zero, with the ten monomials
#
# $$ \varphi = (1,\; x,\; y,\; z,\; x^2 + y^2,\; x^2 - y^2,\; 2xy,\; z^2,\; 2xz,\; 2yz). $$
#
# That covers planes, cylinders, cones and ellipsoids. A contact on the patch gives four equations, all
# linear in $w$. With $t_1$ and $t_2$ perpendicular to its normal,
#
# $$ \frac{h(p)}{\sigma_p} \approx 0, \qquad \frac{t_{1,2} \cdot \nabla h(p)}{\sigma_n} \approx 0, \qquad
#    \frac{n \cdot \nabla h(p) - 1}{\sigma_g} \approx 0 . $$
#
# The first two include the sensor's noise and a small *roughness*. The last only fixes the scale and
# sign of $w$, so it is loose. Stack a group's equations as $Aw \approx b$. Each *type* of patch, such
# as a level plane or an upright cylinder, is a Gaussian prior $w \sim \mathcal N(0, S^2)$, whose
# diagonal $S$ is zero for the monomials that the type lacks. Then the posterior is Gaussian too,
# with information $A^\top A + S^{-2}$. Here is the most touched patch, fitted directly:
# %%
from tactex.estimation.default.surface.patches import HAS_MONOMIAL, PATCH_TYPES, compute_monomials
from tactex.experiments.trial import Trial, explore
from tactex.plots.geometry import broken_line
from tactex.plots.style import ACCENT, CONTACT, ESTIMATE, TRUTH
from tactex.shapes.measures import exact_bch

patches = field.patches
merged, members = patches.observations, patches.merged_label == 0
p, n = merged.point[members], merged.normal[members]
sigma_p = np.hypot(merged.position_sigma, config.roughness)[0]
sigma_n = np.hypot(merged.normal_sigma, config.roughness / config.roughness_length)[0]


def differentiate(direction):
    return (compute_monomials(p + direction) - compute_monomials(p - direction)) / 2


tangents = np.linalg.svd(n[:, None])[2][:, 1:].swapaxes(0, 1)
rows = [compute_monomials(p) / sigma_p, *(differentiate(t) / sigma_n for t in tangents)]
A = np.vstack([*rows, differentiate(n) / config.gradient_sigma])
b = np.repeat([0, 0, 0, 1 / config.gradient_sigma], len(p))
S = np.diag(patches.prior_sigma * HAS_MONOMIAL[patches.type_index[0]])
w = S @ np.linalg.solve(np.eye(10) + S @ A.T @ A @ S, S @ A.T @ b)
assert np.allclose(w, patches.coefficients[0], atol=1e-6)

for index, count in zip(patches.type_index, patches.touch_count, strict=True):
    print(f"{count:2} touches: {list(PATCH_TYPES)[index]}")

# %% [markdown]
# Which contacts share a patch? A group's *evidence* is the probability of its equations with $w$
# integrated out:
#
# $$ \log Z = -\tfrac12 \log\det(I + S A^\top A S) - \tfrac12 \min_w \big(\lVert Aw - b\rVert^2 + \lVert S^{-1} w\rVert^2\big). $$
#
# The determinant charges for each coefficient that the data had to pin down, so a plane beats a quadric
# that fits no better. We divide by the evidence of the scale equations alone, which are no data, and
# multiply by $\bar g^{\,3}$ for each contact, where $\bar g$ is the mean of $n \cdot \nabla h$; without
# that factor, $w = 0$ would fit anything. Summed over the types, this scores a group. Every contact
# starts alone, and neighbouring groups that raise each other's score most are merged, until no
# merger raises it. This is *Bayesian agglomerative clustering*.
#
# ## A smooth surface to vote
#
# A *Gaussian-process implicit surface* {cite:p}`lee2019online` is a random function $f$ that is negative
# inside the object, conditioned on $f(p_i) = 0$ and $\nabla f(p_i) = n_i$. Ours has the Matérn kernel
# $k(r) = a^2 (1 + r/\ell)\, e^{-r/\ell}$. Its prior mean is a *blob*: a solid between an ellipsoid and a
# cylinder, of random size, which may be undercut. Many blobs are proposed, and a few are drawn in proportion
# to how well each predicts the contacts. That keeps the object's size uncertain while touches are few. Where
# the mean enters a ball that a free finger has filled, we add a noisy measurement that $f$ is positive there.
#
# The result has a mean $\mu(x)$ and a standard deviation $\sigma(x)$. It is blurred at every edge, but it is
# seldom wrong about a whole cell. So:
#
# 1. On a grid, give each point the signs of all patches' $h$. Points with equal signs form a cell. A patch
#    whose contacts lie where two larger ones meet is an edge, and is left out. A side that no patch faces is
#    closed by a plane where $\mu$ ends. Below its waist a convex patch goes straight down, unless its normals
#    show an undercut.
# 2. Each point votes $\tanh(\mu/\sigma)$, or 1 if a finger has been there. A cell is solid if its votes
#    sum to less than zero. Let $m(x)$ be the signed distance to the boundary of the solid cells.
# 3. Mark the points that *refute* $m$: where $\mu$ has the other sign by over $1.5\sigma$, or a finger has
#    been inside. Blur those marks into a density $D(x)$, and give the patches the weight
#    $\omega = (1 - u)\,e^{-30 D}$.
# 4. Keep $m$ within $\mu \pm 2.5\,\omega\sigma$. So the patches decide where nothing contradicts them, and the
#    process decides where a face has not been found.
# 5. Remove free space, parts that no finger has touched, and what lies under the table.
#
# Here $u$ is the *missing mass*: the chance that a new touch lies on no known patch. Its Good–Turing
# estimate is the share of touches that the other touches would not have predicted.
#
# ## Posterior samples
#
# A sample repeats those steps with a random type and $w$ for each patch, and a random $f$, drawn by
# conditioning a sample of the prior {cite:p}`wilson2020efficiently`. On a random region it follows that $f$
# alone, as if the true surface were on no known patch. That region's share is $u$, or less if the known faces
# are all level or upright. It grows far from the contacts if the patches curve vertically, and below all
# contacts if they slope, since neither says much about an underside. A few samples of a curved object are
# hollow underneath, like an upturned bowl. Each is then moved by a sample of the pose.
#
# These are the estimate's `alternatives`. `error_bound(p)` is the $p$-quantile of their bCH from the
# estimate, times one factor, `calibration`.


# %% tags=["hide-input"]
def draw_section(touches):
    rng = np.random.default_rng(1)
    data = simulate_touches(truth, touches, rng)
    _, axes = plt.subplots(1, 2, figsize=(7.5, 3.8), sharey=True, layout="constrained")
    for ax, use_patches in zip(axes, (False, True), strict=True):
        fit = SurfaceField(data, EstimatorConfig(use_patches=use_patches), rng)
        for sample in fit.sample_surfaces()[:8]:
            near = sample.vertices[np.abs(sample.vertices[:, 1]) < sample.spacing / 2]
            ax.plot(*1000 * near[:, ::2].T, ".", color=ACCENT, ms=1.5, alpha=0.6)
        for mesh, style in [
            (truth, {"color": TRUTH, "lw": 4, "alpha": 0.35, "label": "truth"}),
            (fit.extract_mesh(2).to_trimesh(), {"color": ESTIMATE, "label": "estimate"}),
        ]:
            segments = trimesh.intersections.mesh_plane(mesh, [0, 1, 0], [0, 1e-5, 0])
            ax.plot(*broken_line(segments)[:, ::2].T, **style)
        points = data.observations.point[np.abs(data.observations.point[:, 1]) < 0.01]
        ax.plot(*1000 * points[:, ::2].T, "o", color=CONTACT, ms=4, label="touches within 1 cm")
        ax.plot([], [], ".", color=ACCENT, label="samples")
        ax.set(aspect="equal", xlim=(-60, 60), ylim=(-3, 85), xlabel="x (mm)")
        ax.set_title("with patches" if use_patches else "the Gaussian process alone")
    axes[0].set_ylabel("z (mm)")
    ax.figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=4)


flipbook(draw_section, touches=[5, 10, 20, 40, 80], start={"touches": 40})

# %% [markdown]
# ## The closed loop
#
# With unknown poses, the same grouping gives [the graph](smoother.py) its landmarks. They are planes only
# while the poses are vague, since a quadric would bend to follow their drift. Here two **simulated** fingers
# explore a stepped part, told nothing but their own radius. Turn it over: the underside is the least certain.

# %%
*_, last = explore(Trial("part", "paper", "auto", actions=20, seed=1, told_physics=False))
plots.view(last.estimate, last.truth)

# %% tags=["remove-input"]
error = exact_bch(last.estimate.mesh(), last.truth, samples=500)
say(
    f"The error is {1000 * error:.2f} mm, under a 90% bound of {1000 * last.estimate.error_bound():.2f} mm. "
    "[How much better?](accuracy.py) has many such trials, and says what each part of the model is worth."
)

# %% [markdown]
# ## Does it explain the data?
#
# The status is `converged` only if the solver converged and the estimate passes a *posterior predictive
# test*. A touch fails it if it lies off the surface by more than three sigmas plus `fit_tolerance` of the
# width, or if a finger has been free just behind it. If more than `max_unexplained_share` of the touches
# fail, or the cost is far above what the noise explains, the status is `poor fit`, and the bound grows by the
# object's width. Short of that, it grows in proportion once the reduced chi-square passes half of its limit.
#
# A solid must also be able to stand. If over 15% of the samples have their centre beside their footprint or near its edge, then
# the object may roll or a part has not been found, and the bound grows with that share. Past 70% the status is `poor fit`.
#
# ## Exercises
#
# **1. A radius.** The shaft's patches include upright circular cylinders, each of the form
# $w_0 + w_1 x + w_2 y + w_4 (x^2 + y^2)$. Find their radii, and compare them with the truth.

# %% tags=["solution"]
for w, index in zip(patches.coefficients, patches.type_index, strict=True):
    if list(PATCH_TYPES)[index] == "upright circular cylinder":
        square = (w[1] ** 2 + w[2] ** 2) / (4 * w[4] ** 2) - w[0] / w[4]
        print(f"estimated: {1000 * patches.radius * np.sqrt(square):.2f} mm")
print("true:", np.unique(np.linalg.norm(1000 * truth.vertices[:, :2], axis=1).round(2))[1:], "mm")

# %% [markdown] tags=["solution"]
# Completing the square gives the axis at $-(w_1, w_2)/2w_4$, and the radius from what is left.
