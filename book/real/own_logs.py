# %% [markdown]
# # Your own log, and a real one
#
# > **Takeaway.** A table of finger positions, contact flags and forces is enough, even from one finger
# > that never leaves one height. The estimate then says what it could not see.
#
# Our touches so far were simulated, and our own planner chose them. A real recording was made for
# another purpose, lacks columns that we would like, and has faults that nobody put there on
# purpose. This chapter fits one, and then shows the mistakes that you are most likely to make with
# yours. If your log is an arm's raw recording, with no contact flag, see [the next
# chapter](recordings.py).
#
# ## A real robot pokes a triangle
#
# {cite:t}`zhou2016convex` had a robot poke a right triangle, with 150 mm legs, fifty times from all
# sides. Each poke slides and turns it. Their
# [recording](https://github.com/robinzhoucmu/PlanarManipulationToolBox) (Apache-2.0) has no
# normals, only the force on the finger, which friction bends away from the normal. The finger stays
# at one height, so we can find only the outline there. Motion capture gives the truth, which we use
# only to score.
#
# To run this page on the recording, set the environment variable `TACTEX_POKES` to a folder that holds
# `exp_08_18_1435_50.txt`, or to `download` to fetch it from the authors' repository.

# %% tags=["parameters", "remove-cell"]
output = ""  # a folder for the result

# %% tags=["remove-cell"]
import time
from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import trimesh

import tactex
from book.benchmarks.record import load, markdown, store
from book.better.example import outline, scripted
from book.kit import say
from book.real.pokes import HEIGHT, LEG, disagreement, find_recording, read_recording, section_bch
from tactex.plots.style import ESTIMATE, TRUTH
from tactex.scene import Fingers, Object

# %%
scene = tactex.Scene(fingers=Fingers(radius=0.0001), object=Object(mass=1.518))


def fit(log, truths, first, last):
    began = time.perf_counter()
    estimate = tactex.Explorer(scene).tell(log[first:last])
    score = section_bch(estimate.mesh(), truths[last - 1])
    row = {"first": first + 1, "last": last, "bch": score, "seconds": time.perf_counter() - began}
    return estimate, row


# %% tags=["hide-input"]
if recording := find_recording():
    log, truths = read_recording(recording)
    spans = [(0, 50), (0, 40), (5, 45), (10, 50), (0, 30), (10, 40), (20, 50)]
    estimates, rows = zip(*(fit(log, truths, *span) for span in spans), strict=True)
    scores = pd.DataFrame(rows).assign(disagreement=disagreement(log, truths))
    # In the triangle's own frame, so that the stored outline holds none of the recording.
    corners = truths[-1].vertices[truths[-1].vertices[:, 2] == 0] @ [1, 1j, 0]
    right, *others = corners[np.argsort(np.abs(corners - corners.mean()))]
    turn = (sum(others) - 2 * right) / (LEG * (1 + 1j))
    samples, _ = trimesh.sample.sample_surface(estimates[0].mesh(), 20_000, seed=0)
    points = (samples[np.abs(samples[:, 2] - HEIGHT) < 1e-3] @ [1, 1j, 0] - right) / turn
    edge = pd.DataFrame({"x": points.real, "y": points.imag})
    command = "TACTEX_POKES=download tactex run own_logs -p output data/pokes"
    store(scores, output, "scores", command), store(edge, output, "outline", command)
    origin = "\n\n".join(["*Fitted just now. The estimate's note:*", *estimates[0].notes])
else:
    (scores, origin), (edge, _) = load("pokes", "scores"), load("pokes", "outline")
    origin = f"**The recording is not here, so this is the stored result.** {origin}"

