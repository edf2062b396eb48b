# %% [markdown]
# # Shapes and distances
#
# > **Takeaway.** All that the method asks of a shape is a signed distance and a normal, with
# > derivatives in the shape's parameters.
#
# ## A puzzle
#
# A fingertip's centre is 3 mm beyond a box's right face and 4 mm beyond its back face. How far is
# it from the box? And if the box grows 1 mm to the right, how much nearer does it get?
#
# It is 5 mm from the edge where those faces meet, and at first it gets 0.6 mm nearer for each
# millimetre of growth. The second answer is the useful one: it tells an optimiser which way to
# change the shape.
#
# The [last chapter](problem.py) made each contact an equation in the distance from a fingertip to
# the shape. We will solve those equations by gradient descent, so we need both of the puzzle's
# answers, for any point and any guess. This chapter finds them for the paper's two families of
# shapes. Everything here is in the object's own frame.

# %% tags=["remove-cell"]
import jax
import jax.numpy as jnp
import matplotlib.pyplot as plt
import numpy as np

from book.kit import flipbook
from book.method.figures import fingertip, from_above, outline
from tactex.plots.style import ACCENT, CONTACT, ESTIMATE
from tactex.shapes import Cuboid, Polytope

# %% [markdown]
# ## The cuboid
#
# The *signed distance* $d(r)$ is the distance from a point $r$ to the surface, counted as negative
# inside. The sign matters, because a poor guess often swallows a fingertip, and we must know which
# way is out. Two things follow from $d$:
#
# - The **gap** between the surface and a spherical fingertip is $\phi = d(r) - R$. It is zero in
#   contact, and negative if they overlap.
# - The **normal** is the direction in which the distance grows fastest, $n = \nabla_r\, d$. It is
#   what the fingertip should feel.
#
# Let $\theta$ be a box's three half-lengths. The box is symmetric, so fold $r$ into one octant by
# taking the absolute value of each coordinate. Then $e = |r| - \theta$ says how far $r$ lies beyond
# each pair of faces. Outside, the positive parts of $e$ are the legs of a right-angled path to the
# box: one leg to a face, two to an edge, three to a corner. Inside, all are negative, and the
# nearest face counts. Only one of these two terms is ever not zero:
#
# $$ d(r) = \lVert \max(e, 0) \rVert + \min\big(\max_i e_i,\ 0\big). $$


# %%
def box_distance(half_lengths, points):
    beyond = np.abs(points) - half_lengths
    outside = np.linalg.norm(np.maximum(beyond, 0), axis=-1)
    return outside + np.minimum(beyond.max(axis=-1), 0)


box = Cuboid(np.array([0.025, 0.02, 0.022]))
points = np.random.default_rng(0).normal(size=(200, 3)) * 0.02
np.testing.assert_allclose(box_distance(box.half_lengths, points), box.distance(points)[0])

# %% tags=["hide-input"]
x, y = np.meshgrid(np.linspace(-0.055, 0.055, 67), np.linspace(-0.045, 0.045, 55))
plane = np.column_stack([x.ravel(), y.ravel(), 0 * x.ravel()])
field, normals = (np.reshape(each, (*x.shape, -1)) for each in box.distance(plane))
ax = plt.gca()
bands = ax.contourf(
    1000 * x, 1000 * y, 1000 * field[..., 0], range(-20, 41, 5), cmap="RdBu", vmin=-50, vmax=50
)
plt.colorbar(bands, label="signed distance (mm)")
few = np.s_[3::6, 3::6]
ax.quiver(1000 * x[few], 1000 * y[few], normals[*few, 0], normals[*few, 1], scale=25, width=0.004)
outline(ax, box.vertices, "black", lw=2)
from_above(ax, 55, 45)
ax.grid(False)
ax.set_title("A slice through the box; the arrows are normals")

# %% [markdown]
# Over a face the normal is the same everywhere, so it gives the face's direction but not where on
# it the finger is. Round an edge the normal swings as the finger moves, and says a great deal about
# where the edge is. That difference will shape the [choice of touches](information.py).
#
# ## The polytope
#
# Few objects are boxes. The paper's general shape is a *polytope*: the convex hull of 20 vertices
# $\theta = (\theta_1, \dots, \theta_{20})$, which is the shape that a film shrunk onto them would
# take. Any point of the hull is a weighted average of the vertices. So to find the closest one to a
# point $r$ outside, we search over the weights $w$, which is a small quadratic program:
#
# $$ w^\star = \operatorname*{arg\,min}_{w \ge 0,\ \sum w_i = 1} \Big\lVert r - \sum_i w_i \theta_i \Big\rVert^2 . $$
#
# The closest point is a vertex, on an edge, or on a triangular face, so three weights are enough
# and the rest are zero. Call it $s = \sum_i w_i^\star\theta_i$. Then $d = \lVert r - s\rVert$ and
# $n = (r - s)/d$.
#
# Now nudge vertex $i$ by $\delta$. With the weights held, $s$ moves by $w_i^\star\delta$, and only
# the part of that along $n$ changes the distance. The best weights change too, but that slides $s$
# along the surface, at right angles to $n$, and has no first-order effect. (This argument returns
# as the [envelope theorem](envelope.py).) So
#
# $$ \frac{\partial d}{\partial \theta_i} = -w_i^\star\, n . $$
#
# We can check both steps with a general-purpose optimiser, against the package's distance and JAX's
# automatic derivative of it.

