# %% [markdown]
# # From touch to grasp
#
# > **Takeaway.** An estimate is for acting on. Try each grasp on many samples of the posterior, and
# > take the one that holds on most. That is only as good as the samples, so compare it with
# > planning on the mean shape.
#
# ## A puzzle
#
# A gripper opens to 70 mm. Across one direction an object is 55 ± 10 mm wide, and across the other
# 64 ± 1 mm. Which way do you grasp it?
#
# On the mean shape, the first leaves 15 mm to spare and the second 6 mm. But the first is too wide
# about one time in fifteen, and the second never. The best grasp of the mean shape need not be the best on average.
# {cite:t}`weisz2012pose` found this for an uncertain pose, and {cite:t}`mahler2015gp` for an uncertain shape. We have a
# posterior over both, so this last chapter uses it to lift the object. Every robot here is **simulated**.

# %% tags=["parameters", "remove-cell"]
size = "quick"  # "full" reruns the trials
workers = None  # one for each core
output = ""  # a directory for their table

# %% tags=["remove-cell"]
import matplotlib.pyplot as plt
import numpy as np
import trimesh
from scipy import stats

from book.benchmarks.record import load, markdown, store
from book.beyond.slices import draw_slice
from book.kit import flipbook, say
from book.priors import grasp_trials, grasping, lifting
from book.priors.grasp_figures import draw_jaws, draw_lift
from book.priors.grasping import compute_margins, sample_grasps, select_grasp
from tactex.errors import unknown_name
from tactex.experiments.tables import FIRST_SEED
from tactex.experiments.trial import Trial, explore
from tactex.plots.style import CONTACT, ESTIMATE, PAPER, TRUTH

if size not in ("quick", "full"):
    raise unknown_name("size", size, ("quick", "full"))
if size == "full":
    table = grasp_trials.run_trials(range(FIRST_SEED, FIRST_SEED + 30), workers=workers)
    store(table, output, "lifts", "tactex run grasp -p size full -p output data/grasp", ())
    origin = "*Run just now.*"
else:
    table, origin = load("grasp", "lifts")

# %% [markdown]
# ## What an estimate offers
#
# After a few actions on an L-shaped block, ask for whole objects, or about single points.

# %%
*_, step = explore(Trial("ell", "fingers", "auto", actions=5))
estimate = step.estimate
mean, samples = estimate.mesh(), estimate.sample_meshes(8)

above = mean.center_mass + [0, 0, 0.05]
distance, sigma = estimate.compute_signed_distance(above)
print(f"A point above it is {1000 * distance:.1f} ± {1000 * sigma:.1f} mm from the surface.")

# %% [markdown]
# `estimate.primitives` also lists the planes, spheres and cylinders that three or more touches share,
# with their errors; see [the API](../reference/api.md#primitive).
#
# ## Does a grasp hold?

# %% tags=["remove-input"]
_, width, length = 1000 * grasping.JAW_SIZE
say(f"""
The gripper comes straight down, and has two flat jaws, {width:g} mm wide and {length:g} mm long. They open to
$D$ = {1000 * grasping.OPENING:g} mm, and each presses with $F$ = {grasping.GRIP_FORCE:g} N, at a friction of
$\\mu$ = {grasping.FRICTION:g}. The object's weight is $W$ = {grasping.WEIGHT:.1f} N. A grasp $g$ is the point between the
jaws' tips, and a heading. In its frame, $u$ is along the closing axis, $v$ is across it, and $w$ is up from the tips.
""")

# %% [markdown]
# Scatter points over a surface, and keep those within the jaws' width, above the tips. Three things can go wrong.
#
# **A jaw or the palm lands on the object.** Let $c$ be the least clearance of a point from their way down.
#
# **The jaws catch only an edge.** Let $h$ be the greatest $w$ of a point between them.
#
# **The object slips.** Each jaw $j$ stops at the first point that it meets. Weight the points by
# $\max(\pm n_u, 0)\,e^{-\delta/1\,\text{mm}}$, where $\delta$ is the depth behind that one. The weighted points have a mean
# $p_j$, standard deviations $s_j$ and a mean normal $n_j$. Along each axis $k \in \{v, w\}$, friction must supply
#
# $$ T_k = F \sum_j \Big\lvert \frac{n_{jk}}{n_{ju}} \Big\rvert
#        + \frac{4F}{D} \max\big(\lvert p_{1k} - p_{2k}\rvert - \max_j s_{jk},\ 0\big) . $$
#
# The first term is the wedge that squeezes the object out. The second resists the couple of two contacts that are not
# opposite, on an object $D/2$ wide. Gravity adds $W$ to $T_w$, and twists the object about the closing axis. If the
# centre of mass is at $a$ from the contacts' middle, the lever is $\ell = \lvert a_v\rvert + 0.3 \max(a_w, 0)$, which allows
# for a tilt of 0.3 rad. It acts on patches of radius $\rho$, the mean of $\lVert s_j\rVert$ plus 1 mm. Force and torque share the
# friction as on [an ellipsoidal limit surface](../better/pushing.py), so the *margin* is
#
# $$ m = \min\Big(1 - \frac{\lVert (T_v,\ T_w + W,\ W\ell/\rho) \rVert}{2\mu F},\ \
#    \frac{c}{10\ \text{mm}},\ \ \frac{h}{10\ \text{mm}} - 1\Big) , $$
#
# and the grasp holds if $m > 0$. On a box, held squarely about its centre of mass, only the weight is left:

# %%
box = trimesh.creation.box(bounds=[[-0.02, -0.02, 0], [0.02, 0.02, 0.03]])
(margin,) = compute_margins(box, np.array([[0, 0, 0.002, 0]]))
expected = 1 - grasping.WEIGHT / (2 * grasping.FRICTION * grasping.GRIP_FORCE)
np.testing.assert_allclose(margin, expected, atol=0.02)

