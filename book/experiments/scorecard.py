# %% [markdown]
# # Scorecard
#
# > **Takeaway.** The paper's EIG curve on cuboids reproduces, and on Platonic solids we end below its
# > curves. EIG reaches a given error sooner than random, but its significant advantage at step 5 on
# > cuboids does not reproduce. The hardware cannot be tested here.
#
# The [last part](../method/problem.py) derived a method and ran it once. One run shows little, so
# this part repeats the paper's experiments on many objects. Their main question is whether planning
# pays: does choosing each action by [expected information gain](../method/information.py) (EIG)
# beat choosing its angles at random?
#
# This page is the summary, and the next five hold the evidence. Each claim of
# {cite:t}`gordon2025active` stands here beside our figure. The figures and the verdicts are
# computed from the [stored tables](../reference/experiments.py#stored-tables) as this page is
# built, with no trial left out. Three things qualify them all.
#
# - **Our source is second-hand.** We could open only the paper's beginning. Its claims and protocol
#   come from a summary of it, and its constants from the authors' public code. So do its curves: the
#   plotted means and intervals are in `DAIRLab/dair_pll` at commit `38e9d66b`.
# - **The step sizes are ours.** With [the authors' likeliest constants](constants.py), our
#   implementation does as well on Platonic solids, and worse on cuboids.
# - **Everything is simulated**, in Drake.
#
# ## How a claim is judged
#
# A *trial* is one exploration of one random object, which its *seed* decides, and N counts the
# trials of each policy. Errors are the mean [paper
# bCH](../method/problem.py#how-wrong-is-an-estimate) in millimetres, with 95% intervals in
# brackets.
#
# - The paper's step 0 is the first touch, so its step 5 is our action 6.
# - An error is *consistent* with the paper's if the two means differ by less than their 95%
#   half-widths added in quadrature. A whole curve must be consistent at every action. A lower error
#   than the paper's is also a failure to reproduce it.
# - "Less" and "better" need an interval or a test to support them. A test's *p* is the chance of so
#   large a difference if the policies were equally good. Testing after every action gives luck
#   several tries, so p is multiplied by the number of tests: *Bonferroni's correction*.
# - A lead in actions must have an interval that excludes 0 and contains the lead of the paper's curves.
#
# These rules are ours, and were written with earlier trials of the same seeds in view.
#
# ## Cuboids
#
# From [the cuboid experiment](cuboids.py), which `tactex run cuboids -p size full` repeats. At the
# paper's N = 10, with its test:

# %% tags=["remove-input"]
from book.experiments import claims, reports
from book.experiments.reports import show_table
from book.experiments.running import stored
from book.kit import say

show_table(claims.score_cuboids(stored("cuboids"), trials=10))

# %% [markdown]
# At N = 30, with a *paired* test, which compares the two policies object by object:

# %% tags=["remove-input"]
show_table(claims.score_cuboids(stored("cuboids"), trials=30))

# %% [markdown]
# Our EIG curve is the paper's; [the two are overlaid](cuboids.py#every-trial) with their intervals.
# Our random policy does better than theirs in the last actions, and by action 6 both policies are near
# the measure's floor, so no advantage is left to find. What holds is weaker than the claim: [EIG is
# ahead on the way there](cuboids.py#why-the-advantage-is-hard-to-show).
#
# ## Platonic solids
#
# From [the Platonic experiment](platonic.py), which `tactex run platonic -p size full` repeats. At
# N = 10, which we take to be the paper's here too:

# %% tags=["remove-input"]
show_table(claims.score_platonic(stored("platonic"), trials=10))

# %% [markdown]
# At N = 30:

# %% tags=["remove-input"]
show_table(claims.score_platonic(stored("platonic"), trials=30))
outside = stored("platonic").query("action == 9").groupby("arm").centroid_inside
lost, count = outside.size() - outside.sum(), outside.size()
say(
    "The paper excludes one random trial, whose estimated centroid left the object. After the last "
    f"action, ours is outside it in {lost['random']} of {count['random']} random trials and "
    f"{lost['EIG']} of {count['EIG']} with EIG."
)

# %% [markdown]
# Where [our curves](platonic.py#every-trial) differ from the paper's, they are lower. With thirty
# trials, EIG has less variance and a lead over random, though both effects are smaller than in the
# paper's curves. Ten trials show neither. The spread comes [partly from the solids
# themselves](platonic.py#solid-by-solid), whose mix in the paper we do not know.
#
# ## Hardware
#
# There is no robot here. The figures are from [a simulated stand-in](rig_protocol.py), at the paper's
# N = 6, and neither support nor contradict what happened on theirs.

# %% tags=["remove-input"]
show_table(claims.score_hardware(stored("rig_protocol")))

# %% [markdown]
# Nor can we test their fingers' position error of 3 to 5 mm, which is an input to our stand-in, or
# their reference pose from FoundationPose.
#
# ## The reasons for the design
#
# These come with no figures, so we test them by [ablation](ablations.py): change one thing, and
# explore the same ten cuboids again. The ratio is of exact errors after five actions, so above 1
# means that the change did harm. Ten trials can only show a large effect: "not reproduced" means
# that we did not find one, and the last two rows pass because we did not.

