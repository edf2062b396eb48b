# %% [markdown]
# # Platonic solids: EIG against random
#
# > **Takeaway.** Both policies end a little below the paper's curves. Over thirty trials EIG varies
# > less and leads in the middle actions, but by less than the paper shows.
#
# The protocol is [that of the cuboids](cuboids.py), with a harder shape. The truth is a Platonic
# solid, 2 cm from centre to vertex; our seeds take the five in turn. The model is the hull of 20
# vertices, which start on a 1 cm sphere. After eight planned actions, {cite:t}`gordon2025active` report
# **about 5 mm** for both policies. EIG has **less variance**, and needs **about three actions
# fewer**. They exclude one random trial, whose estimated centroid left the object. We exclude none.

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
from book.experiments.arms import PLATONIC, both_policies
from book.experiments.running import run_experiment

arms = both_policies(PLATONIC, trials=30)
table = run_experiment("platonic", arms, globals())

# %% [markdown]
# ## Every trial
#
# Thin lines are trials, and bands are 95% intervals of the mean. Open squares are the paper's.

# %% tags=["hide-input"]
reports.draw_policies(table, "platonic", sizes=(10, 30))

# %% tags=["remove-input"]
reports.every_trial(table)

# %% [markdown]
# ## The paper's test
#
# Two-tailed t-tests on the first ten seeds, corrected for eight tests. Errors are the mean paper bCH
# in millimetres, with its 95% interval.

# %% tags=["hide-input"]
reports.show_tests(table, tests=8, trials=10)

# %% [markdown]
# ## A paired test on thirty objects
#
# As for the cuboids, comparing the policies object by object removes what the object alone decides.

# %% tags=["hide-input"]
reports.show_tests(table, tests=8, paired=True)
reports.show_overall_gain(table)

# %% [markdown]
# ## Less variance, and fewer actions?
#
# The spread is the standard deviation across trials. EIG's lead is how many actions earlier its mean
# curve reaches the error that random has after this action, interpolating between actions. Its
# interval comes from resampling the seeds.

# %% tags=["hide-input"]
from book.experiments.claims import compute_lead, compute_spread_ratio

eig, random = (reports.millimetres(table, arm) for arm in reports.POLICIES)
reports.show_table(
    [
        {
            "Action": action,
            "EIG's spread": reports.number(eig[action].std()),
            "Random's spread": reports.number(random[action].std()),
            "Their ratio": reports.interval(compute_spread_ratio(eig, random, [action]), tuple, 2),
            "EIG's lead": reports.interval(compute_lead(eig, random, action), tuple),
        }
        for action in eig.columns
    ]
)

# %% [markdown]
# The paper's three actions are the lead that its curves show at step 5, which is action 6. After that
# our curves are nearly flat, so a few tenths of a millimetre are worth whole actions, and the intervals
# are several actions wide.
#
# ## Solid by solid
#
# Why is EIG's spread not much smaller? Part of it lies between the solids, where no policy can remove
# it. The tetrahedron, for one, is so low and narrow that many approaches miss it, and most of its
# surface lies below a fingertip's least height. The paper may have used another mix of solids, which
# alone would change the spread.

# %% tags=["hide-input"]
SOLIDS = ("tetrahedron", "cube", "octahedron", "dodecahedron", "icosahedron")  # as seeds take them
solids = table.assign(solid=[SOLIDS[seed % 5] for seed in table.seed])
last = table.action.max()
rows = []
for solid, own in solids[solids.arm.isin(arms)].groupby("solid", sort=False):
    means = 1000 * own[own.action == last].groupby("arm").paper_bch.mean()
    rows.append(
        {
            "Solid": solid,
            "Floor": reports.number(1000 * own.paper_floor.mean()),
            f"EIG at action {last}": reports.number(means["EIG"]),
            f"Random at action {last}": reports.number(means["random"]),
            "Actions that touch nothing": f"{(own.contacts == 0).mean():.0%}",
        }
    )
reports.show_table(rows)
