# %% [markdown]
# # Limits
#
# ## What is assumed
#
# | Assumption | What it rules out |
# |---|---|
# | One rigid object | Hinges, soft things and a second object. |
# | It fits the [shape class](../better/named_shapes.py), if you name one | Hollows, for `cuboid` and `polytope`: the status says `poor fit` if the touches show one. The default, `auto`, takes any shape, but no detail finer than a few millimetres. |
# | It slides, rocks, or falls onto another face | Rolling. A round object smears the touches, and [there may be no warning](../beyond/scans.py#failures). |
# | Only one fall or move is in doubt at a time | Two with no clean touch between them. [A light, tall object](../beyond/toppling.py#where-it-fails) can also fall unseen until the next touch. |
# | A flat, level table whose pose is known | Fixtures and slopes. |
# | Spherical fingertips of known radius | Contact with the rest of the hand. |
# | Nothing touches the object between actions | A withdrawal that drags the object and is not recorded. |
#
# Those are the default method's. The paper's needs a convex object, loses one that topples, and has
# [limits of its own](../method/loop.py#where-it-stops-working).
#
# ## What touch cannot show
#
# The underside is out of reach, and so is an overhang lower than a fingertip. There the estimate rests on its
# prior, and the bound allows for that. It does not allow for a hollow that no finger can enter, because it is
# underneath or too narrow.
#
# The planner starts each finger outside every sample of the posterior, with a margin. A part that sticks out far
# beyond all touches, or an object that has rolled, can still lie at a start. [The rig's routes](rig.md#safety)
# stop at such a contact, and a driver of your own must too.
#
# ## Faults that leave no symptom
#
# The [diagnosis](diagnosis.md) names a fault when the data contradict each other or the scene. With these faults
# they need not, and the estimate can be `converged` beyond its bound.
#
# | Fault | It looks like | It shows, or is allowed for, if |
# |---|---|---|
# | A wrong table height or tip offset | a taller or shorter object | a fingertip enters the table, touches it, or never comes within 30 mm of it |
# | A wrong finger radius | a larger or smaller object | a finger rolls over a sharp edge with accurate normals, or enters the table |
# | A position error that all fingers share | an object in another position | `sensor.position_offset` states its size |
# | Opposite position errors of two fingers | another width | `sensor.position_offset` states their size, or other touches reveal them |
# | Normals or forces rotated by up to about 30° | friction and oblique approaches | there are many touches, from varied directions |
# | Lag between positions and contacts | a push | the finger stops more abruptly than the robot accelerates, and than its noise hides |
# | False contacts of a stiff robot with no force sensor | an object that was pushed away | the real contact comes over 15 mm later |
# | A false contact that stops a guarded move | a thin part of the object | other touches pass through it |
# | A flag stuck at 0 on a single stiff probe | a miss | the probe passes where earlier contacts were |
#
# Touches only from above cannot tell a force in the base frame from a reversed one in a downward tool's frame. A
# low step beside the object cannot be told from a higher table. Without a contact flag, a touch under 7 standard
# deviations of the force's noise is missed, and so is one with which a recording or a labelled action starts.
#
# ## Known shortfalls
#
# - A probe with a shaft explores a thin-walled cup safely, but finds only a part of its wall. The estimate can be
#   `converged`, and far beyond its bound.
# - A point cloud is taken to show the whole silhouette, so what is missing from its edge counts as empty.
# - With a touch-trigger probe's flags alone, the bound of `auto` holds less often than it states.
# - A fast first touch can knock a slippery object between two samples, unfelt. After only three actions on the
#   simulated rig, two fits of one run have then differed by more than their bounds.
# - A known model that differs from the object only where nothing touched is not detected. Cones and tori are not
#   listed among the primitives.
# - No robot was available to this project. Closed-loop results come from simulation, where Drake ignores
#   `object.fixed` and has no contact between a shaft and the table or another finger.
# - A robot's route assumes that the shaft points upwards: only the approach itself keeps it clear of the object.
# - A bag gives one probe: one pose topic and one wrench topic. Poses from `/tf` are not read.
#
# ## Sizes
#
# Input past these limits is refused with a message.

# %% tags=["remove-input"]
from book.kit import say
from tactex import mesh_file, mesh_repair, point_cloud_file
from tactex.estimation.default import estimator
from tactex.estimation.default.surface.union import MAX_PART_COUNT
from tactex.estimation.paper.estimator import MOST_SAMPLES
from tactex.logs import actions as log_actions
from tactex.logs import file as log_file
from tactex.runs import folder

say(f"""
| Input | Limit |
|---|---|
| A touch log or recording | {log_file.MAX_ROWS:,} rows or messages, and {log_file.MAX_MEGABYTES} MB for a table |
| Fingers in a log | {log_actions.MAX_FINGERS} |
| Actions in a log | {log_actions.MAX_ACTIONS:,} |
| Actions that the default method fits | {estimator.MAX_ACTIONS:,} |
| Samples that the paper's method fits | {MOST_SAMPLES:,} in and near contact, at 30 Hz |
| Actions in `tactex explore` | {folder.MAX_ACTIONS} |
| A mesh | {mesh_repair.MAX_TRIANGLES:,} triangles and {mesh_file.MAX_MEGABYTES} MB; above {mesh_repair.MAX_REPAIRED_TRIANGLES:,} triangles it is simplified |
| A point cloud | {point_cloud_file.MAX_POINTS:,} valid points and {mesh_file.MAX_MEGABYTES} MB |

A known model is 5 mm to 1 m wide. A union is fitted with at most {MAX_PART_COUNT} convex parts.
""")

# %% [markdown]
# A scene's values have limits that catch a wrong unit: a finger's radius of at most 0.2 m, other
# lengths of at most 2 m, position errors of at most 0.05 m, and angles in radians.
#
# ## Platforms
#
# Python 3.14 or later, on the CPU. The `reference` extra (cvxpylayers and JAXopt) needs 3.14, because
# two of cvxpy's dependencies have no build for 3.15, and pip compiles its diffcp from source. The `ros`
# extra needs lz4, which has no wheel for 3.15.
#
# Simulation needs Drake, which runs on Linux and on Apple-silicon
# macOS; fitting a log does not. Only Linux has been tested.
#
# A cuboid, a `Shape` of your own and the paper's method compile code in their first fit, and keep the result in the user's cache folder
# (`~/.cache/tactex` on Linux), which is safe to delete. Set `JAX_COMPILATION_CACHE_DIR` to move it.