# %% tags=["remove-input"]
_, ax = plt.subplots(figsize=(4.6, 4.2), layout="constrained")
outline(ax, LEG * np.eye(3, 2, -1), color=TRUTH, lw=2.5, label="motion capture")
ax.plot(1000 * edge.x, 1000 * edge.y, ".", ms=3, color=ESTIMATE, label="by touch")
ax.set(aspect="equal", xlabel="x (mm)", ylabel="y (mm)", title="After fifty pokes")
ax.legend()
plt.show()
rows = [
    [f"{row.first}–{row.last}", f"{1000 * row.bch:.2f}", f"{row.seconds:.0f}"]
    for row in scores.itertuples()
]
say(markdown(["Pokes", "Exact bCH of the cross-section (mm)", "Seconds"], rows) + f"\n\n{origin}")
say(
    "The truth is a measurement too. At the end of a poke the finger is on the triangle, yet lies a "
    f"mean of {1000 * scores.disagreement[0]:.1f} mm from the outline that motion capture gives. "
    "The bCH counts such a gap twice."
)

# %% [markdown]
# The rows are stretches of one recording. The fit for logs without normals was developed on it, so
# they show that fit's stability and are no held-out test.
#
# ## What changes without normals
#
# A force is a poor normal, but it is the very thing that [the pushing model](../better/pushing.py)
# needs: with it, the object's shift and turn follow with no guess at friction. The faces must then
# come mostly from the contact *points*, since the force gives [only a loose
# normal](../better/sensors.py#three-kinds-of-sensor). With neither normals nor forces the estimator falls
# back on the direction of travel. Forces can also stand in for the contact flag: leave the `contact`
# column out, and `read_log` finds the sensor's bias and the touches.
#
# ## The usual mistakes
#
# The [file formats](../reference/file_formats.md) page says what a log needs. A log can be well formed
# and still contradict its scene. Here is a **simulated** one, spoilt in the four usual ways.

# %%
scene, log, _, _ = scripted(3, seed=0)
mistakes = {
    "Millimetres": lambda action: replace(action, position=1000 * action.position),
    "Normals point inwards": lambda action: replace(action, normal=-action.normal),
    "Heights from the floor": lambda action: replace(
        action, position=action.position + [0, 0, 0.7]
    ),
}
cases = {
    name: (scene, replace(log, actions=tuple(map(spoil, log.actions))))
    for name, spoil in mistakes.items()
}
cases["Diameter for radius"] = tactex.Scene(fingers=Fingers(radius=0.02), sensor=scene.sensor), log

messages = {}
for name, (stated, spoilt) in cases.items():
    try:
        tactex.Explorer(stated, "cuboid").tell(spoilt)
    except tactex.InputError as error:
        messages[name] = str(error)
assert messages.keys() == cases.keys()

# %% tags=["remove-input"]
say(markdown(["Mistake", "What tactex says"], messages.items()))

# %% [markdown]
# Some mistakes contradict nothing. A radius that is a little wrong shows only when a finger rolls over an
# edge; then the status is `poor fit` and a note gives the radius that the rolling implies. If the fingers
# only ever meet faces, the object just seems larger or smaller. Likewise, a table a few millimetres lower
# than the scene says looks exactly like a shorter object. So touch the table beside the object,
# [which checks its height](recordings.py#touch-the-table), or
# [find it by touch](../../hardware_notebooks/calibrate.py) first.
#
# ## Exercises
#
# **1. A mistake that nothing catches.** The table is 3 mm lower than you think, so every height in
# the simulated log is 3 mm too small. Predict what happens to the estimate, its status and its
# error bound.

# %% [markdown] tags=["solution"]
# The touches are exactly those of a box 3 mm shorter, and the fit finds that box. Neither the
# status nor the bound gives a warning, because both take the scene as true.

# %% tags=["solution"]
scene, log, _, _ = scripted(5, seed=0)
for drop in (0, 0.003):
    actions = tuple(replace(each, position=each.position - [0, 0, drop]) for each in log.actions)
    estimate = tactex.Explorer(scene, "cuboid").tell(replace(log, actions=actions))
    print(f"{estimate.shape}; {estimate.status}; bound {1000 * estimate.error_bound(0.9):.2f} mm")
