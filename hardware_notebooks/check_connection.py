# %% [markdown]
# # Check the connection
#
# > **Takeaway.** Listen before anything moves: this notebook sends no command.
#
# It stops with the cause if a stream is silent, carries another type of message, or is stamped by
# a clock that disagrees. [The reference](../book/reference/rig.md) says how to run it on your rig.

# %% tags=["parameters"]
url = None  # the rig's LCM URL; without one, a simulated rig runs in this process
scene = None  # a scene file; required with a URL
simulated = False  # True for `tactex serve`, whose channels end in _SIMULATION
channels = None  # channel names to replace, as "CUBE_STATE=CUBE_STATE_SIMULATION,..."
clock_offset = 0.0  # seconds by which the touch sensors' clock is ahead of the poses'
timeout = 0.5  # seconds of silence that stop the run
seconds = 2.0  # how long to listen

# %%
import pandas as pd

from tactex.experiments.rig import connect
from tactex.frames import Change
from tactex.planning.actions import room

options = {
    "simulated": simulated,
    "channels": channels,
    "clock_offset": clock_offset,
    "timeout": timeout,
}
rig = connect(url, scene, listen_only=True, **options)
print("Simulated rig" if url is None or simulated else f"Rig at {url}")
rig.health(seconds).round(1)

# %% [markdown]
# Expect poses at 1000 Hz and touch at 30 Hz. A lower rate means lost messages. The lag is how far a
# touch's stamp trails the newest pose when it arrives, and should be about the camera's delay.
# `CUBE_STATE` may be empty, since it is used only for scoring.
#
# ## The fingers at rest
#
# Nothing should be touching them. If the heights are not what you see, the rig's frame is not the
# table's: [calibrate](calibrate.py) next.

# %%
rows = rig.listen(seconds).table().groupby("finger")
position = Change.robot_from(rig.scene.table).inverse.points(rows[["x", "y", "z"]].mean().values)
pd.DataFrame(
    {
        "height (mm)": 1000 * position[:, 2],
        "inside the workspace by (mm)": 1000 * room(rig.scene, position).min(axis=1),
        "jitter (mm)": 1000 * rows[["x", "y", "z"]].std().mean(axis=1),
        "false contacts (%)": 100 * rows.contact.mean(),
    }
).round(2)
