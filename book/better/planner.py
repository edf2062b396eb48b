# %% [markdown]
# # Touching where it matters
#
# > **Takeaway.** Try each touch on every object that is still possible, and choose the one that
# > would remove the most millimetres of doubt. Then touch no harder than you must.
#
# ## A puzzle
#
# One face of a box is known to 0.1 mm, and another is known to 10 mm. A touch could make the first
# a hundred times more certain, or the second twenty times. Which do you take?
#
# The second removes 9.5 mm of error, and the first 0.1 mm. But
# [expected information gain](../method/information.py) counts ratios, and takes the first. We are
# judged in millimetres, so we should plan in them.
#
# The paper's planner has a second weakness: it judges each touch on one guess. We now have a whole
# set of plausible objects, and a good touch is one on which they *disagree*.

# %% tags=["remove-cell"]
import matplotlib.pyplot as plt
import numpy as np

from book.better.example import two_views
from book.kit import flipbook, say
from tactex import plots
from tactex.experiments.settings import SETTINGS
from tactex.experiments.trial import Trial, explore
from tactex.planning.default import DefaultPlanner, compute_expected_gain
from tactex.plots.style import FINGER
from tactex.shapes.measures import exact_bch

# %% [markdown]
# ## The worth of a touch
#
# The estimate comes with [alternatives](surface.py#posterior-samples): whole objects that the touches
# allow. Scatter *probe* points over them. At a probe $x$, their surfaces have a spread, which is our present
# error there. A few alternatives cannot show every small feature, so we add a term that grows with the
# distance $g$ to the nearest touch:
#
# $$ \sigma^2(x) = \operatorname{Var}\big[d(x)\big] + (0.2\,g)^2 . $$
#
# Now slide a fingertip along a candidate line until it meets each alternative. The depth that it reaches has a
# variance $v$, with the same term added. A reading with noise $\sigma_0$ removes the share
# $v/(v + \sigma_0^2)$ of that, as in a Kalman filter. It informs the probes that are near its point $p$ and
# face the same way, so the share of a probe's variance that it explains is
#
# $$ \eta(x) = \frac{v}{v + \sigma_0^2}\; \exp\Big(-\frac{\lVert x - p\rVert^2}{2\ell^2} + n\cdot n_x - 1\Big),
#    \qquad \ell = 12\ \text{mm} + 0.6\sqrt v . $$
#
# The touch is worth $\sigma - \sigma\sqrt{1 - \eta}$, averaged over the probes. Nothing here asks *why* the
# alternatives differ, so one rule serves every shape. For the puzzle, with one probe on each face:

# %%
sigma, noise = np.array([0.1, 10.0]), np.array([0.001, 0.5])  # millimetres
explained = np.diag(sigma**2 / (sigma**2 + noise**2))  # [touch, probe]
values = np.mean(sigma - sigma * np.sqrt(1 - explained), axis=1)
np.testing.assert_allclose(values, compute_expected_gain(explained, sigma))
print("The first touch is worth {:.2f} mm, and the second {:.2f} mm.".format(*values))

# %% [markdown]
# ## Candidates
#
# For each finger the planner draws 64 points on the alternatives, and aims at each as squarely as the scene's
# angle bounds allow. The best is taken, $\sigma$ is reduced by what it explains, and the next finger is chosen
# for what is left, among the lines that keep clear of the first. Below, every candidate of one **simulated**
# exploration is drawn, darker if it is worth more.

# %% tags=["hide-input"]
trial = Trial(setting="slippery", seed=3, actions=5)
steps, planner = list(explore(trial)), DefaultPlanner(SETTINGS["slippery"].scene)


def choices(after):
    step, chosen = steps[after - 1], steps[after].approach
    candidates, explained, variance = planner.score_strokes(step.estimate, step.log)
    value = 1000 * candidates.weight * compute_expected_gain(explained, np.sqrt(variance))
    order = np.argsort(value)
    above, side = two_views(step.estimate, step.truth, reach=90, shown=20)
    for ax, plane in ((above, [0, 1]), (side, [0, 2])):
        dots = ax.scatter(
            *1000 * candidates.start[order][:, plane].T, 9, value[order], cmap="Purples"
        )
        for start, end in zip(1000 * chosen.start, 1000 * chosen.end, strict=True):
            ax.annotate("", end[plane], start[plane], arrowprops={"color": FINGER, "width": 1.5})
    plt.colorbar(dots, label="worth of a start (mm)")


flipbook(choices, after=range(1, 5), labels={"after": "actions so far"}, start={"after": 1})

