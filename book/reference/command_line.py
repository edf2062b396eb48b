# %% [markdown]
# # Command line
#
# On bad input a command prints one message with the file, the place and the cause, exits with a
# status other than 0, and writes nothing.
#
# ## `tactex fit`
#
# ```sh
# tactex fit touch.csv --scene scene.toml --shape cuboid --mesh estimate.obj
# tactex fit touch.csv --scene scene.toml --model estimate.sdf
# tactex fit touch.csv --scene scene.toml --known-mesh part.stl --units mm
# tactex fit rtde.csv --scene scene.toml --point-cloud cloud.ply
# ```

# %% tags=["remove-input", "columns"]
from typer.testing import CliRunner

from tactex.cli import app


def usage(command):
    print(CliRunner().invoke(app, [command, "--help"], prog_name="tactex").output)


usage("fit")

# %% [markdown]
# It prints the shape, its final pose, the status, the 90% error bound, the most touched primitives and any
# [notes](diagnosis.md). The paper's
# method has no error bound, which is shown as infinite. A log with no contact is an error. An output replaces an
# earlier file of the same name, but never an input. This command does not need Drake, even
# to write [a model](file_formats.md#model) for it.
#
# ## `tactex explore`
#
# ```sh
# tactex explore                                       # what `make demo` runs
# tactex explore --object icosahedron --until 2mm
# tactex explore --object cup --setting stylus         # a stiff arm with a shaft
# tactex explore --object part.stl --units mm --setting slippery
# tactex explore --object scan.ply --width 10cm --min-height 10.5mm
# tactex explore --resume runs/20270102-093000-explore --actions 12
# ```

# %% tags=["remove-input", "columns"]
usage("explore")

# %% [markdown]
# It prints a line for each action, and leaves a new [run folder](file_formats.md#run-folder).
#
# | Object | What it is |
# |---|---|
# | `cuboid` | sides drawn from 3 to 6 cm |
# | `box` | 58 × 49 × 53 mm |
# | `tetrahedron`, `cube`, `octahedron`, `dodecahedron`, `icosahedron` | 2 cm from centre to vertex |
# | `platonic` | those five in turn, as the seed counts up |
# | `hull` | the hull of 10 to 20 random points, 5 to 7 cm across |
# | `tower` | a standing box, 27 to 36 mm wide and 7 to 9 cm tall, which topples in the `grippy` setting |
# | `ell`, `tee` | L and T blocks 74 mm across and 35 mm tall, with arms 26 mm wide; each size varies by 20% |
# | `skew` | an L or a T whose stem leans by 15° to 30° |
# | `part` | a base 6 to 8 cm across with a narrower step on it; each is round or polygonal, and may taper |
# | `cup` | 5 to 7 cm tall, with a 4 mm wall that leans out by 8 to 14 mm from a base 5 to 6 cm across |
# | a [mesh file](file_formats.md#mesh-to-explore) | its true surface, scaled by `--width` or `--units`, or else in metres; `--up` names its up axis |
#
# The estimator is told no shape class unless `--shape` names one. The paper's method takes `auto` as a
# polytope, and has no union. A length needs its
# unit. Lower `--min-height` for a flat object, down to the finger's radius.
#
# `--setting` chooses the robot. `fingers` are noisy and compliant, and [`sliding`](../better/sliding.py) traces the
# surface with them. `arm`, `switch` and `stylus` are one stiff probe whose target stops 8 ms after contact. Their
# runs also score the peak force and, with a shaft, its clearance.

# %% tags=["remove-input"]
from book.kit import say
from tactex.experiments.settings import SETTINGS

rows = {
    "Motion": lambda one: one.scene.actions.motion,
    "Fingers": lambda one: len(one.scene.actions.sides),
    "Sensor output": lambda one: one.noise.output,
    "Shaft radius (mm)": lambda one: 1000 * (one.scene.shaft.radius or 0),
    "Finger radius (mm)": lambda one: 1000 * one.scene.fingers.radius,
    "Lowest fingertip centre (mm)": lambda one: 1000 * one.scene.actions.min_height,
    "Finger stiffness (N/m)": lambda one: one.scene.fingers.stiffness,
    "Object's mass (kg)": lambda one: one.scene.object.mass,
    "Friction on the table": lambda one: one.scene.object.table_friction,
    "Friction on a finger": lambda one: one.scene.object.finger_friction,
    "Each finger's constant offset (mm)": lambda one: 1000 * one.noise.position_offset,
    "Position noise (mm)": lambda one: 1000 * one.noise.position_noise,
    "Normal noise (rad)": lambda one: one.noise.normal_noise,
    "Force noise (N)": lambda one: one.noise.force_noise,
    "Lightest touch felt (N)": lambda one: one.noise.force_threshold,
    "False contacts (%)": lambda one: 100 * one.noise.false_contact_rate,
}
table = [["Setting", *(f"`{name}`" for name in SETTINGS)], ["---"] * (1 + len(SETTINGS))]
for name, get in rows.items():
    values = map(get, SETTINGS.values())
    table.append([name, *(value if isinstance(value, str) else f"{value:g}" for value in values)])
say("\n".join(f"| {' | '.join(row)} |" for row in table))

# %% [markdown]
# **Stopping at a bound.** With `--until`, the run ends after the first action whose 90% bound is
# within that length. If it runs out of actions first, its last line says that the bound was not met.
#
# **Continuing.** Every action is saved as it ends, so Ctrl-C loses at most the one under way.
# `--resume` goes on to where the run would have stopped, or to a new `--actions` (counted from the
# start) or `--until`. It fits the saved log again, and carries on from the object's saved pose,
# even under other library versions or on another processor. It refuses a run that another process is
# exploring, or one with a truncated `touch.csv` or a missing action.
#
# **Under papermill.** The command runs the notebook `tactex/runs/explore.ipynb`, whose parameters
# have the options' names. Every run folder holds a copy.
#
# ```sh
# papermill tactex/runs/explore.ipynb out.ipynb -p object hull -p seed 3
# ```
#
# ## Other commands
#
# `tactex densetact` turns a sensor's images into contacts: see [DenseTact](densetact.md).
# `tactex --help` lists the rest, which run the experiments and serve [a simulated rig](rig.md).
#
# ## `make`
#
# Each target first makes the locked environment in `.venv`, fetching uv if it is absent. It uses the
# Python that `.python-version` names, whatever `python3` is; uv downloads that one if it must. On
# Debian and Ubuntu, Drake needs `libglib2.0-0`.
#
# | Target | What it does |
# |---|---|
# | `demo` | installs only the core dependencies, and runs `tactex explore` |
# | `test` | runs ruff, mypy and pytest |
# | `check-wheel` | installs the package on Python 3.15 from wheels alone, and runs `tactex explore` and `tactex fit` outside the checkout |
# | `book` | builds this site in `_build/html`; a warning is an error |
# | `check-book` | builds it, then tests every page in headless Chromium |
# | `results`, `check-results` | run `tactex regenerate` and `tactex spot-check`; see [experiments](experiments.py), which also covers `tactex run` |
# | `solver-benchmark` | builds diffcp and runs [the solver benchmark](../benchmarks/solver.py); the only target that needs a C++ compiler |
# | `lab` | opens the chapters in JupyterLab |
