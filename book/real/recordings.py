# %% [markdown]
# # From an arm's recording to a mesh
#
# > **Takeaway.** An arm records a flange's pose and a biased force, not touches. The motion itself
# > shows the rest: the bias is the force that stays constant while the probe turns, and the right
# > frame is the one in which the force opposes each approach.
#
# ## A puzzle
#
# A wrist sensor reads 3.8 N with nothing touching it. You subtract that, and call anything above
# 0.5 N a contact. Half a minute later the probe is in the air, and "in contact". Why? And what
# could tell you the sensor's zero, without a flag that says when it is free?
#
# [The last chapter](own_logs.py) started from a table with a `contact` column. This one starts from
# what a Universal Robots arm writes through its Real-Time Data Exchange (RTDE). The recording is
# **simulated**: a 5 mm ball, 12 cm beyond the flange, probes a clamped, upturned cup.

# %% tags=["remove-cell"]
import matplotlib.pyplot as plt
import numpy as np
from scipy.spatial.transform import Rotation

import tactex
from book.kit import flipbook, say
from book.real.probing import make_cup, simulate_recording
from tactex.plots.style import CONTACT, ESTIMATE, MUTED, PAPER, TRUTH
from tactex.scene import Fingers, Object, Recording
from tactex.shapes.measures import exact_bch

# %%
recording = simulate_recording(touch_count=24)
recording.to_csv("rtde.csv", sep=" ", index=False, float_format="%.5f")
print(recording.iloc[:3, :10].T.round(4).to_string(header=False))

# %% [markdown]
# The scene gives the ball's radius and its centre in the flange's frame. Nothing else is needed,
# here or on the command line: `tactex fit rtde.csv --scene scene.toml --mesh cup.obj`. A ROS bag
# goes in the same place.

# %%
scene = tactex.Scene(fingers=Fingers(radius=0.005, tip=(0, 0, 0.12)), object=Object(fixed=True))
log = tactex.read_log("rtde.csv", scene)
print(log, *log.notes, sep="\n")

# %% [markdown]
# ## Where the ball is
#
# With the flange at position $p$ and orientation $R$, the ball's centre is $r = p + R\,r_\text{tip}$.
# If poses and forces come at different times, as in a bag, the pose is first interpolated to the
# time of each force.

# %%
time = recording.timestamp.to_numpy()
pose = recording.filter(like="pose").to_numpy(copy=True)
measured = recording.filter(like="force").to_numpy()[:, :3]
rotation = Rotation.from_rotvec(pose[:, 3:])
centre = pose[:, :3] + rotation.apply(scene.fingers.tip)

onset_times = [action.time[action.contact.argmax()] for action in log.actions]
onsets = np.searchsorted(time, np.array(onset_times) - 1e-4)
expected = [action.position[action.contact][0] for action in log.actions]
assert np.allclose(centre[onsets], expected, atol=1e-4)

# %% [markdown]
# ## When it touches
#
# The sensor reads $\tilde f = f + b(t) + \varepsilon$: the contact force, a *bias* and noise. The
# bias *drifts* as the sensor warms, which answers the first half of the puzzle.
#
# A contact force cannot stay the same while the probe backs away and turns a corner. So wherever the
# reading is constant along a path that turns, it is the bias. `read_log` takes a running median
# over those stretches, and over any other readings that agree with them, and interpolates across
# the rest. The noise $\sigma$ comes from differences between nearby samples, in which the bias
# cancels. A touch must then reach $7\sigma$, and lasts while the force exceeds half of that. This
# *hysteresis*, with a median filter of 20 ms, keeps one touch from being read as several.
#
# The widget compares that with zeroing the sensor once.


# %% tags=["hide-input"]
def draw(drift, noise):
    table = simulate_recording(touch_count=8, noise=noise, drift=drift)
    seconds, force = table.timestamp - 8000, table.filter(like="force").to_numpy()[:, :3]
    magnitude = np.linalg.norm(force - force[:50].mean(axis=0), axis=1)
    found = tactex.log_table(tactex.read_log(table, scene))
    is_contact, is_above = found.contact == 1, magnitude > 7 * noise
    _, (top, bottom) = plt.subplots(2, 1, figsize=(7, 4), sharex=True, sharey=True)
    top.plot(seconds, magnitude, color=MUTED, lw=0.7)
    top.plot(seconds[is_above], magnitude[is_above], ".", ms=3, color=PAPER)
    top.set(title="Zeroed once: readings above 7σ", ylabel="force (N)", ylim=(-0.2, 6))
    unbiased = np.linalg.norm(found[["fx", "fy", "fz"]], axis=1)
    for points, color in ((~is_contact.fillna(False), MUTED), (is_contact.fillna(False), CONTACT)):
        bottom.plot(found.time[points] - 8000, unbiased[points], ".", ms=3, color=color)
    title = f"read_log: {found.action[is_contact].nunique()} of 8 touches, each with its approach"
    bottom.set(title=title, xlabel="time (s), simulated", ylabel="force (N)")