# %% [markdown]
# ## Gently
#
# The paper drives each finger to the centroid, which shoves a light object by centimetres and
# spends the next touch finding it again. Here a finger stops 5 mm past the innermost alternative, and a
# noisy sensor gets a little more. It starts outside the outermost one, by 8 mm plus about half the distance
# to the nearest touch, since a part that no alternative has may stand there. It starts further out still while
# a touch is likely to find a new part, and from above. From above it also goes deeper, because the table takes that push.
#
# On the cubic profile, a stroke of length $L$ meets a surface $d$ short of its end at a speed of about
# $\sqrt{12\,dL}/T$, and [an impact pushes by $\kappa v^2$](pushing.py). So the worth of a stroke is divided by
# $1 + dL/$`stroke_area`, counting only the sideways part of $d$. It is also multiplied by the chance that the
# touch is felt, and by the squared cosine between the line and the normal, since a glancing finger skids.
# A level push at height $z$ tips the object by the share $t = \lambda z^2/b^2$ of the [lean residual](pushing.py), so
# $t^2$ is added to that divisor, and the press is halved as $t$ reaches 1.

# %% tags=["hide-input"]
moved = np.linalg.norm(np.diff([step.truth.center_mass for step in steps], axis=0), axis=1)
errors = [exact_bch(step.estimate.mesh(), step.truth) for step in steps]
say(
    f"In this exploration, the actions after the first move the object by at most "
    f"{1000 * moved.max():.1f} mm each, and the error ends at {1000 * errors[-1]:.2f} mm."
)
plots.replay(steps, SETTINGS["slippery"].scene.fingers.radius)

# %% [markdown]
# ## A stiff probe
#
# An arm cannot yield, so a line that ends inside the object would crush it. With `actions.motion = "guarded"` the
# robot stops at contact, and the same candidates run on past the innermost alternative. What remains is the
# impact. A fingertip of stiffness $k$ and mass $m$, whose target stops $\tau$ = 10 ms after contact, presses a clamped
# object with at most
#
# $$ F = \big(k\tau + \sqrt{km}\big)\,v . $$
#
# The planner keeps that under `workspace.max_force`, taking 20 kN/m and 1 kg unless the scene states them, or a larger
# ratio of force to speed if the log shows one. It aims for a peak of 15 mm/s. A line that is too long for
# `actions.duration` at the speed limit is cut short, and the next action resumes it. If the scene or the log shows a
# stiff robot whose motion is not guarded, `ask` refuses.
#
# A probe's shaft senses nothing, so it must touch nothing. Along the shaft's own axis the fingertip always arrives
# first, and the search uses only that direction. Once new parts have become unlikely, a sideways line is allowed
# just below a top edge that was touched, and ends before the shaft would meet any alternative or any higher touch.
#
# ## After a miss
#
# A miss is data. Before any contact, the alternatives are boxes of ordinary size within 2 cm of the
# centre, less those that a finger has passed through. After a miss they include narrow ones, since a
# pyramid is narrow at a finger's height. When too few survive, the circle grows. The planner sweeps level
# and low, which finds an object of any height, along whichever line hits the most survivors.
# Each miss in a row presses deeper, in case the sensor is insensitive. An object that is
# [lost](../beyond/toppling.py) is swept for in the same way, through its own alternatives.
#
# ## Exercises
#
# **1. A known face.** At what spread is a touch worth half as much, for each millimetre of that spread, as one
# on a face that is quite unknown? Take $\sigma_0$ = 1 mm.

# %% tags=["solution"]
spread = np.linspace(0.1, 5, 500)
share = 1 - np.sqrt(1 - spread**2 / (spread**2 + 1))
print(f"{spread[np.abs(share - 0.5).argmin()]:.1f} mm")

# %% [markdown] tags=["solution"]
# At $\sqrt 3\,\sigma_0$. Below that the planner soon loses interest, and turns to places far from any touch.

# %% [markdown]
# **2. A slow arrival.** Check the speed at contact for $L$ = 30 mm, $d$ = 5 mm and $T$ = 1 s.

# %% tags=["solution"]
phase = np.linspace(0, 1, 1001)
at_contact = phase[np.searchsorted(30 * phase**2 * (3 - 2 * phase), 25)]
print(f"{30 * 6 * at_contact * (1 - at_contact):.0f} mm/s, against {np.sqrt(12 * 5 * 30):.0f} mm/s")

# %% [markdown] tags=["solution"]
# The formula is the limit of a shallow press, and overstates a deep one.
