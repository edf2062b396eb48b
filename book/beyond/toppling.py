# %% [markdown]
# # Objects that topple
#
# > **Takeaway.** A fall changes which way is down, and nothing else. Predict where the object lands,
# > let the next touches confirm it, and every earlier touch counts again. That works well for an object
# > that was known before it fell, and much less well for one that was not.
#
# ## A puzzle
#
# You have measured a box, standing in the dark: 30 mm thick and 80 mm tall. You push it near the top.
# It leans, leaves your finger, and you hear nothing. Where do you reach next?
#
# Its far bottom edge has hardly moved, so it now covers the 80 mm beyond that edge, and is 30 mm high.
# You know that without touching it. [So far](../better/pushing.py) the default method has let the
# object slide, spin and rock, always returning to the same face. This chapter teaches it your
# reasoning, including the doubt: perhaps the box only rocked back.

# %% tags=["parameters", "remove-cell"]
size = "quick"  # or "full"
trials = None  # for each arm, instead of the size's
actions = None  # likewise
first_seed = 1000
workers = None  # one a core
cluster = ""  # a Dask scheduler's address
keep_stored = False  # keep stored trials, if samples of them reproduce
output = ""  # a folder for the table

# %% tags=["remove-cell"]
from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np
import trimesh

from book.benchmarks.record import load, markdown
from book.better.example import outline
from book.beyond.shoving import SHOVE, Script
from book.experiments.running import run_experiment
from book.kit import flipbook, say
from tactex import SE3, Explorer
from tactex.estimation.default.resting import find_resting_poses
from tactex.experiments.tables import Arm
from tactex.experiments.trial import Trial
from tactex.plots.style import CONTACT, ESTIMATE, FINGER, MUTED, PAPER, TRUTH
from tactex.shapes.measures import exact_bch

# %% [markdown]
# ## Where it lands
#
# Tip a body by an angle $\beta$ towards the level direction $e$. Seen from the body, "down" has turned
# to $g(\beta) = e \sin\beta - \hat z \cos\beta$. The table meets whichever vertex $p_i$ reaches farthest
# that way, so the centre of mass $p_c$ stands at the height
#
# $$ H(\beta) = \max_i\ (p_i - p_c) \cdot g(\beta) . $$
#
# $H$ is the potential energy over the weight, and this one curve answers three questions. Its first peak is the
# *balance*: released before it, the body falls back. The dip beyond is the face that it lands on. And
# a body that rolls without slipping turns about a point $H$ below its centre, so the centre travels
# $\int H \, d\beta$.

# %%
box = trimesh.creation.box([0.03, 0.034, 0.08]).vertices  # about the centre of mass
angles = np.linspace(0, np.pi / 2, 400)
down = np.column_stack([np.sin(angles), 0 * angles, -np.cos(angles)])
height = (box @ down.T).max(axis=0)
balance, travel = angles[height.argmax()], np.trapezoid(height, angles)

_, heights, _, _ = find_resting_poses(box + [0, 0, 0.04])
ours = heights.min()
np.testing.assert_allclose([ours, 0.04 + ours], [height[-1], travel], atol=1e-4)

# %% tags=["remove-input"]
say(
    f"The puzzle's box balances at {balance:.2f} rad, and its centre lands {1000 * travel:.0f} mm "
    "away: its height before plus its height after. The estimator uses that rule for each large face of "
    "its estimate's convex hull."
)
_, ax = plt.subplots(figsize=(6, 2.6), layout="constrained")
ax.plot(angles, 1000 * height, color=ESTIMATE)
ax.fill_between(
    angles, 1000 * height, color=ESTIMATE, alpha=0.12, label="area: the centre's travel"
)
ax.axvline(balance, color=FINGER, ls=":", label="balance")
ax.set(xlabel="tilt β (rad)", ylabel="H (mm)", ylim=(0, 50))
ax.legend(loc="lower center")

