# %% [markdown]
# # From a simulator to a rig
#
# > **Takeaway.** A rig gives streams, not samples. Give each touch the pose of its own instant,
# > send commands that are safe to repeat, check every move before it leaves, and measure how fast
# > the rig really moves.
#
# A simulator hands over position and touch together, obeys every command, and can lift its fingers
# out of the world between actions. The *rig* of {cite:t}`gordon2025active`, a three-fingered
# TriFinger robot with [DenseTact](densetact.py) tips, does none of this. It broadcasts fingertip
# poses at 1 kHz and touch at 30 Hz over LCM, a network library that may lose any message. And it
# accepts one kind of command: *go there*, smoothly from rest to rest, in a fixed time. This chapter
# builds `execute(approach)` out of that, so that the explorer need not know the difference.
#
# This project had no rig, so the one here is **simulated**: Drake behind the same messages, with
# one in ten of them thrown away. [The reference](../reference/rig.md) says how to connect a real
# one. First we squeeze a box twice, and count the messages that arrived on each channel.

# %%
import numpy as np

import tactex
from tactex.experiments.rig import rig_scene, simulate
from tactex.files import new_folder
from tactex.robots.rig import Rig, read_lcm_log

scene = rig_scene()
bus, server = simulate(loss=0.1)
with Rig(bus, scene, folder=new_folder("runs", "squeeze")) as rig:
    rig.arm()
    for bearing in (-1.0, 1.0):
        out = np.outer([-1, 1], [np.cos(bearing), np.sin(bearing), 0])
        start, end = 0.08 * out + [0, 0, 0.023], 0.025 * out + [0, 0, 0.023]
        rig.execute(tactex.Approach(start, end, duration=1.0))
recording = read_lcm_log(rig.folder / "rig.lcm")
dict(recording.counts)

# %% tags=["remove-cell"]
import json

import pandas as pd

from book.kit import DATA, flipbook, say
from book.real.rig_figures import show_route, show_timing

# %% [markdown]
# ## A puzzle
#
# A finger closes in at 0.1 m/s and stops against the object. Its camera's clock is 50 ms slow, so
# every touch is stamped that much early. How wrong is the estimate? And if the clock is fast instead?
#
# The first contact is paired with where the finger was 50 ms before, which is up to 5 mm out in the
# air: far more than the [estimator's own error](../better/accuracy.py). A fast clock pairs it with
# a finger that is still pressing, and costs almost nothing, until the finger leaves. So a small
# test can pass with a bad clock, and the clock has to be checked directly.

# %% tags=["hide-input"]
flipbook(
    lambda error: show_timing(
        recording, server.surface, scene.fingers.radius, rig.log.actions[0], -error / 1000
    ),
    error=[-167, -133, -100, -67, -33, 0, 33, 67, 100, 133, 167],
    labels={"error": "touch clock ahead by (ms)"},
    start={"error": -100},
)

# %% [markdown]
# The check compares each touch's stamp with the newest pose's, as it arrives. That *lag* is the
# camera's delay less the offset of its clock. The two cannot be told apart, but a delay is never
# negative and seldom long, so a lag outside that range is refused. Inside it, only synchronised
# clocks help.
#
# ## One clock
#
# A touch log needs a position and a normal for the same instant, but the two streams tick
# separately. A touch stamped $t$ falls between two poses, stamped $t_0$ and $t_1$, a fraction
# $s = (t - t_0)/(t_1 - t_0)$ of the way. The finger's centre is $r = (1 - s)\,r_0 + s\,r_1$. The
# dome reports its normal in the fingertip's frame, so we need the fingertip's rotation $Q$ too. The
# logarithm of a rotation is its axis times its angle, so to turn at a steady rate we take the
# fraction $s$ of that:
#
# $$ Q = Q_0 \exp\!\big(s \log(Q_0^\top Q_1)\big), \qquad \hat n = Q\,C\,e_z . $$
#
# Here $C$ is the contact frame that the dome reports, whose third axis $C e_z$ is the normal.
# Averaging the two quaternions instead is a trap, because a quaternion and its negative are the
# same rotation and a robot may send either. A lost pose only widens the bracket.

