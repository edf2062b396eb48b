# %% [markdown]
# # Score against a reference track
#
# > **Takeaway.** A camera's track of the object is a measurement too. Measure its noise before
# > blaming the difference on touch.
#
# The track on `CUBE_STATE` and a mesh of the object give a reference surface. Neither reaches the
# explorer.

# %% tags=["parameters"]
log = None  # an LCM log; without one, a simulated run is recorded first
scene = None  # a scene file; required with a log
channels = None  # channel names to replace, as "CUBE_STATE=CUBE_STATE_SIMULATION,..."
shape = "cuboid"  # or auto, polytope or union
clock_offset = 0.0  # seconds by which the touch sensors' clock is ahead of the poses'
normal_sign = 1  # -1 if the rig's normals point into the object
runs = "runs"  # where to make this run's directory
mesh = None  # the object, in metres, in the frame that the track follows; required with a log
quaternion_order = "wxyz"  # of the track; ROS and SciPy use "xyzw"

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.spatial.transform import Rotation

import tactex
from tactex import SE3, plots
from tactex.experiments.rig import record_example, validate_reference_track
from tactex.files import new_folder
from tactex.mesh_file import read_closed, validate_mesh
from tactex.robots.rig import read_lcm_log
from tactex.shapes.measures import exact_bch

plots.use_style()
if log is None:
    print("Simulated run, with a simulated tracker")
    example = record_example(runs, channels=channels)
    log, scene, mesh = example / "rig.lcm", example / "scene.toml", example / "object.obj"
if scene is None or mesh is None:
    raise tactex.InputError("scoring a log needs its scene file and a mesh of the object")
known = tactex.read_scene(scene)
body = validate_mesh(read_closed(mesh), str(mesh), (0.001, 2 * known.object.size[1]))
recording = read_lcm_log(log, len(known.actions.sides), clock_offset, normal_sign, channels)
touches, (times, poses) = recording.touch_log(), recording.reference()
if not len(times):
    raise tactex.InputError(f"{log}: there is no CUBE_STATE to score against")
try:
    poses = validate_reference_track(times, poses, body, touches, known, quaternion_order)
except tactex.InputError as error:
    raise tactex.InputError(f"{log}: {error}") from None

# %% [markdown]
# ## The reference's own noise
#
# The object rests after each action, so whatever the track does then is noise. The mean of those
# poses is the reference, and the distance from one of them to that mean is what a *perfect*
# estimate would score against a single frame. The mean is better by about the square root of the
# number of frames, if their errors are independent. A bias in the tracker, or between its frame and
# the robot's, does not show here at all.

# %%
REST = 0.8  # seconds


def place_object(wxyz_xyz):
    return body.copy().apply_transform(SE3(wxyz_xyz).as_matrix())


explorer, rows = tactex.Explorer(known, shape), []
for number, action in enumerate(touches.actions):
    estimate = explorer.tell(touches[number : number + 1])
    end = min(action.time[-1] + REST, touches.actions[-1].time[-1])
    resting = poses[(end - REST < times) & (times <= end)]
    if len(resting) < 2:
        print(f"The tracker had lost the object after action {number + 1}.")
        continue
    rotations = Rotation.from_quat(resting[:, :4], scalar_first=True)
    reference = place_object(
        [*rotations.mean().as_quat(scalar_first=True), *resting[:, 4:].mean(axis=0)]
    )
    frames = [exact_bch(place_object(pose), reference, samples=200) for pose in resting[::3]]
    rows.append(
        {
            "action": number + 1,
            "estimate to reference (mm)": 1000 * exact_bch(estimate.mesh(), reference),
            "its 90% bound (mm)": 1000 * estimate.error_bound(0.9),
            "one frame to reference (mm)": 1000 * np.mean(frames),
            "position noise (mm)": 1000 * resting[:, 4:].std(axis=0, ddof=1).mean(),
            "angle noise (°)": np.degrees((rotations * rotations.mean().inv()).magnitude().mean()),
            "frames": len(resting),
        }
    )
if not rows:
    raise tactex.InputError(f"{log}: CUBE_STATE never covers a rest. Is it on the poses' clock?")
scores = pd.DataFrame(rows).set_index("action")
scores.to_csv(new_folder(runs, "score") / "scores.csv")
scores.round(2)

# %% tags=["hide-input"]
_, (track, errors) = plt.subplots(1, 2, figsize=(8, 3.4))
track.plot(times - times[0], 1000 * (poses[:, 4:] - poses[:10, 4:].mean(axis=0)), lw=0.5)
track.set(xlabel="time (s)", ylabel="shift (mm)", title="The reference track")
track.legend(list("xyz"), ncols=3)
scores.iloc[:, :3].plot(ax=errors, style=["o-", "v--", "s:"], logy=True, xticks=scores.index)
errors.set(ylabel="exact bCH (mm)", title="Error, beside the reference's noise")
plt.show()

# %% [markdown]
# The bound speaks of the true surface, and the reference is not that. So the error may end above the
# bound and yet mean nothing, if it is within the reference's own noise: the dotted line, divided by
# the square root of the number of frames.