# %% [markdown]
# ## Did it fall?
#
# A topple, a knock and a move by hand are one event: a large step between two poses. Two tests raise it
# as a hypothesis.
#
# - **A lean.** A finger that advances by $s$ at height $z$ has tipped the object by $\beta \approx s/z$,
#   unless the base slid. The normal tells which, since it rises by $\beta$ on a tipping face. The
#   [graph](../better/smoother.py) fits that lean, and its marginal gives the probability that it passed
#   `max_lean`.
# - **A surprise.** A [Gaussian process](../better/surface.py) through the earlier contacts predicts the new
#   action. A finger that is free well inside it, or a contact far from it, is `surprise_threshold`
#   standard deviations out. Each miss in a row lowers that threshold.
#
# ## Finding it again
#
# From then on a second graph tracks the new touches as if on a new object, and the old surface is
# *registered* to them. The prior over its motion $T$ is a Gaussian mixture in $x$, $y$ and yaw: it did not
# move; it slid, near or far; or it rolled onto another face. The weights follow from the lean and from how
# hard it was pushed. With $d$ and $\nabla d$ for the old surface's signed distance and normal at
# $T^{-1}r$, and $\sigma$ for its uncertainty there, a contact and a free sample cost
#
# $$ c = 3\ln\!\Big(1 + \frac{(d - R)^2/\sigma^2 + \lVert\nabla d - T^{-1}n\rVert^2/\sigma_n^2}{3}\Big)
#    + \ln\frac{\sigma}{\sigma_0}, \qquad
#    c_\text{free} = 2\ln\!\Big(1 + \frac{\min(d - R,\, 0)^2}{3\sigma^2}\Big), $$
#
# where $\sigma_0$ is the touch's own noise. A contact may also be on a part that is not yet known, so its
# likelihood is $e^{-c} + e^{-c_\text{new}}$. Free samples along one path share their error, so their costs
# add as a Euclidean norm. *Sequential Monte Carlo* samples this posterior: draw particles from the prior,
# then raise the likelihood's exponent from 0.01 to 1 in twelve stages, each of which resamples the
# particles and takes three Metropolis steps.
#
# Until 95% of the particles agree, the alternatives are shared among them. While most disagree with the
# best, the status is `lost`, and the planner sweeps low and level through the alternatives.
#
# Here is a **simulated** log: three squeezes, a shove, and three more.

# %%
script = Script(sides=(0.03, 0.034, 0.08)).topple()
explorer = Explorer(script.scene, "cuboid")
estimates = [explorer.tell(script.log[number]) for number in range(len(script.log))]
print(*estimates[SHOVE].notes, *estimates[-1].notes, sep="\n")


# %% tags=["hide-input"]
def views(action):
    estimate, truth = estimates[action - 1], script.truths[action - 1]
    figure, axes = plt.subplots(1, 2, figsize=(7.5, 3.3), layout="constrained")
    for ax, plane in zip(axes, [(0, 1), (0, 2)], strict=True):
        for number, body in enumerate(estimate.alternatives[::3]):
            label = None if number else "alternatives"
            outline(ax, body.vertices, plane, color=CONTACT, alpha=0.3, lw=0.7, label=label)
        outline(ax, truth.vertices, plane, color=TRUTH, lw=2.5, label="truth (simulated)")
        outline(ax, estimate.mesh().vertices, plane, color=ESTIMATE, ls="--", label="estimate")
        ax.set(aspect="equal", xlim=(-35, 125), xlabel="x (mm)")
    axes[0].set(ylim=(-55, 55), ylabel="y (mm)", title="From above")
    axes[1].set(ylim=(-5, 105), ylabel="z (mm)", title="From the side")
    axes[1].legend(loc="upper right")
    error = exact_bch(estimate.mesh(), truth, samples=300)
    figure.suptitle(f"error {1000 * error:.1f} mm, bound {1000 * estimate.error_bound():.1f} mm")


flipbook(views, action=range(SHOVE, 8), start={"action": SHOVE + 1})

