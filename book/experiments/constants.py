# %% [markdown]
# # The authors' constants
#
# > **Takeaway.** With the constants that probably made the paper's figures, our implementation
# > beats the paper's curve on Platonic solids, and stalls above it on cuboids. Our own step sizes
# > matter for cuboids only.
#
# The paper's results depend on constants that only its code gives, and that code changed over time.
# Two earlier commits of `DAIRLab/dair_pll` run the figures' six and nine touches, which the late
# commits do not. So those two probably made the figures, and we call their values the *figure
# constants*. This package's `method="paper"` takes its weights and counts from the late commits, and
# has [step sizes of its own](../method/envelope.py#the-descent). Does the choice matter?
#
# | | Late commits | Figures, cuboid (`4e0fa01`) | Figures, polytope (`61ae0e2`) |
# |---|---|---|---|
# | Weights of velocity, position and dissipation | 100, 100, 300 | 3000, 2000, 100 | 4000, 4000, 300 |
# | AMSGrad's rate | 10⁻³ | 2·10⁻³ | 10⁻³ |
# | CEM's elites × rounds | 20 × 2 | 7 × 3 | 15 × 2 |
# | The object's friction coefficient | 0.46 combined | 0.1 | 0.1 |
# | Fingertip radius | 10 mm in our setting | 15.75 mm | 5 mm |
#
# The arms below change the first three rows. With either set of constants, AMSGrad is plain: a
# cuboid's half-lengths move at a fifth of the rate, and everything else at the rate itself. The last
# two rows describe the world, which stays [the `paper` setting](../method/problem.py#three-settings).
# One arm uses the `slippery` setting instead, which has the cuboid commit's fingertips and a combined
# friction of about 0.18. None has the 5 mm fingertips.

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
from book.experiments import claims, reports
from book.experiments.arms import make_constants_arms
from book.experiments.running import run_experiment

arms = make_constants_arms()
table = run_experiment("constants", arms, globals(), ["cuboids, figure constants"])

# %% tags=["remove-input"]
reports.every_trial(table)

# %% [markdown]
# ## Cuboids
#
# The curves are mean paper bCH with EIG, and the bands their 95% intervals. In the tables, errors are
# millimetres after the last action, and the ratio is of exact errors on the same objects, as in
# [the ablations](ablations.py).

# %% tags=["hide-input"]
import matplotlib.pyplot as plt

from book.experiments.published import get_published_curve
from book.kit import say
from tactex.experiments.statistics import mean_interval
from tactex.plots.style import ACCENT, CONTACT, ESTIMATE, PAPER, TRUTH


def compare_arms(experiment, names):
    _, ax = plt.subplots(figsize=(7.5, 3.9))
    published, lines = get_published_curve(experiment, "EIG"), []
    for name, colour in zip(names, (PAPER, ESTIMATE, ACCENT, CONTACT), strict=False):
        errors, label = reports.millimetres(table, name), name.partition(", ")[2]
        mean, low, high = mean_interval(errors)
        ax.fill_between(errors.columns, low, high, color=colour, alpha=0.12, linewidth=0)
        ax.plot(errors.columns, mean, "o-", color=colour, markersize=4, label=label)
        lines.append(f"- {label.capitalize()}: {claims.describe_agreement(errors, published)}.")
    reports.draw_published_curve(ax, experiment, "EIG", TRUTH, offset=0.1)
    ax.set(xlabel="actions, with the first touch", ylabel="paper bCH (mm)", ylim=(2.5, 40))
    ax.set_title(f"N = {len(errors)}, simulated")
    reports.log_scale(ax.yaxis)
    ax.legend()
    plt.show()
    reports.show_finals(table, names)
    say("Against the paper's EIG curve:\n\n" + "\n".join(lines))


compare_arms("cuboids", [name for name in arms if name[0] == "c" and "random" not in name])

# %% [markdown]
# The figure constants follow the paper's curve for longer than the late ones, and their median exact
# error is lower. But their mean ends just as high, because a few fits stall far from the truth. Our
# step sizes close that gap: they reach the paper's curve, and do not beat it. So we probably lack some
# detail of the authors' cuboid fit; the scorecard lists [the differences that we know
# of](scorecard.py#differences-from-the-paper).
#
# Perhaps EIG's advantage shows only with the authors' constants? Here are the two policies under the
# figure constants, in a paired test.

# %% tags=["hide-input"]
policies = {"cuboids, figure constants": "EIG", "cuboids, figure constants, random": "random"}
reports.show_tests(table.assign(arm=table.arm.map(policies)), tests=5, paired=True)

# %% [markdown]
# It does not show there either.
#
# ## Platonic solids

# %% tags=["hide-input"]
compare_arms("platonic", [name for name in arms if name.startswith("Platonic")])

# %% [markdown]
# Here the authors' plain AMSGrad does at least as well as our step sizes, and both end below the
# paper's curve. Our mix of solids, or our larger fingertips, may make the problem easier.
