# %% [markdown]
# # A real cube, tossed
#
# > **Takeaway.** The violation loss finds a real cube's size from nothing but its tumbling, if it is
# > told where the table is. If it must find the table too, blunt corners fool it, and more tosses
# > will not help.
#
# ## A puzzle
#
# You are given a film of a tossed cube, in which the cube and the table are both invisible. All you
# see is a set of axes that falls, bounces, tumbles and stops 5 cm above the origin. Is that a 10 cm
# cube on a table at zero, or an 8 cm cube on a table 1 cm higher?
#
# The last frame cannot say, but the tumbling can: a larger cube must rise further to roll over its
# edge. So far [the violation loss](../method/violation.py) has met only simulated objects that
# slide gently. Here it meets real impacts, in the data for which it was invented
# {cite:p}`pfrommer2020contactnets`. There are no fingers, and a tracker gives the states $x_t$, so
# only two numbers are unknown: the half-side $a$ and the table's height $z_0$.

# %% tags=["parameters", "remove-cell"]
output = ""  # a folder for the result

# %% tags=["remove-cell"]
from itertools import product

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from book.benchmarks.record import load, markdown, store
from book.beyond.cube_tosses import (
    PHYSICS,
    SIDE,
    STEP,
    corner_heights,
    find_tosses,
    fit,
    loss,
    simulate,
    stretch,
)
from book.kit import flipbook, say
from tactex.contact.violation import Weights
from tactex.plots.style import CONTACT, ESTIMATE, MUTED, PAPER, TRUTH

# %% [markdown]
# ## What a toss says about size
#
# Let $e$ be the upward direction along the cube's own axes. The corners are at
# $(\pm a, \pm a, \pm a)$, so the lowest lies $a\,s$ below the centre, where
#
# $$ s = |e_x| + |e_y| + |e_z| . $$
#
# Call $s$ the *stretch*. It is 1 on a face, $\sqrt2$ balanced on an edge, and $\sqrt3$ on a corner.
# With the centre at height $z$, the gap to the table is
#
# $$ \phi = z - z_0 - a\,s . $$
#
# Whenever the cube is not falling freely, the table must be pushing, and $\phi = 0$. Those samples
# lie on a line, $z = z_0 + a\,s$, whose slope is the size. The loss finds that line without being
# told which samples touch. A cube that is too small pays for pushing across a gap
# (*complementarity*), and one that is too large pays for *penetration*.
#
# ## Fair prices
#
# Real poses are noisy, so even the right cube pays both. The fit settles where the two prices
# balance, and unequal prices bias it. Take a cube of mass $m$ at rest, which needs the impulse
# $mgh$ in each step. If it hovers by $\phi$, the
# [inner problem](../method/violation.py#the-inner-problem) is
#
# $$ \min_{\lambda_n \ge 0}\ \frac{w_v}{2m}(\lambda_n - mgh)^2 + \frac{w_c\,\phi}{h}\lambda_n = w_c\,mg\,\phi - \frac{m}{2w_v}\Big(\frac{w_c\,\phi}{h}\Big)^2 $$
#
# for a small gap, where $w_v$ and $w_c$ weigh the velocity and complementarity terms. If it sinks
# by $|\phi|$, its four corners pay $4 w_p |\phi|$ for penetration. The two slopes are equal when
#
# $$ w_p = w_c\,mg/4 . $$
#
# We use that weight. We also drop the two terms that are false of a toss: this cube neither stays
# on the table nor lands without bouncing.

# %%
m, g, h = PHYSICS.mass, 9.81, STEP
paper = Weights(resting=0.0, position=0.0)  # with the states given, the last is a constant
fair = paper._replace(penetration=paper.complementarity * m * g / 4, inelasticity=0.0)


def price_at_rest(gap):
    push = fair.complementarity * gap / h
    hovering = push * m * g * h - m * push**2 / (2 * fair.velocity)
    return hovering if gap > 0 else -4 * fair.penetration * gap


at_rest = np.tile([1, 0, 0, 0, 0, 0, SIDE / 2, 0, 0, 0, 0, 0, 0], (2, 1))
for gap in (-0.002, 0.001, 0.004):
    package, *_ = loss(SIDE, -gap, [at_rest], fair._replace(dissipation=0.0))
    np.testing.assert_allclose(package, price_at_rest(gap), rtol=1e-3)