# %% [markdown]
# Straight after the shove some alternatives stand, and the others scatter by about a bounce. The next squeeze finds the two
# long sides, and the one after that finds the ends.
#
# ## Remembering
#
# The graph knows only objects that stand on $z = 0$, and it need not change. Each old touch is a point and
# a normal on the body. Moved by the best particle, it is a touch that might have been made on the object
# where it now lies. The old base joins them as one more touched face, which no finger could have reached.
# A wide prior on the first step then lets the solver slide, spin and lift this *memory* into place. If the
# old touches match no pose, they are set aside, and `notes` says so.
#
# A move can also go unnoticed, most often early on, when little is known that it could contradict. If the
# log later fits no rigid solid, the estimator drops its first quarter, half or three quarters, and keeps the
# longest remainder that does.

# %% tags=["hide-input"]
after, truth = script.log[SHOVE + 1], script.truths[SHOVE + 1]
forgetful = exact_bch(Explorer(script.scene, "cuboid").tell(after).mesh(), truth)
remembering = exact_bch(estimates[SHOVE + 1].mesh(), truth)
say(
    f"One squeeze after the fall, the error is {1000 * remembering:.1f} mm. Starting afresh from that "
    f"squeeze gives {1000 * forgetful:.1f} mm. The trajectory has no pose in the action of the fall."
)

path, true = estimates[-1].trajectory, np.concatenate(script.robot.true_poses)
firsts = np.cumsum([0, *(len(action.time) for action in script.log.actions)])
poses = SE3(path.wxyz_xyz).as_matrix()
_, ax = plt.subplots(figsize=(7, 2.8), layout="constrained")
for at, matrices, style in (
    (np.arange(len(true)), true, {"color": MUTED, "lw": 2.5, "label": "truth (simulated)"}),
    (firsts[path.action] + path.sample, poses, {"color": ESTIMATE, "ls": "", "marker": "."}),
):
    upright = (matrices[:, 2, :3] @ matrices[0, 2, :3]).clip(-1, 1)
    ax.plot(at, np.arccos(upright), **{"label": "keyframes"} | style)
ax.axhline(balance, color=FINGER, ls=":", label="balance")
ax.set(xlabel="sample", ylabel="tilt (rad)")
ax.legend()

# %% [markdown]
# ## How well it works
#
# The object is a random `tower`, 27 to 36 mm wide and 7 to 9 cm tall, in the `grippy` setting: it
# weighs a fifth of a finger, and the table's friction is 1. All trials are **simulated** in Drake, on
# ten seeds from 1000. The fourth action is always a shove.
#
# In a *scripted* log, the other six are squeezes like those above, aimed by a script that sees the
# object. In the *closed loop*, the default planner chooses the others, and the shove is aimed by
# the estimate. That is harder, since the planner's first blind touches may topple the tower too. A
# *knock* is a shove at five times the speed.

# %% tags=["hide-input"]
shoved = Trial("tower", "grippy", planner="book.beyond.shoving:Shover", actions=8)
arms = {
    "closed loop, cuboid": Arm(shoved, 10),
    "closed loop, auto": Arm(replace(shoved, shape="auto", actions=12), 10),
    "closed loop with a knock, cuboid": Arm(
        replace(shoved, planner="book.beyond.shoving:Knocker"), 10
    ),
}
table = run_experiment("toppling", arms, globals(), rehearse=["closed loop, cuboid"])
logs, origin = load("toppling", "scripted")
for each in (table, logs):
    each[["exact_bch", "bound"]] *= 1000
last = table[table.action == table.actions]

# %% tags=["remove-input"]
groups = [(f"scripted, {shape}", rows) for shape, rows in logs.groupby("shape", sort=False)]
cells = []
for name, rows in [*groups, *last.groupby("arm", sort=False)]:
    median = rows.exact_bch.median()
    counts = (rows.exact_bch <= 2), (rows.exact_bch <= rows.bound), (rows.status == "poor fit")
    shown = f"{median:.2f}"
    cells.append([name, shown, f"{rows.exact_bch.max():.1f}", *(count.sum() for count in counts)])
say(
    "Exact bCH after the last action, in millimetres, and counts of trials.\n\n"
    + markdown(["Log, shape", "Median", "Worst", "Within 2 mm", "Bound holds", "Poor fit"], cells)
    + f"\n\nThe scripted rows are stored separately. {origin}"
)

