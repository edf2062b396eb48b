# %% [markdown]
# # The cross-entropy method
#
# > **Takeaway.** To maximise a rough function of a few variables, try many points, and try again
# > near the best of them.
#
# ## A puzzle
#
# You have tried 70 approaches, and kept the 20 with the most [information](information.py). Half of
# them come from the front of the box, and half from the back. Should you now run their average?
#
# No: the average points straight at the face that you have already touched.
#
# The last chapter gave each action a score. What remains is to find a high one, in a landscape with
# several peaks, quickly enough that the robot is not kept waiting.

# %% tags=["remove-cell"]
import matplotlib.pyplot as plt
import numpy as np
from scipy.interpolate import RegularGridInterpolator

from book.kit import flipbook, say
from book.method.example import gain_map, touched_box
from book.method.figures import gain_picture
from tactex.planning import cem
from tactex.plots.style import ESTIMATE, MUTED, PAPER

azimuths, elevations, gains = gain_map(touched_box(), actions=1)
score = RegularGridInterpolator((azimuths, elevations), gains)
low, high = np.transpose([azimuths[[0, -1]], elevations[[0, -1]]])

# %% [markdown]
# ## The method
#
# The gain of an action comes from a contact simulation, so it has the
# [plateaus and cliffs](simulator.py) that make gradients useless. But an action has only four
# angles, and a batch of simulations costs little. That suits a method that only samples.
#
# The *cross-entropy method*, or CEM {cite:p}`deboer2005tutorial`, keeps a probability distribution
# $\pi$ over actions, and improves it in *rounds*:
#
# 1. Draw a batch of actions from $\pi$, and score each.
# 2. Keep the best few, the *elites*.
# 3. Replace $\pi$ by the Gaussian that best imitates the elites.
#
# "Best imitates" means the least cross-entropy, which is the average of $-\ln\pi$ over the elites.
# In other words, it is the Gaussian that makes them most likely:
#
# $$ \pi \leftarrow \operatorname*{arg\,min}_{\pi'} \ -\sum_{a\,\in\,\text{elites}} \ln\pi'(a). $$
#
# For one angle, with mean $\bar a$ and spread $s$, each elite adds $\ln s + (a - \bar a)^2/2s^2$ to
# that sum. Set the two derivatives to zero, and $\bar a$ and $s$ are simply the elites' own mean
# and standard deviation. So the search narrows by itself where the elites agree, and stays wide
# where they do not.
#
# The paper starts from the uniform distribution, and ends by picking one elite at random, which
# avoids the puzzle's trap. The authors' code uses 70 samples, 20 elites and 2 rounds. Here each
# angle has its own spread, and draws are clipped to the bounds.


# %%
def cross_entropy(score, rng, samples=70, keep=20, rounds=2):
    actions = rng.uniform(low, high, (samples, 2))
    for _ in range(rounds):
        elites = actions[np.argsort(-score(actions))[:keep]]
        draws = rng.normal(elites.mean(axis=0), elites.std(axis=0), (samples, 2))
        actions = np.clip(draws, low, high)
    return elites


*_, last = cem.rounds(score, low, high, np.random.default_rng(0), cem.Budget())
np.testing.assert_allclose(cross_entropy(score, np.random.default_rng(0)), last.elites)

# %% [markdown]
# To keep it visible, `score` here is the last chapter's map of two angles, after one squeeze. The
# white dots are a round's draws, and the orange ones its elites. Step through the rounds with 20
# elites, and then with 5 and with 40.

# %% tags=["hide-input"]
histories = {
    keep: list(cem.rounds(score, low, high, np.random.default_rng(0), cem.Budget(70, keep, 6)))
    for keep in (5, 20, 40)
}


def draw(number, keep):
    ax, this = plt.gca(), histories[keep][number - 1]
    gain_picture(ax, azimuths, elevations, gains, vmin=0)
    ax.plot(*np.degrees(this.candidates).T, ".", color="white")
    ax.plot(*np.degrees(this.elites).T, "o", color=PAPER, mec="white")
    ax.set_title(f"the elites average {this.scores[:keep].mean():.1f} nats")


labels = {"number": "round", "keep": "elites"}
flipbook(draw, labels, {"number": 1, "keep": 20}, number=range(1, 7), keep=list(histories))

# %% [markdown]
# ## How many rounds?
#
# Few elites close in fast, on whichever peak they happen to find. Many elites keep several peaks
# alive, and hardly close in at all. The curve shows the gain of the action finally picked, over 200
# runs with the authors' counts. Zero rounds is the paper's baseline: a uniformly random action.

# %% tags=["hide-input"]
rng = np.random.default_rng(1)
picked = [score(rng.uniform(low, high, (200, 2)))] + [
    score([cem.maximise(score, low, high, rng, cem.Budget(rounds=rounds)) for _ in range(200)])
    for rounds in range(1, 7)
]
worst, typical, best = np.percentile(picked, [10, 50, 90], axis=1)
plt.fill_between(range(7), worst, best, color=ESTIMATE, alpha=0.2, label="10th to 90th percentile")
plt.plot(typical, "o-", color=ESTIMATE, label="median")
plt.axhline(gains.max(), color=MUTED, label="the map's peak")
plt.gca().set(xlabel="rounds", ylabel="EIG of the pick (nats)", ylim=(0, None))
plt.legend(loc="lower right")
say(
    f"The median pick gains {typical[0]:.1f} nats at random, {typical[2]:.1f} after two rounds and "
    f"{typical[6]:.1f} after six. The peak is {gains.max():.1f}."
)

# %% [markdown]
# Two rounds are not a careful optimisation, and need not be. The map comes from one uncertain guess
# at the object, so its sharpest peaks are its least trustworthy features. What matters is to avoid
# the faces that are already known.
#
# We now have every piece, and the [next chapter](loop.py) joins them.
#
# ## Exercises
#
# **1. The puzzle.** Let the gain be $|\text{azimuth}|$. Compare the mean of the last elites with a
# random one of them.

# %% tags=["solution"]
elites = cross_entropy(lambda actions: np.abs(actions[:, 0]), np.random.default_rng(0))
print(f"gain of their mean:   {abs(elites[:, 0].mean()):.2f}")
print(f"gain of a random one: {np.abs(elites[:, 0]).mean():.2f} on average")

# %% [markdown]
# **2. A simpler rival.** Spend the same 140 simulations on uniform draws, and take the best. Does it
# beat two rounds of CEM on this map? Would it with more fingers?

# %% [markdown] tags=["solution"]
# With two angles it does, since 140 points cover a square well, and it takes the best where CEM takes
# a random elite. But the same coverage of $k$ angles needs $12^k$ points. Refitting the distribution
# pays off as the dimension grows, and with more rounds.

# %% tags=["solution"]
rival = score(rng.uniform(low, high, (200, 140, 2))).max(axis=1)
print(f"best of 140: {np.median(rival):.1f} nats; CEM: {typical[2]:.1f} nats")
