# %% [markdown]
# # Adding your own parts
#
# A planner, an estimator, a shape and a robot are each a class with one or two methods. None
# inherits from anything or needs registering with tactex. The examples run against a simulated box.

# %%
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import trimesh

import tactex
from tactex import SE3
from tactex.experiments.trial import Trial, set_up
from tactex.plots import use_style
from tactex.robots.drake import DrakeRobot
from tactex.shapes.measures import exact_bch

use_style()
scene, robot = set_up(Trial(object="box"))


def report(estimate, truth):
    error, bound = exact_bch(estimate.mesh(), truth), estimate.error_bound()
    print(f"{estimate.shape}\nerror {1000 * error:.2f} mm, 90% bound {1000 * bound:.2f} mm")


# %% [markdown]
# ## A planner
#
# `plan(estimate, log)` returns the next `Approach`. This one takes fixed angles in turn. `converge`
# turns angles into lines that stay off the table and keep the fingers apart. A planner that builds
# its own `Approach` must see to that itself.

# %%
from tactex.planning.actions import converge


class Circling:
    angles = np.radians([(-60, 0), (0, 0), (60, 0), (0, 70)])  # azimuth, elevation

    def plan(self, estimate, log):
        mesh, angles = estimate.mesh(), self.angles[len(log) % len(self.angles)]
        return converge(scene, mesh.vertices, mesh.center_mass, np.array([angles, angles]))


explorer = tactex.Explorer(scene, shape="cuboid", planner=Circling())
for _ in range(4):
    explorer.tell(robot.execute(explorer.ask()))
report(explorer.estimate, robot.true_mesh())

# %% [markdown]
# ## An estimator
#
# `update(log)` gets the whole log so far, which may be empty, and returns an `Estimate`. This one
# supposes that the object never moves, and wraps the contact points and their shadows on the table.
# It gives no `alternatives`, so its error bound is infinite.

# %%
from tactex.shapes import Cuboid, Polytope


class ShrinkWrap:
    def update(self, log):
        table = tactex.log_table(log).query("contact == 1")
        if len(table) < 3:
            above_table = SE3.from_translation(jnp.array([*scene.actions.centre, 0.02]))
            return tactex.Estimate(Cuboid(jnp.full(3, 0.02)), above_table, tactex.Status.NO_CONTACT)
        centres, normals = table[["x", "y", "z"]].to_numpy(), table[["nx", "ny", "nz"]].to_numpy()
        points = centres - scene.fingers.radius * normals
        points = np.vstack([points, points * [1, 1, 0]])
        middle = points.mean(axis=0)
        pose = SE3.from_translation(jnp.array(middle))
        return tactex.Estimate(Polytope(points - middle), pose, tactex.Status.CONVERGED)


wrapped = tactex.Explorer(scene, estimator=ShrinkWrap()).tell(explorer.log)
report(wrapped, robot.true_mesh())

# %% [markdown]
# ## A shape
#
# A shape of your own must be convex. It is a JAX *pytree*, such as a registered dataclass, whose
# arrays are the parameters to fit, in metres. It gives the `vertices` of its hull, and the signed
# `distance` and outward normal at any points. Pass a first guess as `shape`. Here is a cube, with
# one parameter where a cuboid has three. The box is not quite a cube, so we explore one that is.


# %%
@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Cube:
    half_side: jax.Array

    @property
    def vertices(self):
        return Cuboid(jnp.full(3, self.half_side)).vertices

    def distance(self, points):
        return Cuboid(jnp.full(3, self.half_side)).distance(points)

    def __str__(self):
        return f"cube, {2000 * float(self.half_side):.2f} mm"


robot = DrakeRobot(scene, trimesh.creation.box([0.05] * 3).apply_translation([0.01, 0, 0.025]))
explorer = tactex.Explorer(scene, shape=Cube(jnp.array(0.02)))
for _ in range(4):
    explorer.tell(robot.execute(explorer.ask()))
report(explorer.estimate, robot.true_mesh())
assert exact_bch(explorer.estimate.mesh(), robot.true_mesh()) < 1e-3

# %% [markdown]
# ## A robot
#
# `execute(approach)` moves the fingers, withdraws them without disturbing the object, and returns
# what they felt. `approach.at(time)` gives the targets to send to a controller, and `read_log` turns
# rows into a checked log. This simulated robot needs no physics engine: its object is a ball glued
# to the table, and each finger stops where it meets the ball.


# %%
class GluedBall:
    centre, radius = np.array([0.0, 0.0, 0.025]), 0.025

    def execute(self, approach):
        rows, reach = [], self.radius + scene.fingers.radius
        for finger in range(len(approach.start)):
            for time in np.linspace(0, approach.duration, 200):
                target = approach.at(time)[0][finger]
                gap = np.linalg.norm(target - self.centre)
                normal, touching = (target - self.centre) / gap, gap <= reach
                position = self.centre + max(gap, reach) * normal
                rows.append([time, finger, *position, touching, *normal])
                if touching:
                    break
        columns = ["time", "finger", "x", "y", "z", "contact", "nx", "ny", "nz"]
        return tactex.read_log(pd.DataFrame(rows, columns=columns))


explorer = tactex.Explorer(scene, estimator=ShrinkWrap(), planner=Circling())
explorer.tell(GluedBall().execute(explorer.ask()))
explorer.log
