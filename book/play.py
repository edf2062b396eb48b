# %% [markdown]
# # Play against the planner
#
# > **Takeaway.** A good touch lands on what is least known. Three actions can fix a cuboid, but
# > only if hardly a finger is wasted.
#
# You and the planner each get a copy of the same simulated cuboid, and the same estimator. All
# that differs is who chooses the touches. On each turn you give two angles for each finger: how far
# it *turns* about its own side of the table, and how far it *tilts* to come from above. It then
# heads for the centre of your estimate. After three turns the smaller error wins.
#
# ## A sample game
#
# Here is a player who comes straight in from both sides every time. In each picture the dark
# outline is the truth, which is revealed at the end. The surface is the estimate: blue where it is
# sure, and red where it is guessing.

# %%
from book.game import Game

game = Game(seed=2)
for _ in range(3):
    game.touch((0, 0), (0, 0))  # each finger's turn and tilt, in degrees
game.board()
# %% [markdown]
# Repeating a touch says little that is new, and a level finger never learns the height. To do
# better you must keep track of what you do *not* know, and aim at that. [The
# method](method/problem.py) is how a robot does both.
#
# ## Your turn
#
# The game simulates each touch as you make it, so it needs a running Python kernel. Open this page
# with `make lab`, or download it as a notebook, and run this cell to get the controls. Change the
# seed for another cuboid, or try `Game("hull", "polytope", turns=6)`, whose object has many faces.

# %% tags=["remove-output"]
from book.game import Game

Game(seed=3).controls()

# %% [markdown]
# ## Exercises
#
# **1. A fixed plan.** Without looking at any data, write down three turns that should do well on
# any cuboid. What can the planner do that your plan cannot?

# %% [markdown] tags=["solution"]
# Spread the directions: turn both fingers one way, then the other way, then send one from above.
# (Two from above would have to stop short, to keep clear of each other.) On a cuboid such a plan can
# match the planner, and [sometimes wins](experiments/swaps.py#what-the-planner-adds). But it cannot
# notice that a finger met an edge or a face already known, nor return to the face that it missed.

# %% tags=["solution"]
game = Game(seed=2)
game.touch((-45, 0), (-45, 0))
game.touch((45, 0), (45, 0))
game.touch((0, 70), (0, 0))
game.board()
