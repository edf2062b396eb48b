# %% [markdown]
# # Explore live
#
# > **Takeaway.** Ask, execute, tell: the loop that runs in simulation runs on a rig unchanged.
#
# **This notebook moves the fingers.** Put the object within 2 cm of `actions.centre`, and stay by
# the rig's own emergency stop. Interrupting the kernel, or Ctrl-C, withdraws the fingers.
# Arming first moves them by up to 8 mm and back, and refuses a rig whose moves do not take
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
shape = "cuboid"  # or auto, polytope or union
actions = 5
seed = 0
runs = "runs"  # where to make this run's folder

# %%
import tactex
from tactex import plots
from tactex.estimation.estimate_file import write_mesh
from tactex.experiments.rig import connect
from tactex.files import new_folder
from tactex.robots.rig import RigError

plots.use_style()
folder, stopped = new_folder(runs, "rig"), None
options = {
    "simulated": simulated,
    "channels": channels,
    "clock_offset": clock_offset,
    "timeout": timeout,
}
print("Simulated rig" if url is None or simulated else f"Rig at {url}")
with connect(url, scene, armed, folder=folder, normal_sign=normal_sign, **options) as rig:
    explorer = tactex.Explorer(rig.scene, shape, seed)
    try:
        for number in range(1, actions + 1):
            estimate = explorer.tell(rig.execute(explorer.ask()))
            bound = 1000 * estimate.error_bound(0.9)
            print(f"action {number}: 90% bound {bound:.2f} mm, {estimate.status}", flush=True)
    except (RigError, tactex.InputError, KeyboardInterrupt) as cause:
        stopped = str(cause) or "interrupted"

# %% [markdown]
# ## What was found
#
# The folder already holds `scene.toml`, `touch.csv` and `rig.lcm`. An action that was cut short may
# have moved the object too, so it is told like any other.

# %%
if len(rig.log) > len(explorer.log):
    explorer.tell(rig.log[len(explorer.log) :])
if explorer.log.has_contact:
    tactex.write_estimate(explorer.estimate, folder / "estimate.json")
    write_mesh(explorer.estimate.mesh(), folder / "estimate.obj")
if stopped:
    raise tactex.InputError(f"stopped: {stopped}. {folder} holds {len(rig.log)} actions.")
print(f"Saved in {folder}", *explorer.estimate.notes, sep="\n")
plots.view(explorer.estimate, log=explorer.log, finger_radius=rig.scene.fingers.radius)
