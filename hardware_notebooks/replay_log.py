# %% [markdown]
# # Replay an LCM log
#
# > **Takeaway.** A log from `lcm-logger` becomes an ordinary touch log, and then an estimate. No
# > network is opened.

# %% tags=["parameters"]
log = None  # an LCM log; without one, a simulated run is recorded first
scene = None  # a scene file; required with a log
channels = None  # channel names to replace, as "CUBE_STATE=CUBE_STATE_SIMULATION,..."
shape = "cuboid"  # or auto, polytope or union
clock_offset = 0.0  # seconds by which the touch sensors' clock is ahead of the poses'
normal_sign = 1  # -1 if the rig's normals point into the object
runs = "runs"  # where to make this run's folder

# %%
import tactex
from tactex import plots
from tactex.experiments.rig import record_example
from tactex.files import new_folder
from tactex.mesh_file import write_mesh
from tactex.robots.rig import read_lcm_log

plots.use_style()
if log is None:
    print("Simulated run")
    example = record_example(runs, channels=channels)
    log, scene = example / "rig.lcm", example / "scene.toml"
if scene is None:
    raise tactex.InputError("a log needs its scene file")
known = tactex.read_scene(scene)
recording = read_lcm_log(log, len(known.actions.sides), clock_offset, normal_sign, channels)
dict(recording.counts)

# %% [markdown]
# ## The touch log
#
# Each touch reading gets the fingertip's pose at the time of its own stamp. The log does not say
# where an action ends, so one ends after each spell of contact. Travel is kept: it shows where the
# object is not.

# %%
touches, folder = recording.touch_log(), new_folder(runs, "replay")
tactex.write_log(touches, folder / "touch.csv")
touches

# %% [markdown]
# ## The estimate

# %%
estimate = tactex.Explorer(known, shape).tell(touches)
tactex.write_estimate(estimate, folder / "estimate.json")
write_mesh(estimate.mesh(), folder / "estimate.obj")
print(f"{estimate.status}; 90% bound {1000 * estimate.error_bound(0.9):.2f} mm; saved in {folder}")
print(*estimate.notes, sep="\n")
estimate