# %% tags=["remove-input"]
show_table(claims.score_design())

# %% [markdown]
# In the paper's setting the object hardly moves, and the simulator has few cliffs to fall from.
# Where it slides, the violation loss is clearly better. The warm start alone is worse than both
# starts, though the simulated start alone is not.
#
# ## Differences from the paper
#
# The loss and its weights, the likelihood's constants, the limit on epochs, the patience, the two
# starts, the replacement of buried vertices and CEM's counts are those of the authors' late
# commits. What follows is every difference that we know of.
#
# ### Step sizes
#
# Their code runs AMSGrad at one rate on every state. The loss charges very little for an object that
# drifts, so at that rate our fit may explain a touch by sliding a too-small cuboid to meet the finger.
# We keep the loss and the optimiser, and change how it steps: all poses first move as one while the
# whole shape grows, single poses are let loose slowly, a vertex's coordinates share a step size, and
# faint gradients on the shape are damped. Growth also acts as a prior, since untouched sides grow
# with touched ones. All this was tuned on other seeds.

# %% tags=["remove-input"]
constants = stored("constants")
cuboid_ratio, platonic_ratio = (
    reports.interval(
        reports.change(constants, f"{name}, figure constants", f"{name}, our step sizes"), tuple, 2
    )
    for name in ("cuboids", "Platonic solids")
)
say(
    "With [the constants that probably made their figures](constants.py) in place of ours, the "
    f"exact error is {cuboid_ratio} times as large on cuboids, and {platonic_ratio} times on Platonic "
    "solids. So our step sizes do not make a stronger method in general. On cuboids they bring our "
    "implementation to the curve that the authors report, perhaps by making up for a detail that we lack."
)

# %% [markdown]
# ### Other differences that can change the results
#
# | | The paper, or its code | Here |
# |---|---|---|
# | Inertia | The cuboid's is 12 times a solid box's | A uniform solid's; in a fit, that of the last estimate |
# | Weights and CEM's counts | [Three sets](constants.py), of which the two earlier ones probably made the figures | The late set |
# | Friction | An object's coefficient of 0.1 at the figures' commits; later 0.46 combined for cuboids, 0.57 for an octahedron | 0.46 for all |
# | Fingertip radius | At the figures' commits, 15.75 mm for cuboids and 5 mm for polytopes | 10 mm |
# | Simulation | Drake at 1 kHz, seen at 30 Hz, for 1 to 1.5 s | The same, for 1.25 s, with our own contact parameters and finger controller |
# | Platonic solids | Which, and how often, we do not know | The five in turn |
# | Excluded trials | One | None |
# | An action that misses | All its samples are data | Its last 12 samples are data |
# | After the last contact | All that was recorded | 8 samples |
# | Between actions | Each begins and ends at rest | Each begins at rest |
# | A polytope's vertices | They move at 10⁻³, and all are recentred in every epoch | They move at 2·10⁻⁴, and are never recentred |
# | Buried vertices | Replaced in every epoch | In every tenth |
# | A polytope's contacts with the table | Four | Three |
# | CEM's Gaussian | A full covariance | A diagonal one |
# | First polytope | 20 points on a 1 cm sphere | The same, with three placed as feet |
# | First pose | Within 2 cm of the centre | The same, but moved to the first touch if over 6 cm from it |
# | Second start | The first shape, with a simulated trajectory | The same, set where the last fit began |
# | Penetration term | Squared in the paper, linear in the code | Linear |
# | Resting term | At the last step in the paper, at every step in the code | At every step; it also keeps three vertices on the table |
# | Least half-length | Not known | 2 mm |
# | Variance of a normal | Their information is twice what their loss implies | Their loss's, in both |
# | Ridge on the information | 10⁻³, in its own units | 1, in prior spreads of 1 cm and 0.5 rad; [an ablation](ablations.py#the-ridge) tries 10⁻³ |
# | Imagined actions | Their simulator | Ours: convex steps at 30 Hz, with compliant fingers |
# | Elevation | ±2π/5 in the summary, −π/6 to 2π/5 in the code | The code's, raised where a finger would start too low; so on low objects, level at least |
# | Aim and start | The estimated centroid, from 0.12 m | The same, raised to the least height; farther out for a large or distant estimate |
# | Fingertips | Any convex shape in the method, spheres in the experiments | Spheres |
#
# ### Differences that should not
#
# | | The paper | Here |
# |---|---|---|
# | The inner problem | cvxpylayers | Our interior-point solver in JAX, [checked against it](../benchmarks/solver.py) |
# | Distances and normals | Through JAXopt | In closed form, checked against it |
# | Sliding speed at rest | Smoothed | Smoothed at 0.1 mm/s |
# | EIG | Up to a factor | In nats |