# %% [markdown]
# ## Choosing
#
# Draw candidates that close along the normal at random points of the mean shape. With samples $S_1 \dots S_K$, choose
#
# $$ g^\star = \arg\max_g\ \frac1K \sum_k \big[\,m(g, S_k) > 0\,\big] , $$
#
# and break ties by the mean margin. With the mean shape as the only sample, this is the grasp of the largest margin.

# %%
grasps = sample_grasps(mean, np.random.default_rng(0))
margins = np.array([compute_margins(sample, grasps) for sample in samples])
share = np.mean(margins > 0, axis=0)
robust, nominal = select_grasp(margins), compute_margins(mean, grasps).argmax()
assert share[robust] == share.max()

# %% tags=["hide-input"]
figure, axes = plt.subplots(1, 2, figsize=(7.5, 4), sharex=True, sharey=True)
for ax, index, name, color in zip(
    axes, (nominal, robust), ("the mean", "the samples"), (PAPER, ESTIMATE), strict=True
):
    height = grasps[index, 2] + 0.003
    for count, sample in enumerate(samples):
        draw_slice(ax, sample, height, color=CONTACT, lw=0.7, label=None if count else "samples")
    draw_slice(ax, step.truth, height, color=TRUTH, lw=2, label="truth (simulated)")
    draw_jaws(ax, grasps[index], color=color)
    title = f"Planned on {name}: holds on {share[index]:.0%}\nsection at z = {1000 * height:.0f} mm"
    ax.set(xlabel="x (mm)", title=title)
axes[0].set_ylabel("y (mm)")
figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
plt.show()

# %% [markdown]
# ## Lifting
#
# The margin is only a model. The test is Drake's, with the true object and compliant jaws: descend, close, lift and hold.
# This is the grasp that was planned on the samples.

# %% tags=["hide-input"]
height, motion = lifting.simulate_lift(step.truth, grasps[robust])
frames = {round(frame[0], 2): frame for frame in motion[4::10]}
flipbook(
    lambda time: draw_lift(step.truth, grasps[robust], frames[time]),
    labels={"time": "time (s)"},
    start={"time": max(frames)},
    time=frames,
)

# %% [markdown]
# ## On unseen objects

# %% tags=["remove-input"]
lifted = table.pivot(index="seed", columns="arm", values="is_lifted")
names = {"samples": "the samples", "mean": "the mean shape", "truth": "the truth"}
families = table.pivot_table("is_lifted", "arm", "object", "sum")[list(grasp_trials.FAMILIES)]
rows = []
for arm, name in names.items():
    low, high = stats.binomtest(lifted[arm].sum(), len(lifted)).proportion_ci(method="wilson")
    rate = f"{lifted[arm].sum()} of {len(lifted)}"
    rows.append([name, rate, f"{low:.0%} to {high:.0%}", *families.loc[arm]])
wins, losses = (
    (lifted["samples"] > lifted["mean"]).sum(),
    (lifted["samples"] < lifted["mean"]).sum(),
)
p_value = stats.binomtest(wins, wins + losses).pvalue if wins + losses else 1.0
planned = table[table.arm == "samples"]
is_confident = planned.predicted > 0.5
say(f"""
The objects come from five generators in turn, with seeds {lifted.index.min()} to {lifted.index.max()}, on which nothing
was tuned. Each gets {grasp_trials.ACTION_COUNT} actions of two fingers, with no shape class, which leaves a median exact bCH of
{1000 * planned.exact_bch.fillna(np.inf).median():.1f} mm. The planner has {grasp_trials.SAMPLE_COUNT} samples, and knows the weight and
the friction. A lift of {1000 * lifting.LIFT_HEIGHT:g} mm succeeds if the whole object ends at least
{1000 * lifting.MIN_LIFTED_HEIGHT:g} mm above the table. An exploration that stops with an error counts as a failure
({(planned.status == "stopped").sum()} did).

{markdown(["Planned on", "Lifted", "95% interval", *families.columns], rows)}

{origin}

The samples succeed where the mean fails on {wins} of the objects, and the reverse happens on {losses}. A sign test gives
$p$ = {p_value:.2f}, so {"the difference is significant" if p_value < 0.05 else "this many objects do not show that either is better"}.
The truth's failures are those of the margin's model, or of objects that this gripper cannot hold.

The samples also give a forecast. Where the chosen grasp held on more than half of them, it lifted
{planned.is_lifted[is_confident].sum()} of {is_confident.sum()} objects. Elsewhere it lifted
{planned.is_lifted[~is_confident].sum()} of {(~is_confident).sum()}.
""")

# %% [markdown]
# ## Exercises
#
# **1. The puzzle.** Take the widths to be Gaussian. How likely is each grasp to fit, and how often would 12 samples miss
# the risk of the first altogether?

# %% tags=["solution"]
fits = stats.norm.cdf(70, loc=[55, 64], scale=[10, 1])
print(
    f"They fit with probability {fits.round(3)}; 12 samples all fit {fits[0] ** 12:.0%} of the time."
)

# %% [markdown] tags=["solution"]
# A few samples reject only the grasps that fail often.

# %% [markdown]
# **2. The winner's curse.** The chosen grasp's share is the largest of many noisy shares, so it is optimistic. Measure that:
# choose on half of the samples, and score on the other half.

# %% tags=["solution"]
rng, scores = np.random.default_rng(0), []
for _ in range(50):
    halves = np.split(rng.permutation(margins), 2)
    scores.append([np.mean(half[:, select_grasp(halves[0])] > 0) for half in halves])
print(
    "On the samples that chose it: {:.0%}. On the others: {:.0%}.".format(*np.mean(scores, axis=0))
)
