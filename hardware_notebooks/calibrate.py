# %% [markdown]
# # Calibrate
#
# > **Takeaway.** Three presses a finger find the table, and a few known presses on a dome find the
# > cone that it can feel. Both go into a new scene file.
#
# **This notebook moves the fingers.** The scene's table must be right to within `reach`, and its
# workspace must let a fingertip's centre go down to `1.5 * reach` below where it would rest on it.
# Arming first moves the fingers by up to 8 mm and back, and refuses a rig whose moves do not take
# `actions.duration`.

# %% tags=["parameters"]
url = None  # the rig's LCM URL; without one, a simulated rig runs in this process
scene = None  # a scene file; required with a URL
simulated = False  # True for `tactex serve`, whose channels end in _SIMULATION
channels = None  # channel names to replace, as "CUBE_STATE=CUBE_STATE_SIMULATION,..."
clock_offset = 0.0  # seconds by which the touch sensors' clock is ahead of the poses'
timeout = 0.5  # seconds of silence that stop the run
armed = False  # a rig at a URL moves only if this is True
normal_sign = 1  # -1 if the rig's normals point into the object
reach = 0.015  # metres by which the table may be higher or lower than the scene has it
unloaded = None  # a video or a folder of images of an untouched dome
presses = None  # a CSV file of known presses on that dome
runs = "runs"  # where to make this run's folder

# %% [markdown]
# ## The table
#
# A fingertip that rests on the table has its centre one radius above it. Each finger presses down at
# three spots around the object's place, and a plane is fitted to them. The simulated table is
# 4 mm high and tilts by 0.02 and −0.01 rad, which its scene does not know.

# %%
import numpy as np

import tactex
from tactex.experiments.rig import connect
from tactex.files import new_folder
from tactex.robots.rig import find_table
from tactex.scene import Dome, Table

hidden = Table(origin=(0, 0, 0.004), normal=(0.02, -0.01, 1))
options = {
    "simulated": simulated,
    "channels": channels,
    "clock_offset": clock_offset,
    "timeout": timeout,
}
with connect(url, scene, armed, hidden, normal_sign=normal_sign, **options) as rig:
    table, touches = find_table(rig, reach)
print("Simulated rig" if url is None or simulated else f"Rig at {url}")
print("origin (m):", np.round(table.origin, 5), " normal:", np.round(table.normal, 4))
touches.round(5)

# %% [markdown]
# Residuals that are alike for one finger and differ between fingers are the fingers' own position
# errors: set `sensor.position_offset` to about that size. The table's normal is known to point up,
# so these presses also settle the sign of the rig's normals.

# %%
if touches.upward.isna().all():
    print("No dome felt the table, so the sign of the normals is not checked.")
elif touches.upward.median() < 0:
    print(f"The normals point into the table. Use normal_sign = {-normal_sign} from now on.")
else:
    print(f"The normals point out of the table, so normal_sign = {normal_sign} is right.")

# %% [markdown]
# ## The dome
#
# [DenseTact's reference](../book/reference/densetact.md#calibration) says how to record the images.
# Without them a real rig keeps its scene's cone, and the simulated one renders its own.

# %%
from itertools import islice

from tactex.densetact import calibrate, read_frames, read_presses
from tactex.densetact.synthetic import SyntheticDome

folder, dome, calibration = new_folder(runs, "calibrate"), rig.scene.dome, None
if unloaded:
    images = [frame.image for frame in islice(read_frames(unloaded), 30)]
    calibration = calibrate(images, read_presses(presses) if presses else ())
elif url is None:
    calibration = calibrate(*SyntheticDome().calibration_frames())
if calibration:
    calibration.save(folder / "dome.json")
    dome = Dome(cone=calibration.cone, axes=dome.axes)
    print(f"The dome feels up to {np.degrees(dome.cone):.0f}° from its axis.")

# %% [markdown]
# ## The new scene
#
# Give this file to the other notebooks.

# %%
tactex.write_scene(
    rig.scene.model_copy(update={"table": table, "dome": dome}), folder / "scene.toml"
)
print(folder / "scene.toml")