# %% tags=["hide-input"]
figure, axes = plt.subplots(1, 3, figsize=(8, 3.2), sharey=True, layout="constrained")
for ax, (name, rows) in zip(axes, table.groupby("arm", sort=False), strict=False):
    errors, bounds = (
        rows.pivot(index="action", columns="seed", values=column)
        for column in ("exact_bch", "bound")
    )
    ax.semilogy(errors, color=ESTIMATE, alpha=0.25, lw=0.7)
    ax.semilogy(errors.median(axis=1), color=ESTIMATE, lw=2.2, label="median error")
    ax.semilogy(bounds.median(axis=1), color=PAPER, ls="--", label="median 90% bound")
    ax.axvline(SHOVE + 1, color=FINGER, ls=":", label="the shove")
    ax.set_title(name, fontsize=9)
    ax.locator_params("x", integer=True)
figure.supxlabel("actions (every simulated trial is drawn)", fontsize=10)
figure.supylabel("exact bCH (mm)", fontsize=10)
figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)

# %% [markdown]
# ## Where it fails

# %% tags=["remove-input"]
holds, stages = table.exact_bch <= table.bound, np.sign(table.action - SHOVE - 1)
shares = holds.groupby([table.arm, stages], sort=False).mean().map("{:.0%}".format)
early = table[(stages < 0) & (table.moved > 0.03)].groupby(["arm", "seed"]).ngroups
rash = table[table.exact_bch > (3 * table.bound).clip(lower=2)]
known = table[table.action == SHOVE].groupby("shape").exact_bch.median()
say(
    "This is how often the 90% bound holds in the closed loops:\n\n"
    + markdown(
        ["Arm", "Before the shove", "Straight after", "Later"],
        [[name, *shares[name]] for name in table.arm.unique()],
    )
    + f"\n\nOf all {len(table)} estimates, {len(rash)} are off by more than 2 mm and three times their "
    f"bound. In {early} of the {len(last)} trials, the planner had toppled the tower before the shove. "
    "And memory helps only as far as there is something to remember: just before the shove, the median "
    "error is " + " and ".join(f"{mm:.1f} mm for `{shape}`" for shape, mm in known.items()) + "."
)

# %% [markdown]
# - **A tower is at first taken for something squat.** Until its top is touched, few alternatives are as
#   tall. If it falls first, it lies further out than most of them, and a finger may start inside it.
# - **A fall can go unseen until the next touch.** A light object hops ahead of a heavy finger, so the lean
#   may never be measured. The estimate is then wrong, and says `converged`, for one action.
# - **Only one event is in doubt at a time.** A second makes the estimator accept the likeliest outcome of
#   the first. The sweeps of a search can push a light object over again, and so lose it for good.
# - **Rolling is not modelled.** Your own `Shape` is refitted upright, so its family must include the
#   fallen object, as the cuboid's does.
#
# ## Exercises
#
# **1. Tip or slide.** A level push at height $z$ acts on a box whose base reaches $b$ beyond its centre
# of mass. Show that it tips before it slides if $\mu z > b$. How low must a finger stay on the puzzle's
# box, with $\mu = 1$ and with $\mu = 0.17$?

# %% [markdown] tags=["solution"]
# Sliding takes a force $\mu m g$. Tipping takes a torque $m g b$ about the far edge, so a force
# $m g b / z$. The smaller comes first. With $b$ = 15 mm, a finger must stay below 15 mm on the grippy
# table, which is under its `min_height`: every push tips the box. On the slippery table the limit is
# 88 mm, above the top.

# %% [markdown]
# **2. Rolling on.** A cube that is pushed over often rolls twice, and a tower almost never does. Compare
# the dip in $H$ with its peak for each.

# %% tags=["solution"]
for name, sides in ("cube", [0.03, 0.03, 0.03]), ("tower", [0.03, 0.034, 0.08]):
    curve = (trimesh.creation.box(sides).vertices @ down.T).max(axis=0)
    print(f"{name}: the dip is {curve[-1] / curve.max():.0%} of the peak")

# %% [markdown] tags=["solution"]
# The next peak is as high as the last, so either needs back all the energy that it gained in falling.
# The finger's follow-through can make up what a cube loses on landing. A tower has twice the climb,
# and lands flat, which takes most of its spin.
