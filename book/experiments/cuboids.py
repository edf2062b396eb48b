# %% [markdown]
# # Cuboids: EIG against random
#
# > **Takeaway.** The paper's EIG curve reproduces. Its advantage over random at step 5 does not: EIG
# > is ahead in the middle actions, and by the sixth random has caught up.
#
# {cite:t}`gordon2025active` hide a cuboid with sides of 3 to 6 cm within 2 cm of the table's centre,
# and start from a guess with sides of 1 to 3 cm. One finger touches it first, aimed at its true
# position. Two fingers then approach the estimated centroid again and again, from the angles of most
# expected information gain (EIG), or from random ones. After five such actions, over ten trials, they
# report **about 5 mm** for random, **under 4 mm** for EIG, and **p < 0.05** for the difference.
#
# Their step 0 is the first touch, so their step 5 is our action 6. Both policies meet the same
# objects, and start from the same guesses.
#
# This page is also the program that runs the experiment. An *arm* is one policy, tried on many
# objects. With the parameters below it only rehearses each arm, and then draws the stored results;
# [other values](../reference/experiments.py) run it in full.

# %% tags=["parameters"]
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
from book.experiments.arms import CUBOID, both_policies
from book.experiments.running import run_experiment

arms = both_policies(CUBOID, trials=30)
table = run_experiment("cuboids", arms, globals())

# %% [markdown]
# ## Every trial
#
# Look at the trials before any statistic. Thin lines are single trials, thick ones their mean, and
# bands the mean's 95% interval. Open squares are the paper's means, with its 95% intervals. The left
# panel has the paper's N: our first ten seeds. The measure
# compares 1000 random points on each surface, so even a perfect estimate scores the dotted floor.

# %% tags=["hide-input"]
reports.draw_policies(table, "cuboids", sizes=(10, 30))

# %% tags=["remove-input"]
reports.every_trial(table)

# %% [markdown]
# ## The paper's test
#
# Could the gap between the two means be luck? The paper asks with a two-tailed t-test after each
# action, at N = 10. Five tests are five chances of a fluke, so it multiplies p by five
# (Bonferroni's correction), and needs that last column to be under 0.05. Errors are the mean paper
# bCH in millimetres, with its 95% interval.

# %% tags=["hide-input"]
reports.show_tests(table, tests=5, trials=10)

# %% [markdown]
# ## A paired test on thirty objects
#
# That test treats the two groups as strangers, although each object appears in both. Subtracting
# seed by seed removes what the object alone decides, such as its floor. The gain is random's error
# less EIG's.

# %% tags=["hide-input"]
reports.show_tests(table, tests=5, paired=True)

# %% [markdown]
# Neither test finds a difference at action 6. Testing each action separately spends the evidence five
# times over, though. One test of each trial's mean error over all planned actions asks whether planning
# helps at any stage. We chose this test after seeing the curves, so it is weaker evidence than its p
# suggests.

# %% tags=["hide-input"]
reports.show_overall_gain(table)

# %% [markdown]
# ## Why the advantage is hard to show
#
# The exact bCH has no floor, and shows what the paper's measure hides.

# %% tags=["hide-input"]
reports.draw_policies(table, "cuboids", sizes=(30,), column="exact_bch")

# %% [markdown]
# In the medians drawn here, EIG is up to one action ahead of random at actions 4 and 5. But by then
# the paper's measure has all but reached its floor, so the test has a narrow window. Early on, the
# trials differ too much among themselves; by action 6, random has caught up. The paper's random
# curve stays higher than ours, and its wide intervals suggest that it rests on a few unlucky trials.
#
# How often would the paper's test succeed? Draw ten trials of each policy from our thirty, with
# replacement, and apply it.

# %%
import numpy as np

from tactex.experiments.statistics import bonferroni, t_test

rng = np.random.default_rng(0)
eig, random = (reports.millimetres(table, arm).to_numpy() for arm in ("EIG", "random"))
draws = rng.integers(len(eig), size=(10, 5000))
better = eig[draws].mean(axis=0) < random[draws].mean(axis=0)
significant = better & (bonferroni(t_test(eig[draws], random[draws]), 5) < 0.05)
for action, share in enumerate(significant.mean(axis=0), start=1):
    print(f"action {action}: EIG is significantly better in {share:.0%} of the draws")

# %% [markdown]
# A result like the paper's is therefore very unlikely with our implementation.
# The lesson holds for any robot experiment: pair the trials, and use a measure whose floor is far
# below the effect. The [next page](platonic.py) tries a harder shape.
