# %% [markdown]
# # Envelope gradients
#
# > **Takeaway.** To differentiate a minimum, solve for the minimiser and then treat it as a
# > constant.
#
# ## A puzzle
#
# You take the fastest route to work. One day, a street on it gets ten seconds slower. By how much
# does your journey grow?
#
# By ten seconds. You might now prefer a slightly different route, but the old one was the best, so
# routes near it are all about as good. Re-planning gains nothing to first order.
#
# We have the same problem. To descend the [violation loss](violation.py) we need its gradient, and
# each of its terms hides a minimisation over impulses. When the shape changes, the best impulses
# change with it. Must we differentiate the solver that finds them? The commute suggests that we
# need not.

# %% tags=["remove-cell"]
import jax
import matplotlib.pyplot as plt
import numpy as np

from book.kit import flipbook, say
from book.method.example import touched_box
from book.method.figures import from_above, outline
from tactex.contact import cone
from tactex.contact.violation import assemble
from tactex.estimation.paper import AUTHORS_SCHEDULE, FitSettings, PaperEstimator, Schedule
from tactex.estimation.paper.loss import loss_and_gradient
from tactex.estimation.paper.samples import gather
from tactex.plots.style import ESTIMATE, MUTED, PAPER, TRUTH
from tactex.shapes.measures import exact_bch

# %% [markdown]
# ## The envelope theorem
#
# Write $z$ for the shape and the states together, and
# $V(z) = \min_{\lambda\in\mathcal K}\ell(z, \lambda)$ for one step's loss. Fix a point $z_0$, with
# best impulses $\lambda^\star$.
#
# The cones do not depend on $z$, so $\lambda^\star$ is allowed at every other $z$ too, though no
# longer the best. Hence $V(z) \le \ell(z, \lambda^\star)$ everywhere, with equality at $z_0$. Two
# smooth functions that touch without crossing have the same slope:
#
# $$ \nabla V(z_0) = \nabla_z\, \ell(z, \lambda^\star)\big|_{z_0} . $$
#
# The derivative of $\lambda^\star$ appears nowhere. To see it, let $z$ be the gap $\phi$ in the
# last chapter's puzzle, with a demand of 0.025 N s along the normal. That chapter's weights give
#
# $$ \ell(\phi, \lambda) = 100\,(\lambda - 0.025)^2 + 300\,\phi\,\lambda , $$
#
# which is least at $\lambda^\star = \max(0.025 - 1.5\,\phi,\ 0)$. For one fixed impulse the loss is
# a straight line in $\phi$, drawn in grey. $V$ is the lowest of them at each gap: their *envelope*,
# which names the theorem. Wherever you put the slider, the best line is tangent to it.

# %% tags=["hide-input"]
gaps = np.linspace(0, 0.022, 200)


def step_loss(gap, impulse):
    return 100 * (impulse - 0.025) ** 2 + 300 * gap * impulse


def best_impulse(gap):
    return np.maximum(0.025 - 1.5 * gap, 0)


def draw(gap):
    for impulse in np.linspace(0, 0.025, 11):
        plt.plot(1000 * gaps, step_loss(gaps, impulse), color=MUTED, lw=0.6)
    best = best_impulse(gap / 1000)
    plt.plot(1000 * gaps, step_loss(gaps, best_impulse(gaps)), color=ESTIMATE, lw=3, label="V")
    plt.plot(1000 * gaps, step_loss(gaps, best), color=PAPER, label=f"λ = {1000 * best:.0f} mN s")
    plt.plot(gap, step_loss(gap / 1000, best), "o", color=PAPER)
    plt.gca().set(xlabel="gap (mm)", ylabel="loss", xlim=(0, 22), ylim=(0, 0.09))
    plt.legend(loc="lower right")


flipbook(draw, {"gap": "gap (mm)"}, {"gap": 6}, gap=range(0, 21, 2))

# %% [markdown]
# ## In code
#
# The theorem is one call to JAX's `stop_gradient`, which passes a value on but treats it as a
# constant. The solver then needs no derivatives, and may be any black box. Here `assemble` builds
# every step's inner problem, for three simulated actions on a box.

# %%
example = touched_box()
estimator = PaperEstimator(example.scene, "cuboid")
guess, data = estimator.problems(estimator.guess, gather(example.log)[0])[0]


@jax.jit
@jax.value_and_grad
def loss(shape):
    steps = assemble(shape, guess.states, data.samples, data.model)
    impulses = cone.solve(jax.lax.stop_gradient(steps.problem))
    return steps.loss(impulses)[: int(data.length)].sum()


# %% [markdown]
# It agrees with the package, and with finite differences, which solve the inner problems anew.

# %%
from tactex.shapes import Cuboid

shape = Cuboid(guess.shape.half_lengths - 1e-4)  # off the kink at zero table gap
gradient = loss(shape)[1].half_lengths
_, package = loss_and_gradient(guess._replace(shape=shape), data)
np.testing.assert_allclose(gradient, package.shape.half_lengths, rtol=1e-6)