# %%
from scipy.spatial.transform import Rotation

from tactex.robots.rig.wire import POSES, TOUCHES

poses, touches = recording.rows(POSES), recording.rows(TOUCHES)[:, 0]
touches = touches[touches["contact"]]
touch = touches[~np.isin(touches["utime"], poses["utime"])][0]  # its own pose was lost

later = np.searchsorted(poses["utime"], touch["utime"])
first, second = poses[later - 1], poses[later]
s = (touch["utime"] - first["utime"]) / (second["utime"] - first["utime"])
Q0, Q1 = (Rotation.from_quat(p["wxyz"][0].tolist(), scalar_first=True) for p in (first, second))
Q = Q0 * Rotation.from_rotvec(s * (Q0.inv() * Q1).as_rotvec())
r = (1 - s) * first["position"][0] + s * second["position"][0]
n = Q.as_matrix() @ touch["frame"][:3, 2]

rows = recording.table().set_index(["finger", "time"])
ours = rows.loc[(0, touch["utime"] / 1e6), ["x", "y", "z", "nx", "ny", "nz"]]
assert np.allclose(ours.to_numpy(float), [*r, *n], atol=1e-7)

# %% [markdown]
# ## Commands that are safe to repeat
#
# Nothing acknowledges a command. But the rig obeys a target only if its stamp differs from the
# previous one's, so we can send the *same* message every 20 ms for as long as the move lasts. The
# first copy to arrive starts the move and the rest do nothing. Loss then only delays a move a little,
# and since we record where the fingers were, never where they were told to be, the delay does no harm.
#
# An *older* stamp differs too, so a delayed copy of the previous command restarts the previous move.
# The next copy of the current command corrects that, which is why a stop is repeated as well.
#
# ## Getting there and away
#
# The estimator assumes that nothing touches the object between actions. Leaving is easy: go back
# along the line that the finger came by, and keep recording until it has let go. Reaching the next
# start is harder, since a straight line to it may run through an object whose shape we do not yet
# know. We do know a bound on its size. So the fingers rise above that, cross, come down well
# outside, and enter along the next approach's own line, which the planner has kept clear.

# %% tags=["remove-input"]
show_route(recording, server.true_mesh(), rig.log.actions)

# %% [markdown]
# The whole route is checked before its first command is sent: workspace, height, speed and the
# fingers' separation. While it runs, silence, stale readings or an unexpected contact withdraw the
# fingers and disarm the rig.

# %%
with Rig(bus, scene) as rig:
    rig.arm()
    try:
        rig.execute(tactex.Approach(start, end - [0, 0, 0.01], duration=1.0))
    except tactex.InputError as refusal:
        print(refusal)

# %% [markdown]
# ## How long does a move take?
#
# A command holds a target but no duration. The controller chooses the duration $T$, and a
# rest-to-rest cubic over a distance $d$ peaks at a speed of $1.5\,d/T$. So the speed check is only as
# good as our value of $T$. The authors' simulator uses 1 s, but their controller's public
# configuration uses 50 ms, and it clamps nothing: a move planned at 0.4 m/s would be commanded at 8 m/s.
#
# `arm` therefore measures $T$, with a move of 8 mm, which is commanded at 0.24 m/s even in 50 ms.
# Timing it with a threshold would confuse a slow controller with a lost command or a compliant finger
# that lags. Instead we fit a model to all the poses by least squares: the cubic, delayed, scaled and
# passed through a first-order lag. A delay shifts the curve and a lag gives it an exponential tail,
# while $T$ widens it symmetrically, so the three can be told apart. Here are three rigs with the `rig`
# setting's 0.5 mm of position noise, for a scene that expects 1 s.

# %%
for move_duration in (1.0, 0.7, 0.05):
    noisy_bus, _ = simulate(setting="rig", loss=0.1, move_duration=move_duration)
    noisy_rig = Rig(noisy_bus, rig_scene("rig"))
    try:
        noisy_rig.arm()
        print(f"{move_duration} s: armed, having measured {noisy_rig.measured_duration:.2f} s")
    except tactex.InputError as refusal:
        print(f"{move_duration} s: {refusal}")