# %%
from scipy.optimize import minimize

vertices = np.random.default_rng(1).normal(size=(20, 3)) * 0.01
centre = np.array([0.04, 0.0, 0.01])
weights = minimize(
    lambda w: 1e3 * np.sum((centre - w @ vertices) ** 2),
    np.full(20, 1 / 20),
    bounds=[(0, 1)] * 20,
    constraints={"type": "eq", "fun": lambda w: w.sum() - 1},
    tol=1e-12,
).x
away = centre - weights @ vertices
by_hand = -np.outer(weights, away / np.linalg.norm(away))

distance_gradient = jax.jit(jax.grad(lambda shape, point: shape.distance(point[None])[0][0]))
package = distance_gradient(Polytope(vertices), centre).vertices
np.testing.assert_allclose(by_hand, package, atol=1e-4)

# %% [markdown]
#
# A touch pulls on the vertices around it, in proportion to their weights, and on no others. Walk
# the finger round this prism and watch the pull change hands.

# %% tags=["hide-input"]
corners = 1e-3 * np.array([[24, 2], [9, 21], [-17, 15], [-22, -9], [4, -20], [-3, 2]])
prism = Polytope(np.array([[*corner, z] for z in (-0.02, 0.02) for corner in corners]))
field = prism.distance(plane)[0].reshape(x.shape)


def draw(bearing):
    ax = plt.gca()
    centre = 0.035 * np.array([np.cos(np.radians(bearing)), np.sin(np.radians(bearing)), 0])
    (distance,), (normal,) = prism.distance(centre[None])
    pull = -np.reshape(distance_gradient(prism, centre).vertices, (2, -1, 3)).sum(axis=0)
    ax.contour(1000 * x, 1000 * y, 1000 * field, range(-10, 31, 5), colors="0.8", linewidths=0.8)
    outline(ax, corners, ESTIMATE, lw=2)
    fingertip(ax, centre, 0.008)
    nearest = 1000 * np.array([centre, centre - distance * normal])
    ax.plot(*nearest[:, :2].T, ".-", color=CONTACT, label="to the closest point")
    ax.plot(*1000 * corners.T, "o", color=ESTIMATE, label="vertices")
    arrows = {"color": ACCENT, "scale": 1 / 16, "scale_units": "xy", "minlength": 0, "zorder": 3}
    ax.quiver(*1000 * corners.T, *pull[:, :2].T, label="pull on each", **arrows)
    from_above(ax, 55, 45)
    ax.grid(False)
    ax.legend(loc="center left", bbox_to_anchor=(1, 0.5))


flipbook(draw, bearing=range(0, 360, 15), labels={"bearing": "bearing (°)"}, start={"bearing": 30})

# %% [markdown]
# The grey lines are 5 mm apart in signed distance. Notice the vertex in the middle: nothing ever
# pulls on it. A vertex that falls inside the hull is lost to gradient descent, which is why the
# paper puts such vertices back at random on the surface.
#
# ## Two ways to differentiate
#
# The paper solves the closest-point problem numerically, and differentiates the conditions that its
# solution must meet, with the JAXopt library. That works for any pair of convex bodies. Here the
# fingers are spheres, which allows a short cut: search for the nearest face or edge without
# derivatives, then differentiate the closed formula for that one feature. The two agree, for the
# normal's derivative as well.

# %%
from book.method.closest_point import hull_distance

fingers = np.array([[0.04, 0.0, 0.01], [0.0, -0.03, 0.02], [-0.02, 0.02, -0.02]])


def ours(vertices):
    return jnp.column_stack(Polytope(vertices).distance(fingers))


def through_jaxopt(vertices):
    return jnp.column_stack(hull_distance(vertices, fingers))


jacobians = [jax.jit(jax.jacrev(each))(vertices) for each in (ours, through_jaxopt)]
np.testing.assert_allclose(*jacobians, rtol=1e-3, atol=1e-3)

# %% [markdown]
# A face has no normal when its vertices coincide or line up, and an optimiser will find such cases.
# `Polytope` therefore nudges every vertex by a fixed 10 nanometres before it looks for faces.
#
# For any guess, we can now predict what a fingertip should feel. The [next chapter](likelihood.py)
# scores that prediction against what it did feel.
#
# ## Exercises
#
# **1. The puzzle.** Get both of its answers from `Cuboid`.

# %% tags=["solution"]
centre = box.half_lengths * [1, 1, 0] + [0.003, 0.004, 0]
print("distance:", box.distance(centre[None])[0][0])
print("gradient:", distance_gradient(box, centre).half_lengths)

# %% [markdown]
# **2. Reshaping against moving.** Add up $\partial d/\partial\theta_i$ over all of a polytope's
# vertices. What do you get, and what does it mean for estimating shape and pose together?

# %% [markdown] tags=["solution"]
# The weights add up to one, so the sum is $-n$: shifting every vertex is the same as shifting the
# object. The same holds for turning. Six combinations of vertices and pose can therefore never be
# told apart, which will matter for the [information matrix](information.py).

# %% tags=["solution"]
total = distance_gradient(prism, fingers[0]).vertices.sum(axis=0)
np.testing.assert_allclose(total, -prism.distance(fingers[:1])[1][0], atol=1e-9)
print(total.round(3))
