# %% [markdown]
# # Sensors that lie a little
#
# > **Takeaway.** Estimate the errors that stay the same, forgive the ones that are rare, measure
# > the rest from the log, and put what cannot be seen into the bound.
#
# ## A puzzle
#
# Two fingers squeeze a box a hundred times. Each finger's position is wrong by a constant 4 mm, in
# a direction that you do not know. How well do you know the width?
#
# To about 3 mm, and the hundredth squeeze is no better than the first. A fit that takes its samples
# to be independent would claim 0.05 mm by then. What touch would help?
#
# The last chapters believed every reading. But in the
# [ablations](../experiments/ablations.py#position-error), a finger's position error passed straight
# into the shape. A real sensor errs in three ways, and each needs its own remedy: a constant
# *offset*, which averaging cannot remove; *jitter*, which it can; and now and then a reading that
# is simply false.

# %% tags=["remove-cell"]
from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np

from book.better.example import scripted, two_views
from book.kit import flipbook, say
from tactex import Explorer
from tactex.estimation.noise import assess_noise
from tactex.plots.style import ESTIMATE, PAPER
from tactex.scene import Sensor
from tactex.shapes.measures import exact_bch

# %% [markdown]
# ## Constant offsets
#
# Finger $i$ reports $r + b_i$, where $r$ is its true centre and $b_i$ its offset. If both fingers
# touch the *same* face, with normal $n$, their readings differ by $n\cdot(b_1 - b_2)$ along it,
# whatever the shape. That answers the puzzle: the difference of the offsets can be measured, one
# direction at a time. So the offsets join the [shared unknowns](smoother.py).
#
# Their mean cannot be measured. Moving both offsets and the object by one vector changes no
# reading. The prior is all that holds it, and it leaves an error that no amount of touching
# removes. Shifting a box by $\delta$ moves each face by $|n\cdot\delta|$, and bCH counts that in
# both directions. So the error has a floor of twice its average over the faces:

# %%
rng = np.random.default_rng(0)
offsets = rng.normal(size=(10_000, 2, 3))
offsets *= 0.004 / np.linalg.norm(offsets, axis=-1, keepdims=True)
common = np.abs(offsets.mean(axis=1)) * [1, 1, 0.5]  # the table holds the bottom face
floor = 2 * common.mean(axis=1)
print(f"No method can expect better than {1000 * np.median(floor):.1f} mm.")

# %% [markdown]
# The widget fits one **simulated** log of the `rig` setting, with its 4 mm offsets, while the scene
# claims different ones. Claiming none gives a tight bound around the wrong answer.

# %% tags=["hide-input"]
scene, log, truths, _ = scripted(5, setting="rig", object="box", seed=2)


def fitted(log, sensor):
    estimate = Explorer(scene.model_copy(update={"sensor": sensor}), "cuboid").tell(log)
    return estimate, exact_bch(estimate.mesh(), truths[-1], samples=500)


def claim(offset):
    estimate, error = fitted(log, Sensor(position_offset=offset / 1000))
    title = f"error {1000 * error:.1f} mm, 90% bound {1000 * estimate.error_bound(0.9):.1f} mm"
    two_views(estimate, truths[-1], reach=50)[0].figure.suptitle(title)


flipbook(
    claim, offset=[0, 1, 2, 4, 8], labels={"offset": "stated offset (mm)"}, start={"offset": 4}
)

# %% [markdown]
# ## Noise that nobody stated
#
# How can we measure jitter without knowing the true path? Subtract each sample from the next, and
# do that four times. A finger's path is locally a cubic, and a fourth difference of a cubic is
# zero. What is left is noise, mixed with the weights 1, −4, 6, −4, 1, and so scaled by
# $\sqrt{1 + 16 + 36 + 16 + 1}$. We take its median size, which ignores the few samples around
# impacts; for Gaussian noise, 1.4826 times that is the standard deviation.

# %%
fourth = np.concatenate([np.diff(action.position, 4, axis=0).ravel() for action in log.actions])
jitter = 1.4826 * np.median(np.abs(fourth)) / np.sqrt(70)
measured = assess_noise(Sensor(), log)
np.testing.assert_allclose(jitter, measured.position, rtol=0.05)

# %% tags=["remove-input"]
say(
    f"That gives {1000 * measured.position:.2f} mm, and successive normals give "
    f"{measured.normal:.2f} rad; the simulation used 0.5 mm and 0.12 rad. The estimator takes the "
    "larger of the stated and the measured noise."
)

