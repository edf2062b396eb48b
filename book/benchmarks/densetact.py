# %% [markdown]
# # DenseTact benchmark
#
# How accurate and how fast is the [DenseTact pipeline](../real/densetact.py), and can a robot
# explore with it? The page shows the stored full-size results, then repeats a small sample.
# Every figure comes from a **simulated** dome, except those of the real membrane.

# %% tags=["parameters"]
size = "quick"  # or "full"
parts = "accuracy speed exploring real"
real_data = ""  # the folder that holds soft-bubble/, if you have it
output = ""  # a folder for the tables

# %% tags=["hide-input"]
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from book.benchmarks.record import load, store
from book.kit import say
from book.real.densetact_figures import potential_centre
from tactex import Explorer
from tactex.densetact import DenseTact, calibrate
from tactex.densetact.lens import angle_between
from tactex.densetact.synthetic import SyntheticDome
from tactex.experiments.objects import make_object
from tactex.experiments.settings import SETTINGS
from tactex.robots.densetact import DenseTactRobot
from tactex.scene import Sensor
from tactex.shapes.measures import exact_bch

DOMES, PRESSES, TRIALS, ACTIONS = {"quick": (1, 30, 1, 2), "full": (10, 100, 10, 5)}[size]
FIRST_SEED, FRAMES = 1000, 600
cv2.setNumThreads(1)

# %% [markdown]
# ## Method
#
# **Accuracy.** Each dome has its own pattern, lens and mounting, and is calibrated from ten
# unloaded frames and nine plain presses. It then reads unloaded frames and as many unseen presses:
# 0.3 to 5 N (log-uniform), up to 45° off the tip, with shear of up to half the press, twist, sensor
# noise and changing light. A press that yields no normal counts as an error of 180°, and a frame that yields
# no reading as a wrong one. The comparison puts the weighted centre of the scalar potential through
# the same lens. Contact is scored by F1, the harmonic mean of precision and recall.


# %% tags=["hide-input"]
def accuracy():
    for seed in range(FIRST_SEED, FIRST_SEED + DOMES):
        dome = SyntheticDome(seed)
        sensor = DenseTact(calibrate(*dome.calibration_frames()))
        for _ in range(PRESSES):
            load = dome.draw_load()
            pressed, idle = sensor.read(dome.render(load)), sensor.read(dome.render())
            errors = [180.0, 180.0]
            if pressed.normal is not None:
                plain = sensor.calibration.lens.normal(potential_centre(pressed.fields))
                errors = np.degrees(angle_between(np.array([pressed.normal, plain]), load.normal))
            yield {
                "seed": seed,
                "felt": int(pressed.contact is True),
                "idle_right": int(idle.contact is False),
                "error_deg": errors[0],
                "potential_error_deg": errors[1],
            }


def report_accuracy(table):
    hits, mistakes = table.felt.sum(), (2 - table.felt - table.idle_right).sum()
    ours, plain = table.error_deg, table.potential_error_deg
    return f"""Over {len(table)} simulated presses, {len(table) // table.seed.nunique()} to a dome, contact F1 is
**{2 * hits / (2 * hits + mistakes):.3f}** (goal: 0.98).

| Normal error | Median | 95th percentile | Worst |
|---|---|---|---|
| Goal | 2° | 5° | |
| Centre of the strain | **{ours.median():.2f}°** | **{ours.quantile(0.95):.2f}°** | {ours.max():.1f}° |
| Centre of the scalar potential | {plain.median():.2f}° | {plain.quantile(0.95):.2f}° | {plain.max():.1f}° |"""  # noqa: E501


# %% [markdown]
# **Speed.** Two sensors read 1024 × 768 colour frames at once, a thread each. Every frame is a
# press, the slower case. The frames are already in memory, so a camera's decoding is not counted.
# The rate needs both cores free; the processor time a frame depends less on other work.


# %% tags=["hide-input"]
def speed():
    def run(sensor, images):
        began, used = time.perf_counter(), time.thread_time()
        for number in range(FRAMES):
            sensor.read(images[number % len(images)])
        seconds, cpu = time.perf_counter() - began, time.thread_time() - used
        return {"frames": FRAMES, "rate_hz": FRAMES / seconds, "cpu_ms": 1e3 * cpu / FRAMES}

    domes = [SyntheticDome(FIRST_SEED + number) for number in range(2)]
    sensors = [DenseTact(calibrate(*dome.calibration_frames())) for dome in domes]
    images = [[dome.render(dome.draw_load()) for _ in range(20)] for dome in domes]
    with ThreadPoolExecutor(2) as threads:
        return list(threads.map(run, sensors, images))


