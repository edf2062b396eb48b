"""Files that the release at commit 591d777 wrote must open whole.

`files/` holds them as written, except that each estimate keeps only its first two alternatives
and the run has neither its page nor its notebook. Never regenerate them.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import trimesh

import tactex
from tactex.densetact import read_calibration
from tactex.experiments.tables import read_table, tidy
from tactex.runs.folder import Run
from tactex.shapes import Cuboid, Polytope, Union
from tactex.shapes.measures import exact_bch

FILES = Path(__file__).with_name("files")


@pytest.fixture
def run_directory(tmp_path):
    return shutil.copytree(FILES / "run", tmp_path / "run")


@pytest.mark.parametrize(
    ("name", "shape_type"), [("cuboid", Cuboid), ("polytope", Polytope), ("union", Union)]
)
def test_estimate_opens_whole(name, shape_type, tmp_path):
    estimate = tactex.read_estimate(FILES / f"{name}.json")
    assert isinstance(estimate.shape, shape_type)
    assert exact_bch(estimate.mesh(), trimesh.load_mesh(FILES / f"{name}.obj")) < 1e-6
    assert estimate.misfit < estimate.error_bound(0.9) < 0.02
    tactex.write_estimate(estimate, tmp_path / "copy.json")
    stored, copy = (
        json.loads(path.read_text()) for path in (FILES / f"{name}.json", tmp_path / "copy.json")
    )
    assert {key: copy[key] for key in stored} == stored


def test_estimate_keeps_its_error_bound(shared):
    run_directory = shared / "released" / "run"
    expected = pd.read_csv(run_directory / "scores.csv").bound.iloc[-1]
    estimate = tactex.read_estimate(run_directory / "estimate.json")
    assert estimate.error_bound(0.9) == pytest.approx(expected, rel=1e-6)


def test_run_opens_whole():
    run = Run.open(FILES / "run")
    pd.testing.assert_frame_equal(run.scores, pd.read_csv(FILES / "run" / "scores.csv"))
    assert run.scene.fingers.radius == 0.01
    assert len(tactex.log_table(run.steps[-1].log)) == len(pd.read_csv(FILES / "run" / "touch.csv"))
    for step, expected in zip(run.steps, run.scores.exact_bch, strict=True):
        assert exact_bch(step.estimate.mesh(), step.truth) == pytest.approx(expected, rel=0.05)


def test_run_continues_and_keeps_its_saved_actions(run_directory):
    saved = {path: path.read_bytes() for path in run_directory.glob("actions/*")}
    saved_log = tactex.log_table(tactex.read_log(run_directory / "touch.csv"))
    Run.open(run_directory, actions=5).explore()

    run = Run.open(run_directory)
    assert len(run.steps) == 5 and run.scores.exact_bch.iloc[-1] < run.scores.exact_bch.iloc[1]
    assert {path: path.read_bytes() for path in saved} == saved
    pd.testing.assert_frame_equal(tactex.log_table(run.steps[1].log), saved_log)
    assert (np.diff(np.concatenate([a.time for a in run.steps[-1].log.actions])) > 0).all()


def test_run_continues_from_the_saved_pose_when_the_replay_differs(run_directory, toy_explorer):
    path, shift = (
        run_directory / "actions" / "002.json",
        [0.0, 0.09, 0.0],
    )  # out of the fingers' way
    action = json.loads(path.read_text())
    vertices = np.add(action["truth"]["vertices"], shift)
    action["truth"]["vertices"] = vertices.tolist()
    path.write_text(json.dumps(action))
    run = Run.open(run_directory, actions=3)
    explorer = toy_explorer()
    explorer.planner.plan = lambda *_: tactex.Approach(*np.full((2, 2, 3), [[0.2], [0.3]]), 1.0)
    run.explore(explorer)
    expected = [vertices.min(axis=0), vertices.max(axis=0)]
    np.testing.assert_allclose(run.steps[-1].truth.bounds, expected, atol=2e-5)


def test_table_opens_whole():
    entries = read_table(FILES / "rig_protocol.csv")
    expected = pd.read_csv(FILES / "rig_protocol.csv").drop(columns=["source", "failure"])
    pd.testing.assert_frame_equal(tidy(entries)[expected.columns], expected, check_dtype=False)
    assert entries[0].result.source["versions"]["jax"] == "0.10.2"
    assert entries[0].trial.setting == "rig"


def test_densetact_calibration_opens_whole(tmp_path):
    path = FILES / "densetact-calibration.json"
    read_calibration(path).save(tmp_path / "copy.json")
    assert json.loads((tmp_path / "copy.json").read_text()) == json.loads(path.read_text())