# %% [markdown]
# ## A simulated toss
#
# First the clean case: six **simulated** tosses of a sharp, rigid cube, on a table 2 mm below
# zero. The fit starts from half the true side, and follows
# [envelope gradients](../method/envelope.py).

# %%
simulated = simulate(6, table=-0.002)
side, table = fit(simulated, fair, fit_table=True)
assert abs(side / SIDE - 1) < 0.02 and abs(table + 0.002) < 0.001

# %% tags=["remove-input"]
say(
    f"It finds a side of {1000 * side:.1f} mm, against a true {1000 * SIDE:.1f} mm, and a table at "
    f"{1000 * table:.1f} mm. Now try other answers on the toss that tumbles most."
)


# %% tags=["hide-input"]
def draw(side, table):
    toss = max(simulated, key=lambda toss: stretch(toss).sum())
    time = h * np.arange(1, len(toss))
    total, _, each, impulses = loss(side / 1000, table / 1000, [toss], fair)
    lowest = 1000 * toss[1:, 6] - side / 2 * stretch(toss[1:])
    pushed = impulses[..., 0].sum(axis=1) > m * g * h / 10
    _, (top, bottom) = plt.subplots(2, sharex=True, figsize=(7, 3.8), height_ratios=[3, 2])
    top.axhline(table, color=TRUTH, label="table")
    top.plot(time, lowest, color=ESTIMATE, label="lowest corner")
    top.plot(time[pushed], lowest[pushed], ".", color=CONTACT, label="pushed")
    top.set(ylim=(-25, 50), ylabel="height (mm)", title=f"Loss {total:.1f}")
    top.legend(loc="upper right", ncols=3)
    bottom.bar(time, each, h, color=PAPER)
    bottom.set(yscale="log", ylim=(1e-3, 100), xlabel="time (s)", ylabel="price")


labels = {"side": "side (mm)", "table": "table's height (mm)"}
flipbook(draw, labels, {"side": 85, "table": 8}, side=[52, 85, 105, 125], table=[-12, -2, 8])

# %% [markdown]
# The sliders start at the puzzle's wrong answer. It costs almost nothing once the cube lies flat,
# and is caught only while the cube is on a corner or an edge.
#
# ## The real tosses
#
# Pfrommer, Halm and Posa tossed a cube on a table and tracked it at 148 Hz. We use the first forty
# of [their tosses](https://github.com/DAIRLab/dair_pll) (BSD-3-Clause), as four separate sets of
# ten, with their values for mass, inertia and friction. Every fit starts from half the true side.
#
# To fit them here, set the environment variable `TACTEX_TOSSES` to `download`, or to a folder that
# holds their `0.pt` to `39.pt`. The folder may instead hold `tosses.npz`, with the same rows end to
# end as `states`, and the tosses' boundaries as `offsets`. Only that last form has been tested on
# the real data.

# %% tags=["hide-input"]
if tosses := find_tosses():
    rows = []
    for fit_table, name, first in product((False, True), ("fair", "paper"), range(0, 40, 10)):
        weights = fair if name == "fair" else paper
        side, table = fit(tosses[first : first + 10], weights, fit_table)
        rows.append([name, fit_table, first + 1, side, table])
    fits = pd.DataFrame(rows, columns=["weights", "fit_table", "first", "side", "table"])
    corners = corner_heights(tosses)
    command = "TACTEX_TOSSES=FOLDER tactex run tosses -p output data/tosses"
    store(fits, output, "fits", command, ()), store(corners, output, "corners", command, ())
    origin = "*Fitted just now.*"
else:
    (fits, origin), (corners, _) = load("tosses", "fits"), load("tosses", "corners")
    origin = f"**The recording is not here, so this is the stored result.** {origin}"

