# %% [markdown]
# # Ablations
#
# > **Takeaway.** In the paper's setting, only the penetration term, the simulated start and the
# > fingers' position error make a difference that ten trials can see. The violation loss beats fitting
# > through the simulator once the object slides.
#
# The method has many parts, and a good result does not say which of them earned it. An *ablation*
# finds out by taking one away. Each arm here changes one thing in the paper's method, and explores
# the same ten cuboids with five actions, the first touch included. The baseline is the EIG arm of [the cuboid
# experiment](cuboids.py): the very same trials.

# %% tags=["parameters", "hide-input"]
size = "quick"  # or "full"
trials = None  # for each arm, instead of the size's
actions = None  # likewise
first_seed = 1000
workers = None  # one a core
cluster = ""  # a Dask scheduler's address
keep_stored = False  # keep stored trials, if samples of them reproduce
output = ""  # a folder for the table

# %%
from book.experiments import reports
from book.experiments.arms import OFFSETS, TERMS, ablations
from book.experiments.published import get_published_curve
from book.experiments.running import run_experiment

rehearse = ["no dissipation", "forward sensitivities", "through the simulator"]
table = run_experiment("ablations", ablations(), globals(), rehearse)

# %% tags=["remove-input"]
reports.every_trial(table, "exact_bch")

# %% [markdown]
# In each figure, a dot is one trial's error after its last action, the bar is the median, and the
# band is the median's 95% interval. The paper's measure is on the left; most arms sit on its floor,
# so the exact measure on the right says more. In each table, errors are in millimetres, and the
# *ratio* is that of the exact error to the first row's on the same object: a geometric mean with its
# 95% interval. An interval that holds 1 leaves the effect unproven. The intervals are not corrected
# for the number of arms, so expect about one to mislead.
#
# ## Each violation term removed
#
# Each arm sets one of the [violation loss's](../method/violation.py#the-laws-as-prices) weights to
# zero.


# %% tags=["hide-input"]
def compare(*arms):
    published = get_published_curve("cuboids", "EIG").value[5]
    reports.draw_finals(table, arms, reported={"paper: EIG at action 5": published})
    reports.show_finals(table, arms)


compare("baseline", *(f"no {term}" for term in TERMS))

# %% [markdown]
# Without the penetration term the fit fails on every object. Nothing else sets the size: a larger
# shape makes every contact more probable, so it grows until the readings without contact stop it.
#
# No other term is missed. That says more about the setting than about the terms. The object moves
# about a millimetre an action, so a trajectory that starts at rest is nearly right already, and our
# step sizes let single poses move only slowly. The terms also overlap: complementarity and resting
# both keep the object on the table.
#
# ## One start against two
#
# After each action the method descends twice: from its last fit, and from the first guess with a
# simulated trajectory. The lower loss wins. Step sizes have [a page of their own](constants.py).

# %% tags=["hide-input"]
compare("baseline", "warm start only", "simulated start only")

# %% [markdown]
# The warm start alone is clearly worse: it cannot leave a poor minimum that an early action led it
# into. The simulated start alone does as well as both together, as far as ten trials can tell.
#
# ## The identity Jacobian
#
# A past reading depends on the state $x_t$ at its time, but the planner wants information about the
# current state $x_T$. The paper sets $\partial x_t / \partial x_T$ to the identity, as if the object
# had kept its offset from the estimate throughout. We try two other accounts of the past.
#
# **Forward sensitivities** trust the simulator. Differentiating each of its steps along the fitted
# trajectory, and chaining them, gives $S_t = \partial(\theta, x_t) / \partial(\theta, x_0)$. With
# $H_t$ the information of one reading, and the prior's information scaled to the identity, the
# covariance of $(\theta, x_T)$ is
#
# $$ S_T \Big(\mathrm{Id} + \sum_t S_t^\top H_t S_t\Big)^{-1} S_T^\top . $$
#
# **Marginalising** trusts only the loss that was fitted. Its position term ties each pose to the
# next like a spring, and the past poses are minimised out one by one, by the Schur complement that
# [a later chapter](../better/smoother.py) derives. This is the Gaussian form of what the authors'
# later work does with particles.
#
# All three keep the identity Jacobian within the one imagined action.

# %% tags=["hide-input"]
compare("baseline", "forward sensitivities", "marginalised")

# %% [markdown]
# In the paper's setting the object hardly moves, which is the identity's best case. So here are the
# same three on the slippery table.

# %% tags=["hide-input"]
compare("slippery", "slippery, forward sensitivities", "slippery, marginalised")

# %% [markdown]
# Neither alternative helps measurably, in either setting. The planner only has to rank approaches, and a face
# that no finger has touched comes first under any account of the past. On the slippery table all
# three have trials that end several millimetres out, so a better account of the information does
# not rescue the fit.
#
# ## The ridge
#
# The information matrix is singular, so its [ridge](../method/information.py) decides how touches
# rank. Ours is 1, in units of the prior spreads. The authors' is 10⁻³, in units of their own.

# %% tags=["hide-input"]
compare("baseline", "small ridge")

# %% [markdown]
# The smaller ridge has the worse median, but the ratio does not exclude 1.
#
# ## Position error
#
# Each finger's position is wrong by a constant vector of the given length, in a random direction.
# Nothing else is noisy, and the likelihood keeps its constants for simulation.

# %% tags=["hide-input"]
compare("baseline", *(f"{offset} mm offset" for offset in OFFSETS))

# %% [markdown]
# The exact error grows about one for one with the offset: the loss has no term for it, so it passes
# straight into the shape and pose. The paper's measure hides the first two millimetres under its
# floor. At the 3 to 5 mm of the authors' rig, the offset alone accounts for a good part of the
# centimetre that they report on hardware.
#
# ## Fitting through the simulator
#
# The alternative to the violation loss has only the shape and the first pose as variables, and lets
# the simulator give every later pose. It has the same samples, measurement and penetration terms,
# optimiser, step sizes and epochs, two starts, and the simulator's own gradients.

# %% tags=["hide-input"]
compare("baseline", "through the simulator")

# %% [markdown]
# Here the simulator does nearly as well: its median is somewhat worse, but the ratio does not
# exclude 1. Its cliffs and flat regions come from contacts that are made and broken as the object
# moves, and this object hardly moves. The slippery table is the harder test.

# %% tags=["hide-input"]
compare("slippery", "slippery, through the simulator")

# %% [markdown]
# There the violation loss is clearly better, as the paper argues.
#
# Together these results say where to look for something better. Most of the physics in the loss was
# not missed. What hurt was [the optimiser's path](constants.py), an object that slides, and a sensor's fixed error.
# The [next part](../better/pushing.py) starts from there.
