# %% [markdown]
# # Bring your own robot
#
# > **Takeaway.** A robot that can move a ball tip along a line and stop at contact needs a driver
# > of about 30 lines. tactex plans the routes, checks them, and monitors every move.
#
# ## What the robot must do
#
# It needs a spherical fingertip of known radius, the position of that sphere's centre, and a
# contact signal: a flag, a force or a normal. `actions.motion` in the scene says how it meets the object.
#
# | `actions.motion` | The robot | For example |
# |---|---|---|
# | `"guarded"` | follows a line stiffly, and stops each finger at contact | an arm with a wrist force sensor; a touch-trigger probe |
# | `"line"` | follows a line that ends inside the object, and yields like a soft spring | impedance-controlled fingers |
# | `"path"` | yields in the same way, and follows waypoints [along the surface](../book/better/sliding.py) | the same |
#
# This page builds the first. **It has run only on the simulated arm below**, so try your first moves
# with no object, and keep the robot's own emergency stop at hand.

# %% tags=["parameters"]
driver = None  # "module:Class", built with the scene; without one, the simulated driver below
scene = None  # a scene file with a [workspace]; required with a driver
armed = False  # your driver moves only if this is True
shape = "cuboid"  # or auto, polytope or union
actions = 12  # about 40 for shape = "auto"
runs = "runs"  # where to make this run's directory

# %% [markdown]
# ## The driver
#
# `SimulatedArm` stands in for the vendor's library. It has a stiff position servo at 125 Hz, a biased
# and noisy force sensor, and a box clamped to the table. Replace its five methods with your arm's calls.

# %%
import numpy as np


class SimulatedArm:
    period, stiffness, tip_radius = 0.008, 20_000.0, 0.005
    box = np.array([[-0.02, -0.025, 0.0], [0.03, 0.02, 0.04]])

    def __init__(self):
        self.time, self.target = 0.0, np.array([-0.1, 0.0, 0.1])
        self.rng = np.random.default_rng(0)

    def get_time(self):
        return self.time

    def get_position(self):
        """Return the centre of the tip, in the base frame."""
        offset = self.target - self.target.clip(*self.box)
        return self.target + offset * max(0, self.tip_radius / np.linalg.norm(offset) - 1)

    def get_force(self):
        """Return the force on the tip, in the base frame."""
        contact_force = self.stiffness * (self.get_position() - self.target)
        return contact_force + [0.4, -0.2, 1.5] + self.rng.normal(0, 0.05, 3)

    def servo(self, target):
        """Command a position of the tip, and return after one period."""
        self.time, self.target = self.time + self.period, target

    def stop(self):
        self.target = self.get_position()


# %% [markdown]
# The driver declares its `motions`, and has three methods. `line` is an `Approach`, whose `at(time)`
# gives target positions and velocities, a row for each finger. Each sample is yielded as a row of the
# [touch log](../book/reference/file_formats.md#touch-log), as soon as it is measured. tactex stops a
# move by closing the generator, so **the `finally` clause must stop the arm**.


# %%
class GuardedDriver:
    motions = ("guarded",)
    threshold = 0.5  # newtons: above the noise, and below the friction that holds the object

    def __init__(self, scene):
        self.arm = SimulatedArm()  # connect to your arm here, with its tip in free space
        self.bias = np.mean([self.arm.get_force() for _ in range(50)], axis=0)

    def position(self):
        return np.array([self.arm.get_position()])

    def move_until_contact(self, line):
        return self.move(line, is_guarded=True)

    def move(self, line, is_guarded=False):
        targets, _ = line.at(np.arange(0, line.duration + self.arm.period, self.arm.period))
        try:
            for target in targets[:, 0]:
                self.arm.servo(target)
                position, force = self.arm.get_position(), self.arm.get_force() - self.bias
                is_contact = np.linalg.norm(force) > self.threshold
                row = {"time": self.arm.get_time(), "finger": 0, "contact": is_contact}
                row.update(zip(["x", "y", "z", "fx", "fy", "fz"], [*position, *force], strict=True))
                if is_guarded and is_contact:
                    self.arm.stop()  # first, so that nothing delays it
                    yield row
                    return
                yield row
        finally:
            self.arm.stop()


# %% [markdown]
# A touch-trigger probe leaves out `fx`, `fy` and `fz`. Compliant fingers declare `"line"` or `"path"`,
# and need no `move_until_contact`.
#
# ## The scene
#
# Lengths are in metres, in the robot's frame. If the table is not the plane z = 0, add a
# [`[table]`](../book/reference/rig.md#the-scene). If the stylus could touch the object before its tip
# does, add a `[shaft]` with its `radius`. [File formats](../book/reference/file_formats.md#scene) lists every key.

# %%
SCENE = """
[fingers]
radius = 0.005
stiffness = 20000.0     # N/m at the tip; with max_force, it sets the speed

[object]
size = [0.03, 0.08]     # the range of its width; the tip travels above the larger value
fixed = true            # leave out if it stands free

[actions]
motion = "guarded"
centre = [0.0, 0.0]     # put the object within 2 cm of this

[workspace]             # the tip's centre stays in this box
lower = [-0.16, -0.16, 0.0]
upper = [0.16, 0.16, 0.16]
max_speed = 0.1         # m/s
max_force = 20.0        # N
"""

# %% [markdown]
# ## The command
#
# Save your driver as `my_robot.py` and the scene as `scene.toml`. In that directory, this command runs
# the rest of this page on your robot:
#
# ```sh
# tactex run own_robot -p driver my_robot:GuardedDriver -p scene scene.toml -p armed True
# ```
#
# ## The loop
#
# `DriverRobot` gives a driver the `execute` method that the explorer needs, under [the safety
# checks](../book/reference/rig.md#safety). It refuses an approach before anything moves if any part of
# the route violates a limit. Excess force, an unexpected contact or Ctrl-C withdraws the tip the way
# that it came. The touch log is saved after each action, including one that was stopped.

# %%
import tomllib
from pkgutil import resolve_name

import tactex
from tactex.files import new_folder
from tactex.mesh_file import write_mesh
from tactex.robots.driver import DriverRobot
from tactex.robots.rig.safety import require_workspace

if driver and (armed is not True or scene is None):
    raise tactex.InputError("your driver needs a scene file, and moves only with armed = True")
robot_scene = tactex.read_scene(scene) if scene else tactex.Scene(**tomllib.loads(SCENE))
require_workspace(robot_scene)  # before the driver's constructor can move anything
driver_class = resolve_name(driver) if driver else GuardedDriver

explorer, output_directory = tactex.Explorer(robot_scene, shape), new_folder(runs, "own-robot")
tactex.write_scene(robot_scene, output_directory / "scene.toml")
with DriverRobot(driver_class(robot_scene), robot_scene) as robot:
    robot.arm()
    for _ in range(actions):
        try:
            log = robot.execute(explorer.ask())
        finally:
            if len(robot.log):
                tactex.write_log(robot.log, output_directory / "touch.csv")
        explorer.tell(log)
write_mesh(explorer.estimate.mesh(), output_directory / "estimate.obj")
print(driver or "Simulated arm", explorer.estimate.shape, f"Saved in {output_directory}", sep="\n")

# %% tags=["hide-input"]
from tactex import plots

plots.view(explorer.estimate, log=explorer.log, finger_radius=robot_scene.fingers.radius)