# %% [markdown]
# An offset leaves no such trace. If the scene does not state one, its prior is narrow but has heavy tails,
# so it stays near zero unless the touches demand otherwise. A cuboid is also fitted with a typical offset of
# 3 mm, which is kept if its Laplace evidence is higher. An error that all fingers share stays invisible. Some
# alternatives are shifted by a few times the jitter for it, but state `sensor.position_offset` if you know it.
#
# ## Three kinds of sensor
#
# Every contact enters the same residuals. What differs is where its normal comes from, and how much of that
# error averaging cannot remove.
#
# | The log has | The normal is | Its error in a touch |
# |---|---|---|
# | `nx, ny, nz` | as measured | noise alone; a reading that is held counts once |
# | `fx, fy, fz` | the force, turned away from the line of travel to undo friction | 0.8 of the friction angle |
# | only `contact` | opposite to the last 5 mm of travel | 0.6 rad |
#
# A force sensor's bias is its median reading while free, in that action, and is subtracted first. A force is
# a poor normal, but it gives [the push](pushing.py) with no guess at friction. Once a patch is confirmed by
# several touches, its gradient is averaged with the measured normal.
#
# ## False and missed contacts
#
# A real contact has consequences: another reading soon before or after has a similar normal, or the finger
# slows. One with neither is dropped. A missed contact does little harm, since "no contact" only claims that the
# finger was not *inside* the object. Two kinds are recovered: a bounce between two samples, from the jerk in
# the finger's path, and a push that went on unreported, from a finger that passes through the point that it
# has just touched. Whatever slips through meets a Student-t cost, which for one residual is
#
# $$ \tfrac{5}{2}\ln\big(1 + e^2/4\big), $$
#
# whose pull on the fit fades as the error $e$, in standard deviations, grows. Here a clean
# **simulated** log is spoilt on purpose, twice at each level.

# %% tags=["hide-input"]
scene, log, truths, _ = scripted(5, setting="slippery", seed=6)


def spoilt(missed, false, seed):
    rng = np.random.default_rng(seed)

    def spoil(action):
        kept = action.contact & (rng.random(action.contact.shape) >= missed)
        added = ~action.contact & (rng.random(action.contact.shape) < false)
        anywhere = rng.normal(size=action.normal.shape)
        anywhere /= np.linalg.norm(anywhere, axis=-1, keepdims=True)
        normal = kept[..., None] * action.normal + added[..., None] * anywhere
        return replace(action, contact=kept | added, normal=normal)

    return fitted(replace(log, actions=tuple(map(spoil, log.actions))), Sensor(position_offset=0))


_, axes = plt.subplots(1, 2, figsize=(7.5, 3), sharey=True, layout="constrained")
cases = {"missed": [(0, 0), (0.4, 0), (0.8, 0)], "false": [(0, 0.01), (0, 0.03), (0, 0.1)]}
for ax, (name, levels) in zip(axes, cases.items(), strict=True):
    runs = [(100 * sum(level), *spoilt(*level, seed)) for level in levels for seed in range(2)]
    shares, estimates, errors = zip(*runs, strict=True)
    bounds = [1000 * estimate.error_bound(0.9) for estimate in estimates]
    ax.semilogy(shares, bounds, "_", ms=14, color=PAPER, label="90% bound")
    ax.semilogy(shares, 1000 * np.array(errors), "o", color=ESTIMATE, label="exact bCH")
    ax.set_xlabel(f"{name} contacts (%)")
axes[0].set_ylabel("mm")
axes[0].legend()

# %% [markdown]
# Look for dots that stay under their dashes: a spoilt log may cost accuracy, but the bound should say so.
# A dash far above its dot is a log that the estimator has called a poor fit.
#
# ## Exercises
#
# **1. More fingers.** How does the floor above change with three fingers, or with one?

# %% tags=["solution"]
for fingers in (1, 2, 3):
    offsets = rng.normal(size=(10_000, fingers, 3))
    offsets *= 0.004 / np.linalg.norm(offsets, axis=-1, keepdims=True)
    floor = 2 * (np.abs(offsets.mean(axis=1)) * [1, 1, 0.5]).mean(axis=1)
    print(f"{fingers}: {1000 * np.median(floor):.1f} mm")

# %% [markdown] tags=["solution"]
# What cannot be seen is the mean of the offsets, which shrinks as one over the root of their number.

# %% [markdown]
# **2. The hardest pull.** At what error does the Student-t cost pull hardest?

# %% tags=["solution"]
error = np.linspace(0, 20, 2001)
print(error[np.gradient(2.5 * np.log1p(error**2 / 4), error).argmax()], "standard deviations")

# %% [markdown] tags=["solution"]
# The pull is the cost's slope, $5e/(4 + e^2)$, which peaks at $e = 2$. A reading that is further out
# has less say, not more.
