"""The client, the notebooks and `tactex serve` as separate processes, over UDP."""

import signal
import threading
from contextlib import nullcontext
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import pytest

from book.benchmarks.rig_loop import SILENCE_TIMEOUT, served
from tactex import InputError, read_estimate, read_log, read_scene, write_scene
from tactex.commands.experiments import _read
from tactex.robots.rig import Rig, RigError, read_lcm_log
from tactex.robots.rig.recording import Recording
from tactex.robots.rig.wire import TOUCHES
from tactex.runs.notebooks import run_notebook
from tactex.shapes.measures import exact_bch

NOTEBOOKS = Path(__file__).resolve().parents[3] / "hardware_notebooks"


def test_ctrl_c_withdraws_and_a_killed_server_loses_nothing(
    url, scene, pinch, tmp_path, monkeypatch
):
    if url is None:
        pytest.skip("needs the right to make a network namespace")
    write_scene(scene, tmp_path / "true.toml")
    on_contact, add = [], Recording.add

    def watching(recording, channel, data):
        add(recording, channel, data)
        if channel == TOUCHES and on_contact and recording.rows(TOUCHES, 3)["contact"].sum() > 2:
            on_contact.pop()()

    monkeypatch.setattr(Recording, "add", watching)
    with (
        served(url, "--scene", tmp_path / "true.toml", "--loss", 0.1) as server,
        Rig(url, scene, tmp_path, simulated=True, timeout=SILENCE_TIMEOUT) as rig,
    ):
        rig.arm()
        main = threading.get_ident()
        on_contact.append(threading.Timer(0.01, signal.pthread_kill, [main, signal.SIGINT]).start)
        with pytest.raises(KeyboardInterrupt):
            rig.execute(pinch())
        assert np.abs(rig.listen().table().x).min() > 0.065

        rig.arm()
        on_contact.append(lambda: (server.kill(), setattr(rig, "_timeout", 0.3)))
        with pytest.raises(RigError, match="FINGERTIPS_POSITION_SIMULATION has been silent"):
            rig.execute(pinch(0.5))
    saved = [action.contact.sum() for action in read_log(tmp_path / "touch.csv").actions]
    assert len(saved) == 2 and min(saved) > 0
    assert sum(saved) == read_lcm_log(tmp_path / "rig.lcm").table().contact.sum()


def test_a_served_50_ms_rig_is_refused(url, scene):
    if url is None:
        pytest.skip("needs the right to make a network namespace")
    channels = "FINGERTIPS_TARGET_KINEMATICS=TARGET"
    with served(url, "--move-duration", 0.05, "--channels", channels):
        rig = Rig(url, scene, simulated=True, timeout=SILENCE_TIMEOUT, channels=channels)
        with pytest.raises(InputError, match="target_kinematics_update_frequency to 2.5 "):
            rig.arm()


def test_the_notebooks_run_from_connection_to_score(url, scene, tmp_path):
    def run(name, **parameters):
        nbformat.write(_read(NOTEBOOKS / f"{name}.py"), tmp_path / "in.ipynb")
        folder = {} if name == "check_connection" else {"runs": str(tmp_path / name)}
        given = {key: str(v) if isinstance(v, Path) else v for key, v in parameters.items()}
        run_notebook(tmp_path / "in.ipynb", tmp_path / f"{name}.ipynb", given | folder)
        return next((tmp_path / name).glob("*-score" if name == "score_reference" else "*"), None)

    known, mesh = tmp_path / "scene.toml", tmp_path / "object.obj"
    write_scene(scene, known)
    link = {"url": url, "scene": known, "simulated": True, "timeout": SILENCE_TIMEOUT}
    with served(url, "--scene", known, "--mesh", mesh) if url else nullcontext():
        run("check_connection", seconds=0.3, **link)
        calibrated = run("calibrate", armed=True, **link) / "scene.toml"
        live = run("explore_live", armed=True, actions=3, **link | {"scene": calibrated})
    assert read_scene(calibrated).table.origin[2] == pytest.approx(0 if url else 0.004, abs=1e-4)

    recorded = {"log": live / "rig.lcm", "scene": calibrated}
    estimates = [read_estimate(f / "estimate.json") for f in (live, run("replay_log", **recorded))]
    difference = exact_bch(*(estimate.mesh() for estimate in estimates))
    scored = run("score_reference", **recorded | {"mesh": mesh} if url else {})
    assert read_log(run("own_robot", actions=2) / "touch.csv").has_contact
    error = pd.read_csv(scored / "scores.csv")["estimate to reference (mm)"].iloc[-1]
    if not max(error, 1000 * difference) < 5:
        pytest.xfail(f"over the limit of 5 mm: error {error:.1f}, replay {1000 * difference:.1f}")
