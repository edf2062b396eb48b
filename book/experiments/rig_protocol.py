# %% [markdown]
# # The hardware protocol, simulated
#
# > **Takeaway.** With a simulated rig's noise the paper's method ends 1 to 2 cm out, as it did on
# > hardware, but EIG is no better than random.
#
# On a real TriFinger robot, with [DenseTact](../real/densetact.py) camera fingertips,
# {cite:t}`gordon2025active` explore a box of 58 × 49 × 53 mm, six times with each policy. After
# five planned actions they report **about 1 cm**, with EIG **significantly better**. Their fingers'
# positions are wrong by 3 to 5 mm.
#
# There is no robot here, so **nothing on this page tests those claims**. It runs their protocol in
# Drake, in the `rig` setting: a slippery table, narrower approach angles, a constant 4 mm offset for
# each finger, noisy normals, and missed and false contacts. The likelihood takes the authors'
# constants for hardware.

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
from book.experiments.arms import RIG, both_policies
from book.experiments.running import run_experiment

table = run_experiment("rig_protocol", both_policies(RIG, trials=10), globals())

# %% [markdown]
# ## Every trial
#
# Thin lines are trials, and bands are 95% intervals of the mean. Open squares are the paper's curves,
# from real hardware. The left panel has the paper's N.

# %% tags=["hide-input"]
reports.draw_policies(table, "hardware", sizes=(6, 10))

# %% tags=["remove-input"]
reports.every_trial(table)

# %% [markdown]
# ## The paper's test
#
# Two-tailed t-tests on the first six seeds, corrected for five tests. Errors are the mean paper bCH
# in millimetres, with its 95% interval.

# %% tags=["hide-input"]
reports.show_tests(table, tests=5, trials=6)

# %% [markdown]
# The same, paired, on all ten:

# %% tags=["hide-input"]
reports.show_tests(table, tests=5, paired=True)

# %% [markdown]
# ## What limits it

# %% tags=["remove-input"]
from book.kit import say

first, later = (1000 * table.moved[rows] for rows in (table.action == 1, table.action > 1))
errors = reports.millimetres(table, "EIG").diff(axis=1).iloc[:, 1:].to_numpy()
say(
    f"The first touch, by one finger, moves the box a median of {first.median():.0f} mm, and later "
    f"actions {later.median():.0f} mm each; the paper reports 10 to 20 mm. "
    f"Of all fits, {(table.status == 'iteration limit').mean():.0%} run out of epochs, and "
    f"{(errors > 0).mean():.0%} of EIG's actions leave the estimate worse than before."
)

# %% [markdown]
# That points to the fit, not the choice of touch, as the weak part. The loss has no term for a finger's
# offset, and EIG is computed about an estimate that is a centimetre out. The
# [ablations](ablations.py) add the slippery table and the offset one at a time.