# %% tags=["remove-input"]
fits["error"] = 100 * (fits.side / SIDE - 1)
rows = [
    [
        f"fitted: {1000 * four.table.min():+.1f} to {1000 * four.table.max():+.1f} mm"
        if fit_table
        else "at zero",
        "fair" if name == "fair" else "the paper's",
        *(f"{error:+.1f}%" for error in four.error),
    ]
    for (fit_table, name), four in fits.groupby(["fit_table", "weights"])
]
header = ["Table", "Weights", "Tosses 1–10", "11–20", "21–30", "31–40"]
say(f"The error in the side:\n\n{markdown(header, rows)}\n\n{origin}")

# %% [markdown]
# The paper's weights, less the resting term, make penetration far dearer than a gap, so the cube
# shrinks until noise never takes a corner through the table. The fair weights come from the
# derivation above, but were chosen with all four sets in view, so no column is a held-out test.
#
# ## Why finding the table makes it worse
#
# The fits that may move the table explain the data better, and get the size wrong. To see why, give
# the cube its published side, and plot its lowest corner while the table bears it. A sharp cube
# would give a level line, at the table's height.

# %% tags=["hide-input"]
slope, level = np.polyfit(corners.stretch - 1, corners.height, 1)
line = 1000 * (level + slope * (corners.stretch - 1))
plt.axhline(1000 * level, color=MUTED, ls="--", label="sharp corners")
plt.plot(corners.stretch, line, color=ESTIMATE, label="rounded corners")
plt.plot(corners.stretch, 1000 * corners.height, "o", color=TRUTH, label="real tosses (medians)")
plt.gca().set(xlabel="stretch $s$", ylabel="lowest corner (mm)", ylim=(-6, 0))
plt.legend(loc="lower left")
# %% [markdown]
# The more the real cube stands on a corner, the further that corner seems to sink. If the
# published side and the tracker's scale are right, its corners must be blunt. Round a cube's edges
# and corners with a radius $\delta$, and it becomes a core of half-side $a - \delta$, wrapped in a
# layer $\delta$ thick. Its gap is
#
# $$ \phi = z - (z_0 + \delta) - (a - \delta)\,s . $$
#
# That is exactly the gap of a *sharp* cube of half-side $a - \delta$, on a table higher by $\delta$. The two
# have the same gaps in every pose. They differ only in the lever arm of friction, by $\delta$, which is
# too little to show through the noise. So a toss measures the core, and cannot say whether the
# layer belongs to the cube or to the table.

# %% tags=["remove-input"]
say(
    f"The line has a radius of {-1000 * slope:.1f} mm, which predicts an error of "
    f"{200 * slope / SIDE:.1f}% in the side. It also puts the true table at {1000 * level:.1f} mm, "
    "and that is why the fits with the table at zero are a little small as well."
)

# %% [markdown]
# One outside measurement breaks the tie. A robot with fingers can
# [find its table by touch](../../hardware_notebooks/calibrate.py), and should.
#
# ## Exercises
#
# **1. Why toss at all?** The formula for a hovering cube holds only while the best $\lambda_n$ is
# positive. At what gap does it stop? What then becomes of a fit, from half the size, to a cube that
# only lies still?

# %% [markdown] tags=["solution"]
# The best impulse is $mgh - m w_c\phi/(w_v h)$, which reaches zero at $\phi = w_v g h^2/w_c$. Past
# that gap it is cheaper to break Newton's law outright, at a price that does not depend on the
# size. There is no gradient, and the fit never moves. An impact needs a far larger impulse than
# $mgh$, so it pulls on the size from far further away.

# %% tags=["solution"]
side, _ = fit([at_rest], fair, fit_table=False)
assert np.isclose(side, SIDE / 2, rtol=0.01)
print(f"the pull ends at {1000 * fair.velocity * g * h**2 / fair.complementarity:.1f} mm")

# %% [markdown]
# **2. A wrong table.** Hold the simulated table at zero, 2 mm too high. How wrong is the side?

# %% [markdown] tags=["solution"]
# A sample with stretch $s$ asks for a half-side that is too small by 2 mm over $s$. Most samples lie
# flat, so the side is nearly 4 mm short: twice the table's error.

# %% tags=["solution"]
side, _ = fit(simulated, fair, fit_table=False)
assert -0.004 < side - SIDE < -0.003
print(f"{1000 * (side - SIDE):.1f} mm")
