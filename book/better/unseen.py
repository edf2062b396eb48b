# %% [markdown]
# # The untouched faces of a polytope
#
# > **Takeaway.** Draw whole objects that agree with the touches. Their median is the estimate, and
# > their spread is an error bar that covers the parts no finger has reached.
#
# ## A puzzle
#
# Sixteen touches have landed on an object with 25 faces, none of them underneath. Each gives a
# point and, because the object is convex, a plane that the object lies behind. The hull of the
# points is too small. The intersection of the planes is too large, and may not even be bounded.
# Where between them is the surface, and how sure can we be?
#
# No fit can say, because the data do not. A cuboid has so few numbers that touches pin them all,
# but most of a polytope is never felt. There we need a *prior*: an account of what objects tend to
# be like. The *posterior* is what remains of it once we discard all that contradicts the touches.
# We will represent it by random draws, and call those the estimate's *alternatives*.

# %% tags=["remove-cell"]
import matplotlib.pyplot as plt
import numpy as np
import trimesh
from scipy.spatial import ConvexHull, HalfspaceIntersection

from book.better.example import outline, scripted, two_views
from book.kit import flipbook, say
from tactex import Explorer, plots
from tactex.plots.style import CONTACT, ESTIMATE, TRUTH
from tactex.shapes.measures import exact_bch

# %% [markdown]
# ## Faces as a Poisson process
#
# A convex object is what is left of space after each of its faces has cut some away. Suppose that
# faces were scattered independently, like raindrops on a pavement: each has a random normal $u$,
# and lies at an *offset* from the middle that varies a little about a smooth trend. That is a
# *Poisson process*, and we need just one of its properties: what fell in one region says nothing
# about what fell in another.
#
# The touches tell us two things. Some planes *are* faces. And no face cuts off a contact point $p_i$,
# so there is none with an offset below $\max_i u\cdot p_i$. About all other planes they say nothing,
# and by independence those keep their prior. The posterior can therefore be sampled exactly:
# **scatter faces afresh, and discard those that would cut off a contact.** In two dimensions:


# %%
def scatter(count, rng):
    angle = rng.uniform(0, 2 * np.pi, count)
    return np.column_stack([np.cos(angle), np.sin(angle)]), rng.normal(0.02, 0.002, count)


def corners(normals, offsets):
    cage = np.array([[1, 0, -0.05], [-1, 0, -0.05], [0, 1, -0.05], [0, -1, -0.05]])
    planes = np.vstack([np.column_stack([normals, -offsets]), cage])
    return HalfspaceIntersection(planes, np.zeros(2)).intersections


def posterior_draw(points, normals, rng):
    fresh, offsets = scatter(rng.poisson(14), rng)
    harmless = offsets > (fresh @ points.T).max(axis=1)
    seen = np.sum(points * normals, axis=1)
    return corners(np.vstack([normals, fresh[harmless]]), np.r_[seen, offsets[harmless]])


# %% tags=["hide-input"]
true_normals, true_offsets = scatter(14, np.random.default_rng(3))
turn = 2.4 * np.arange(16)
rays = np.column_stack([np.cos(turn), np.sin(turn)])
closeness = rays @ true_normals.T / true_offsets
points, normals = rays / closeness.max(axis=1)[:, None], true_normals[closeness.argmax(axis=1)]


def polygons(touches):
    _, ax = plt.subplots(figsize=(5.5, 3.8), layout="constrained")
    rng = np.random.default_rng(0)
    for _ in range(40):
        drawn = posterior_draw(points[:touches], normals[:touches], rng)
        outline(ax, drawn, color=CONTACT, alpha=0.25, lw=0.7)
    outline(ax, corners(true_normals, true_offsets), color=TRUTH, lw=2, label="truth")
    ax.plot(*1000 * points[:touches].T, "o", color=ESTIMATE, label="touches")
    ax.set(aspect="equal", xlim=(-45, 45), ylim=(-35, 35), xlabel="x (mm)", ylabel="y (mm)")
    ax.legend(loc="upper right")


flipbook(polygons, touches=[1, 2, 3, 5, 8, 12, 16], start={"touches": 5})

# %% [markdown]
# The package does the same in three dimensions, and learns what the sketch assumed. The trend (a
# centre, a radius and an elongation) is a linear regression on the touched planes. The number of faces
# follows from how many were found, against how many would have cut a contact. If the touched faces are
# all level or upright, the others probably are too. Whatever a free finger passed through is cut off.
#
# The estimate is the median of the draws along each ray from the middle, because the median minimises
# mean distance, which is what bCH measures. `error_bound(p)` is the $p$-quantile of the bCH between
# the estimate and the draws, times the one calibration factor.