flipbook(
    draw,
    labels={"drift": "drift (N/s)", "noise": "noise σ (N)"},
    drift=[0, 0.03, 0.1],
    start={"noise": 0.05},
    noise=[0.05, 0.2],
)

# %% [markdown]
# ## Which way the force points
#
# Drivers disagree on whether the force is in the base's frame or the tool's, and on whether it acts
# on the probe or on the object. But the force on the probe always opposes the motion that made the
# contact. So score each convention by the mean cosine between its force and the reversed approach.

# %%
retreat = centre[onsets - 30] - centre[onsets]
force = measured[onsets + 15] - measured[onsets - 30]  # the bias cancels
for frame, candidate in {"base": force, "tool": rotation[onsets].apply(force)}.items():
    lengths = np.linalg.norm(candidate, axis=1) * np.linalg.norm(retreat, axis=1)
    score = np.mean(np.vecdot(candidate, retreat) / lengths)
    print(f"{frame} frame: {score:+.2f}, and {-score:+.2f} with the sign reversed")

# %% [markdown]
# `read_log` does the same, and says so when the answer is not the format's usual one.

# %%
names = [f"actual_TCP_force_{index}" for index in range(3)]
reversed_recording = recording.copy()
reversed_recording[names] = -rotation.inv().apply(measured.copy())
reversed_log = tactex.read_log(reversed_recording, scene)
assert np.allclose(reversed_log.actions[0].force[-4], log.actions[0].force[-4], atol=0.3)
print(reversed_log.notes[-1])

# %% [markdown]
# ## The mesh
#
# Each touch, with the straight approach before it, is now one action of an ordinary touch log.

# %%
estimate = tactex.Explorer(scene).tell(log)
estimate.mesh().export("cup.obj")
error = exact_bch(estimate.mesh(), make_cup())

# %% tags=["hide-input"]
_, axes = plt.subplots(1, 2, figsize=(7, 3.6))
for mesh, style in (
    (make_cup(), {"color": TRUTH, "lw": 2.5}),
    (estimate.mesh(), {"color": ESTIMATE}),
):
    for ax, normal, plane in zip(axes, ([0, 0, 1], [0, 1, 0]), ([0, 1], [0, 2]), strict=True):
        section = mesh.section(normal, [0, 1e-4, 0.025])
        ax.plot(*1000 * section.vertices[section.vertex_nodes][..., plane].T, **style)
axes[0].set(aspect="equal", title="Section at z = 25 mm", xlabel="x (mm)", ylabel="y (mm)")
axes[1].set(aspect="equal", title="Section at y = 0", xlabel="x (mm)", ylabel="z (mm)")
handles = [axes[0].lines[0], axes[0].lines[-1]]
plt.gcf().legend(handles, ["truth (simulated)", "estimate"], loc="outside lower center", ncols=2)
say(
    f"From {len(log)} touches the exact bCH is {1000 * error:.2f} mm, and the 90% bound is "
    f"{1000 * estimate.error_bound(0.9):.2f} mm."
)

# %% [markdown]
# ## Touch the table
#
# A wrong `fingers.tip`, or a table that is not at $z = 0$, looks like a taller or shorter object.
# One touch on the table, beside the object, checks both. `read_log` leaves it out of the fit, and
# refuses the recording if the heights disagree.

# %%
print(tactex.read_log(simulate_recording(8, table_height=0.0), scene).notes[-1])
try:
    tactex.read_log(simulate_recording(8, table_height=-0.004), scene)
except tactex.InputError as refusal:
    print(refusal)

# %% [markdown]
# The [file formats](../reference/file_formats.md#recording) page lists the formats, and the scene's
# keys for other headings, topics and frames.
#
# ## Exercises
#
# **1. A tie.** The tool points straight down, and every touch comes from above. Which two
# conventions get the same score? What breaks the tie?

# %% [markdown] tags=["solution"]
# The tool's $z$ axis is the base's $-z$, so an upward force in the base frame is also an upward
# force when it is read in the tool frame with its sign reversed. The two differ only in friction's
# share. A few touches from different sides break the tie, as does `recording.force_frame`. An RTDE
# table or a bag implies a frame; any other table is refused as ambiguous.

# %% tags=["solution"]
upward = np.array([0.0, 0.0, 1.0])
print(upward, (-rotation[0].apply(upward)).round(2))

# %% [markdown]
# **2. A high threshold.** The contact has a stiffness of 20 kN/m. A touch starts at half of
# `recording.contact_threshold`. Predict how deep the ball is at its first contact if that is 2 N.

# %% [markdown] tags=["solution"]
# At 1 N it is 0.05 mm deep, and it moves a little farther before the next sample. A stiff probe
# tolerates a high threshold, and a soft finger does not: at 200 N/m the depth would be 5 mm.

# %% tags=["solution"]
cautious = scene.model_copy(update={"recording": Recording(contact_threshold=2.0)})
first_contacts = [
    each.position[each.contact][0] for each in tactex.read_log(recording, cautious).actions
]
_, distance, _ = make_cup().nearest.on_surface(first_contacts)
print(f"median depth: {1000 * np.median(0.005 - distance):.2f} mm")