def report_speed(table):
    return f"""Side by side, the slower of two sensors runs at **{table.rate_hz.min():.0f} Hz**
(goal: 60). A frame takes {table.cpu_ms.max():.1f} ms of one core."""


# %% [markdown]
# **Exploring.** The default method explores a 3–6 cm cuboid in Drake. Every sample of both fingers
# is rendered and read, and the explorer is not told the sensor's noise.


# %% tags=["hide-input"]
def exploring():
    for setting in ("paper", "slippery") if size == "full" else ("paper",):
        scene = SETTINGS[setting].scene.model_copy(update={"sensor": Sensor()})
        for seed in range(FIRST_SEED, FIRST_SEED + TRIALS):
            robot = DenseTactRobot(scene, make_object("cuboid", seed), seed)
            explorer = Explorer(scene, "cuboid", seed)
            for _ in range(ACTIONS):
                estimate = explorer.tell(robot.execute(explorer.ask()))
            yield {
                "setting": setting,
                "seed": seed,
                "actions": ACTIONS,
                "exact_bch_mm": 1e3 * exact_bch(estimate.mesh(), robot.true_mesh()),
                "bound_mm": 1e3 * estimate.error_bound(0.9),
            }


def report_exploring(table):
    return (
        f"Exact bCH after {table.actions.max()} actions from images (goal: 1.5 mm after five).\n\n"
        "| Setting | Trials | Median | Worst | Within the 90% bound |\n|---|---|---|---|---|\n"
    ) + "\n".join(
        f"| `{setting}` | {len(rows)} | **{rows.exact_bch_mm.median():.2f} mm** "
        f"| {rows.exact_bch_mm.max():.2f} mm | {(rows.exact_bch_mm <= rows.bound_mm).sum()} |"
        for setting, rows in table.groupby("setting")
    )


# %% [markdown]
# **A real membrane.** One press on a soft-bubble sensor, recorded by the Intelligent Motion Lab,
# University of Illinois (`uiuc-iml/punyo_force_estimation` on GitHub, `demo/0`). Frame 0 alone is
# the calibration. Frames 0, 30 and 130 are unloaded, 62 and 110 borderline, and the rest loaded. A
# depth camera puts the dent at pixel (259, 289), to within 30 pixels.


# %% tags=["hide-input"]
def real():
    paths = sorted(Path(real_data, "soft-bubble").glob("rgb_*.png"))
    sensor = DenseTact(calibrate([cv2.imread(str(paths[0]))]))
    for path in paths:
        reading = sensor.read(cv2.imread(str(path)))
        off = np.linalg.norm(reading.centre - [259, 289]) if reading.contact else np.nan
        yield {"frame": int(path.stem[-3:]), "contact": reading.contact, "off_px": off}


def report_real(table):
    return "| Real frame | Contact | Centre to dent (goal: 40 px) |\n|---|---|---|\n" + "\n".join(
        f"| {row.frame} | " + (f"yes | {row.off_px:.0f} px |" if row.contact else "no | |")
        for row in table.itertuples()
    )


# %% [markdown]
# ## Results

# %% tags=["hide-input"]
PARTS = {
    "accuracy": (accuracy, report_accuracy),
    "speed": (speed, report_speed),
    "exploring": (exploring, report_exploring),
    "real": (real, report_real),
}
for part, (_, report) in PARTS.items():
    stored, origin = load("densetact", part)
    say(f"{report(stored)}\n\n{origin}")

# %% [markdown]
# ## This run
#
# The quick size only shows that the code runs. It stops exploring after two actions, too few to
# find a cuboid, and leaves out speed, which needs a quiet machine.

# %% tags=["hide-input"]
for part in parts.split():
    if (part == "real" and not real_data) or (part == "speed" and size != "full"):
        continue
    measure, report = PARTS[part]
    table = pd.DataFrame(measure())
    command = f"tactex run book/benchmarks/densetact.py -p size {size} -p parts {part}"
    command += " -p output data/densetact" + " -p real_data FOLDER" * (part == "real")
    store(table, output, part, command, ("opencv-python-headless",))
    say(report(table))