# %%
scene, log, truths, _ = scripted(8, setting="slippery", object="hull", seed=4)
explorer = Explorer(scene, "polytope")
estimates = [explorer.tell(log[number : number + 1]) for number in range(8)]

last = estimates[-1]
others = [trimesh.convex.convex_hull(body.vertices) for body in last.alternatives]
by_hand = np.quantile([exact_bch(last.mesh(), other, samples=100) for other in others], 0.9)
np.testing.assert_allclose(by_hand * last.calibration, last.error_bound(0.9), rtol=0.2)


# %% tags=["hide-input"]
def progress(actions):
    estimate, truth = estimates[actions - 1], truths[actions - 1]
    error, bound = exact_bch(estimate.mesh(), truth, samples=300), estimate.error_bound(0.9)
    axes = two_views(estimate, truth, reach=50)
    axes[0].figure.suptitle(f"error {1000 * error:.1f} mm, 90% bound {1000 * bound:.1f} mm")


flipbook(progress, actions=range(1, 9), start={"actions": 3})

# %% [markdown]
# The same draws colour the surface. Turn this **simulated** object over: the flanks near the table,
# which no finger can reach, are the least certain.

# %%
plots.view(last, truths[-1])

# %% [markdown]
# ## Symmetry, when it is earned
#
# Made objects are often symmetric, and a symmetry about the centre $c$ would carry the touched top to the
# untouched bottom: the plane $(n, d)$ would imply the plane $(-n,\ d - 2\,n\cdot c)$. Assuming that would be
# cheating, so it has to be earned. Without symmetry, a new face's normal could be anywhere on the sphere, and
# it lands within the noise $\sigma$ of the opposite of one of $k$ known faces with a probability of about
# $k\sigma^2$. So each pair of opposite faces, the table included, is good evidence. With $m$ pairs, the
# estimator gives symmetry the log odds $2.5\,(m - 0.8)$.
#
# The two planes of a pair are equally far from the centre, which is one more linear equation in the trend's
# regression. Each draw first decides by those odds whether to be symmetric, and then tries some centres. If
# every one makes a mirrored plane cut off a contact, it does without. So a doubtful symmetry widens the bound.

# %% tags=["hide-input"]
figure = plt.figure(figsize=(7.5, 3.4), layout="constrained")
lines = ["| Simulated object | Probability of symmetry | Error | 90% bound |", "|---|---|---|---|"]
for place, name in enumerate(["octahedron", "dodecahedron"], 1):
    scene, log, truths, _ = scripted(8, object=name, seed=1)
    estimate = Explorer(scene, "polytope").tell(log)
    ax = figure.add_subplot(1, 2, place, projection="3d")
    plots.draw_estimate(estimate, truths[-1], ax, key=place == 2).set_title(name)
    error, bound = exact_bch(estimate.mesh(), truths[-1], samples=300), estimate.error_bound(0.9)
    probability = estimate.statistics["symmetry"]
    lines.append(f"| {name} | {probability:.0%} | {1000 * error:.2f} mm | {1000 * bound:.2f} mm |")
say("\n".join(lines))

# %% [markdown]
# ## Exercises
#
# **1. Is the sampler calibrated?** Draw true polygons from the prior, touch each along the same five
# rays, and rank the true reach along a sixth ray among the draws. How often is it in the middle 80%?


# %% tags=["solution"]
def reach(polygon, ray):
    planes = ConvexHull(polygon).equations
    return 1 / (planes[:, :2] @ ray / -planes[:, 2]).max()


rng, inside = np.random.default_rng(1), []
for _ in range(60):
    faces, offsets = scatter(rng.poisson(14) + 1, rng)
    closeness = rays[:5] @ faces.T / offsets
    hit = closeness.max(axis=1) > 1 / 0.05
    touched = (rays[:5] / closeness.max(axis=1)[:, None])[hit], faces[closeness.argmax(axis=1)][hit]
    reaches = [reach(posterior_draw(*touched, rng), rays[5]) for _ in range(30)]
    low, high = np.quantile(reaches, [0.1, 0.9])
    inside.append(low - 1e-9 <= reach(corners(faces, offsets), rays[5]) <= high + 1e-9)
print(f"{np.mean(inside):.0%}")

# %% [markdown] tags=["solution"]
# Somewhat more often than 80%. The sixth ray often meets a face that is already known, and then
# the truth ties with the draws, which counts as inside. Sixty trials also leave about five points of
# chance either way.