for slope, nudge in zip(gradient, 1e-7 * np.eye(3), strict=True):
    ahead, behind = (loss(Cuboid(shape.half_lengths + each))[0] for each in (nudge, -nudge))
    np.testing.assert_allclose(slope, (ahead - behind) / 2e-7, rtol=1e-3)

# %% [markdown]
# The theorem needs a unique $\lambda^\star$ and a smooth $\ell$. The last chapter's ridge gives the
# first. For the second, the sliding speed $\lVert u\rVert$ is rounded off below 0.1 mm/s, since an
# object at rest would otherwise sit exactly on its kink.
#
# ## The descent
#
# The variables are lengths, angles and speeds, whose gradients differ by orders of magnitude, so no
# one step size suits plain gradient descent. The authors' code uses AMSGrad, a relative of Adam,
# which divides each variable's gradient by its own recent size. It runs for at most 500 epochs, and
# stops after 50 without progress.
#
# The loss has many local minima, so after each action it descends twice. One descent is a *warm
# start* from the last fit. The other returns to the first guess at the shape, and takes its
# trajectory from a simulation. The lower loss wins. We do the same.
#
# We differ in the step sizes. AMSGrad moves each variable by about its own fixed rate, and in the
# authors' code a pose moves five times as fast as the shape. Since the loss
# [hardly minds drift](violation.py), the quickest way for a small guess to explain a touch is to
# slide over to the finger, or to meet it with a corner. Growing and turning would be better, but
# every pose would have to move in step, along a way that is long and almost level.
#
# So, here, single poses start frozen and are let loose slowly. Meanwhile five extra variables shift
# and turn all the poses as one, and grow the whole shape. They add nothing that the others could
# not express, and the loss is unchanged; only the path down it is different.

# %% tags=["hide-input"]
truth = example.truth.mesh()
_, axes = plt.subplots(1, 2, sharey=True)
schedules = {"the authors' step sizes": (AUTHORS_SCHEDULE, PAPER), "ours": (Schedule(), ESTIMATE)}
results = []
for ax, (name, (schedule, colour)) in zip(axes, schedules.items(), strict=True):
    settings = FitSettings(schedule=schedule)
    estimate = PaperEstimator(example.scene, "cuboid", settings=settings).update(example.log)
    outline(ax, truth.vertices, TRUTH, lw=4, alpha=0.4)
    outline(ax, estimate.mesh().vertices, colour, lw=1.5)
    ax.plot(*1000 * estimate.trajectory.wxyz_xyz[:, 4:6].T, ".-", color=colour, lw=0.8, ms=3)
    from_above(ax, 36, 30)
    ax.set_title(name)
    error = 1000 * exact_bch(estimate.mesh(), truth)
    results.append(f"a loss of {estimate.statistics['loss']:.1f} and an error of {error:.1f} mm")
moved = 1000 * np.ptp(np.concatenate(example.robot.true_poses)[:, :2, 3], axis=0).max()
say(
    f"The true box (grey) moved {moved:.1f} mm in three actions; the dots are each fit's path of its "
    f"centre. The authors' step sizes end with {results[0]} (exact bCH), and ours with {results[1]}."
)

# %% [markdown]
# This is our implementation of their settings, not their program, so it does not show that their
# fits went wrong. `FitSettings(schedule=AUTHORS_SCHEDULE)` selects it. These are the settings of their
# late commits; [an experiment](../experiments/constants.py) also tries those behind their figures.
#
# That completes the estimator: readings go in, and a shape and a trajectory come out. The [next
# chapter](information.py) turns to the other half of the method, and asks which readings to get.
#
# ## Exercises
#
# **1. Only first derivatives.** In the widget, the line for a fixed impulse is straight, but $V$ is
# curved. Find $V''$. Why does holding $\lambda$ fixed get it wrong?

# %% [markdown] tags=["solution"]
# $V' = 300\,\lambda^\star(\phi)$, and now the impulse's own derivative does matter:
# $V'' = 300\times(-1.5) = -450$. The two curves touch, so they share a slope, but $V$ bends away
# below. Newton's method would need the derivative of the solver.

# %% tags=["solution"]
envelope = step_loss(gaps, best_impulse(gaps))
print(f"{np.diff(envelope, 2)[50] / gaps[1] ** 2:.0f}")

# %% [markdown]
# **2. A sloppy solver.** Suppose that $\lambda$ is off by $\varepsilon$. How wrong are the loss and
# the gradient?

# %% [markdown] tags=["solution"]
# Inside the cone, the loss is off by order $\varepsilon^2$, but the gradient by order $\varepsilon$.
# A solver that gets the loss right to six digits may give only three of the gradient.

# %% tags=["solution"]
exact = best_impulse(0.006)
for error in (1e-3, 1e-4):
    in_loss = step_loss(0.006, exact + error) / step_loss(0.006, exact) - 1
    slope = jax.grad(step_loss)
    in_slope = slope(0.006, exact + error) / slope(0.006, exact) - 1
    print(f"ε = {error}: loss off by {in_loss:.0e}, gradient by {in_slope:.0e}")
