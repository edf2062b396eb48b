"""What `interfaces.py` times, and the simulated files that it is timed on."""

from dataclasses import replace
from pathlib import Path

import cv2
import lcm
import numpy as np

import tactex
from book.better.example import scripted
from tactex.densetact.synthetic import SyntheticDome
from tactex.robots.rig.wire import POSES, TOUCHES, encode
from tactex.runs.folder import Run

SEED = 1000
USUAL, LONG = "usual log", "million rows"
_SCENE = "scene = tactex.read_scene('scene.toml'); "
_USUAL, _LONG = "log = tactex.read_log('usual.csv'); ", "log = tactex.read_log('long.csv'); "
_ESTIMATE = "estimate = tactex.read_estimate('run/estimate.json')"
_TELL = "tactex.Explorer(scene, 'cuboid', method={!r}).tell(log)"
_REPLAY = "from tactex.robots.rig import read_lcm_log; read_lcm_log({!r}).touch_log()"
_FIT = "--scene scene.toml --shape cuboid --mesh out.obj"

# The task, its input, a set-up that is not timed, and the call.
PYTHON = [
    ("`read_scene`", "", "", _SCENE),
    ("`read_log`", USUAL, "", _USUAL),
    ("`read_log`", LONG, "", _LONG),
    ("`read_log`", f"{LONG} in a DataFrame", "import pandas; table = pandas.read_csv('long.csv')", "tactex.read_log(table)"),
    ("`write_log`", USUAL, _USUAL, "tactex.write_log(log, 'out.csv')"),
    ("`write_log`", LONG, _LONG, "tactex.write_log(log, 'out.csv')"),
    ("`tell`", USUAL, _SCENE + _USUAL, _TELL.format("default")),
    ("`tell`", LONG, _SCENE + _LONG, _TELL.format("default")),
    ("`tell`, the paper's method", USUAL, _SCENE + _USUAL, _TELL.format("paper")),
    ("`read_estimate`", "a cuboid", "", _ESTIMATE),
    ("`write_estimate`", "a cuboid", _ESTIMATE, "tactex.write_estimate(estimate, 'out.json')"),
    ("`Run.open`", "five actions", "", "from tactex.runs.folder import Run; Run.open('run')"),
    ("LCM log to touch log", "10 seconds", "", _REPLAY.format("10.lcm")),
    ("LCM log to touch log", "5 minutes", "", _REPLAY.format("300.lcm")),
]  # fmt: skip
NOTEBOOK = [
    ("Show a log", USUAL, _USUAL, "log"),
    ("Show a log", LONG, _LONG, "log"),
    ("Show an estimate", "a cuboid", _ESTIMATE, "estimate"),
    ("`plots.view`", "a cuboid", f"import tactex.plots; {_ESTIMATE}", "tactex.plots.view(estimate)"),
]  # fmt: skip
# The task, its input, the arguments, the exit status, and whether nothing is compiled yet.
COMMANDS = [
    ("`--help`", "", "--help"),
    ("`fit`", USUAL, f"fit usual.csv {_FIT}"),
    ("`fit`", LONG, f"fit long.csv {_FIT}"),
    ("`fit`, refusing", "one row too many", f"fit too-long.csv {_FIT}", 1),
    ("`explore`, empty cache", "five actions", "explore", 0, True),
    ("`explore`", "five actions", "explore"),
    ("`explore --resume`", "a sixth action", "explore --resume run --actions 6"),
    ("`densetact`", "30 frames of 1024 × 768", "densetact dome.avi --frames 30 --out 30.csv"),
    ("`densetact`", "300 frames", "densetact dome.avi --out 300.csv"),
    ("`run check_connection`", "a simulated rig", "run check_connection"),
]


def write_inputs():
    """In the current folder. Fitting here also fills the compilation cache."""
    scene, log, *_ = scripted(5, setting="slippery", seed=SEED)
    tactex.write_scene(scene, "scene.toml")
    tactex.write_log(log, "usual.csv")
    samples = 1_000_000 // (len(log) * len(log.fingers))
    long = replace(log, actions=tuple(_interpolated(action, samples) for action in log.actions))
    tactex.write_log(long, "long.csv")
    text = Path("long.csv").read_text()
    Path("too-long.csv").write_text(text + text[text.rindex("\n", 0, -1) + 1 :])
    tactex.Explorer(scene, "cuboid", method="paper").tell(log[:1])
    Run.start(folder="run").explore()
    for seconds in (10, 300):
        _write_rig_at_rest(f"{seconds}.lcm", seconds)
    _write_video("dome.avi", 300)


def _interpolated(action, samples):
    """A finger touches between two samples only if it does at both."""
    clock = np.linspace(action.time[0], action.time[-1], samples)
    at = np.interp(clock, action.time, np.arange(len(action.time)))
    before, after = np.floor(at).astype(int), np.ceil(at).astype(int)
    held = {name: values[before] for name, values in vars(action).items()}
    position = np.apply_along_axis(lambda x: np.interp(clock, action.time, x), 0, action.position)
    contact = action.contact[before] & action.contact[after]
    return replace(action, **held | {"time": clock, "position": position, "contact": contact})


def _write_rig_at_rest(path, seconds):
    log = lcm.EventLog(path, "w")
    for utime in range(0, seconds * 10**6, 1000):
        log.write_event(utime, POSES, encode(POSES, (utime, 0.1, 0.0, [1, 0, 0, 0])))
        if utime % 33_000 == 0:
            log.write_event(utime, TOUCHES, encode(TOUCHES, *[(utime, False, np.eye(4), 0.0)] * 2))
    log.close()


def _write_video(path, frames):
    dome = SyntheticDome(SEED)
    images = [dome.render(), *(dome.render(dome.draw_load()) for _ in range(9))]
    video = cv2.VideoWriter(path, cv2.VideoWriter.fourcc(*"MJPG"), 30, images[0].shape[1::-1])
    for number in range(frames):
        video.write(images[number % len(images)])
    video.release()
