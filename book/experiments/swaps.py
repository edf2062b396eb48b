# %% [markdown]
# # Estimator or planner?
#
# > **Takeaway.** On cuboids, most of the default method's gain is its estimator. On Platonic solids it
# > needs its own planner too: with other touches it does no better than the paper's.
#
# The default method [beats the paper's](../better/accuracy.py). But a method is an estimator and a
# planner, and either could be why it wins. So we pair each estimator with each planner, on the
# paper's two problems. A third planner never looks at the uncertainty: it aims at the estimated
# centroid from a **fixed** sequence of angles, each as far as it can be from all earlier ones. A
# planner is only worth its computing if it beats that.
#
# Every arm meets the same ten objects, and begins with the paper's aimed first touch.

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
from book.experiments.arms import PROBLEMS, swaps
from book.experiments.running import run_experiment

rehearse = ["cuboids: paper fit, default plan", "cuboids: default fit, fixed plan"]
table = run_experiment("swaps", swaps(), globals(), rehearse)

# %% tags=["remove-input"]
reports.every_trial(table, "exact_bch")

# %% [markdown]
# ## Error against actions
#
# Lines are medians, and bands their 95% intervals. The colour is the estimator, and the dashes are
# the planner.

# %% tags=["hide-input"]
reports.draw_swaps(table, against="actions")

# %% [markdown]
# By the last action, the cuboids' curves sort by estimator, whatever the planner. The other two planners
# drive at the centroid, which spins a small Platonic solid, and the default fit tracks that poorly.
#
# ## Error against seconds of computing
#
# The same medians, against the median processor time spent so far on planning and updating, on one
# core. Each dot is an action. The paper's method runs on our JAX solver here, which is far faster
# than the cvxpylayers that the authors used.

# %% tags=["hide-input"]
reports.draw_swaps(table, against="seconds")

# %% [markdown]
# ## After the last action
#
# A dot is a trial, the bar is the median, and the band is its 95% interval. In the tables, errors are
# in millimetres, and the ratio is that of the exact error to the first row's on the same object: a
# geometric mean with its 95% interval.

# %% tags=["hide-input"]
import matplotlib.pyplot as plt

from book.kit import say


def arms_starting(prefix):
    own = table[table.arm.str.startswith(prefix)]
    return own.assign(arm=own.arm.str.removeprefix(prefix))


for problem, level in zip(PROBLEMS, (4, 5), strict=True):
    say(f"**{problem[0].upper()}{problem[1:]}**")
    own = arms_starting(f"{problem}: ")
    reports.draw_finals(own, list(own.arm.unique()), reported={"reported in the paper": level})
    plt.show()
    reports.show_finals(own, list(own.arm.unique()))

# %% [markdown]
# ## What the planner adds
#
# The same ratios under the default fit alone, against the default planner.

# %% tags=["hide-input"]
for problem in PROBLEMS:
    say(f"**{problem[0].upper()}{problem[1:]}**")
    own = arms_starting(f"{problem}: default fit, ")
    reports.show_finals(own, ["default plan", "paper plan", "fixed plan"])

# %% tags=["remove-input"]
ratios = []
for problem in PROBLEMS:
    ratio = reports.change(arms_starting(f"{problem}: paper fit, "), "default plan", "fixed plan")
    ratios.append(f"{reports.interval(ratio, tuple, digits=2)} on {problem}")
say(
    "The paper's fit gives the default planner no alternatives to tell apart. Under that fit, the "
    f"ratio of its error to the fixed sequence's is {' and '.join(ratios)}."
)