# %% [markdown]
# The controller could still be reconfigured after arming, so every move is monitored too. The speed
# is the slope of a line through the last 20 ms of poses. When it is too high, withdrawing would be one
# more fast move, so the client commands the position that the fingers have reached and leaves them there.

# %%
from tactex.robots.rig import RigError

fast_bus, fast_server = simulate()
with Rig(fast_bus, scene, folder=new_folder("runs", "speedup")) as fast_rig:
    fast_rig.arm()
    fast_server.move_duration = 0.05
    try:
        fast_rig.execute(tactex.Approach(start, end, duration=1.0))
    except RigError as error:
        print(error)
poses = read_lcm_log(fast_rig.folder / "rig.lcm").rows(POSES)
peak_speed = np.linalg.norm(poses["velocity"], axis=-1).max()
rise = np.ptp(poses["position"][:, 0, 2])
print(f"Peak speed {peak_speed:.1f} m/s; the fingers rose {1000 * rise:.0f} mm.")

# %% [markdown]
# The monitor cuts the first move short, which is upwards, and prevents the rest. It cannot prevent
# the violation itself. Only the test move does that.
#
# ## The closed loop
#
# Here the simulated rig is a process of its own, and the messages cross UDP. Each trial explores a
# new cuboid in the `slippery` setting with five actions, and is scored by the exact bCH.

# %% tags=["remove-input"]
trials = pd.read_csv(DATA / "rig" / "closed_loop.csv")
about = json.loads((DATA / "rig" / "closed_loop.json").read_text())
say(
    "| Messages lost | Trials | Median (mm) | Worst (mm) | 90% bound holds | Moved (mm) |\n"
    "|---|---|---|---|---|---|\n"
    + "\n".join(
        f"| {loss:.0%} | {len(rows)} | {1000 * rows.exact_bch.median():.2f} "
        f"| {1000 * rows.exact_bch.max():.2f} | {(rows.exact_bch <= rows.bound).mean():.0%} "
        f"| {1000 * rows.moved_unrecorded.max():.2f} |"
        for loss, rows in trials.groupby("loss")
    )
    + f"\n\nThe last column is the farthest that any corner moved between two recordings. Seeds are "
    f"{trials.seed.min()} to {trials.seed.max()}, on {about['hardware']}. The two processes keep "
    f"their own time, so a rerun differs a little: `{about['command']}`."
)

# %% [markdown]
# The notebooks that follow are a lab's routine, in order: [check the
# connection](../../hardware_notebooks/check_connection.py),
# [calibrate](../../hardware_notebooks/calibrate.py),
# [explore](../../hardware_notebooks/explore_live.py), then
# [replay](../../hardware_notebooks/replay_log.py) and
# [score](../../hardware_notebooks/score_reference.py) the recording. [Another
# robot](../../hardware_notebooks/own_robot.py) can take the rig's place.
#
# ## Exercises
#
# **1. The trap.** A fingertip turns by 2° between two poses, and the robot flips the sign of the
# second quaternion. How far from the true midpoint is the normalised average of the two?

# %% tags=["solution"]
before, middle, after = Rotation.from_euler("z", [[0], [1], [2]], degrees=True)
average = Rotation.from_quat(before.as_quat() - after.as_quat())
print(f"{np.degrees((middle.inv() * average).magnitude()):.0f}°")

# %% [markdown] tags=["solution"]
# Half a turn. The two quaternions nearly cancel, and what is left points along their difference.

# %% [markdown]
# **2. False alarms.** A dome reports a false contact in 0.5% of its readings. Two fingers travel for
# 4 s before each of five actions. How often does a run stop for nothing, if it takes one, two or
# three contacts in a row to call it a collision? What does each extra reading cost at 0.3 m/s?

# %% tags=["solution"]
readings = 2 * 4 * 30 * 5
for in_a_row in (1, 2, 3):
    stopped = 1 - (1 - 0.005**in_a_row) ** readings
    print(f"{in_a_row}: {stopped:.2%} of runs stop; noticed after {300 * in_a_row / 30:.0f} mm")

# %% [markdown] tags=["solution"]
# `Rig` waits for three. By then the object has been hit, so this check limits the damage and keeps
# the log honest. It is the route that prevents the collision.
