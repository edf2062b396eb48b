import json
import shutil
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import trimesh

from tactex import Approach, Explorer, InputError, read_estimate, read_log, read_scene
from tactex.experiments.tables import job_for
from tactex.experiments.trial import Trial
from tactex.runs.folder import Run


@pytest.fixture(scope="module")
def whole(tmp_path_factory, toy_explorer):
    run = Run.start(setting="rig", actions=3, folder=tmp_path_factory.mktemp("whole"))
    run.explore(toy_explorer())
    return run


def test_a_run_leaves_files_that_reopen(whole):
    assert len(read_log(whole.folder / "touch.csv")) == 3
    assert read_scene(whole.folder / "scene.toml").fingers.radius == 0.01575
    assert read_estimate(whole.folder / "estimate.json").error_bound() == whole.scores.bound[2]
    assert trimesh.load_mesh(whole.folder / "estimate.obj").volume == pytest.approx(0.04**3)
    record = json.loads((whole.folder / "run.json").read_text())
    assert record["simulated"] and record["trial"]["seed"] == 0 and "drake" in record["versions"]
    reopened = Run.open(whole.folder)
    assert reopened.scores.equals(whole.scores)
    np.testing.assert_array_equal(reopened.steps[1].truth.vertices, whole.steps[1].truth.vertices)


def test_an_interrupted_run_continues_to_the_same_result(whole, tmp_path, toy_explorer):
    explorer = toy_explorer()
    plan = explorer.planner.plan

    def interrupt(estimate, log):
        if len(log) == 2:
            raise KeyboardInterrupt
        return plan(estimate, log)

    explorer.planner.plan = interrupt
    with pytest.raises(KeyboardInterrupt):
        Run.start(setting="rig", actions=3, folder=tmp_path).explore(explorer)
    assert (tmp_path / "index.html").exists()
    run = Run.open(tmp_path)
    assert len(run.steps) == 2
    run.explore(toy_explorer())
    for name in ("touch.csv", "truth.obj", "estimate.json"):
        assert (tmp_path / name).read_bytes() == (whole.folder / name).read_bytes()


def test_until_stops_at_the_first_action_that_meets_the_bound(tmp_path, toy_explorer):
    run = Run.start(until="1mm", folder=tmp_path)
    run.explore(toy_explorer())
    assert run.scores.bound.iloc[-1] <= 1e-3 < run.scores.bound.iloc[-2]


def test_a_run_continues_with_its_saved_object_whatever_happens_to_the_mesh(tmp_path, toy_explorer):
    trimesh.creation.box([0.04] * 3).export(tmp_path / "thing.stl")
    Run.start(str(tmp_path / "thing.stl"), actions=1, folder=tmp_path / "a").explore(toy_explorer())
    (tmp_path / "thing.stl").unlink()
    Run.open(tmp_path / "a", actions=2).explore(toy_explorer())
    trimesh.creation.box([0.05] * 3).export(tmp_path / "a" / "object.stl")
    run = Run.open(tmp_path / "a", actions=3)
    run.explore(toy_explorer())
    assert [step.truth.volume for step in run.steps] == pytest.approx(3 * [0.04**3])


@pytest.mark.parametrize("scale", [{"width": "6cm"}, {"units": "mm"}])
def test_a_mesh_file_gets_no_shape_class_and_keeps_its_scale(tmp_path, toy_explorer, scale):
    trimesh.creation.annulus(20, 30, 25).export(tmp_path / "ring.stl")
    run = Run.start(tmp_path / "ring.stl", folder=tmp_path / "a", min_height="11mm", **scale)
    assert (run.trial.shape, run.trial.actions) == ("auto", 20)
    (tmp_path / "ring.stl").unlink()
    run = Run.open((tmp_path / "a").rename(tmp_path / "b"), actions=1)
    run.explore(toy_explorer())
    assert run.scene.actions.min_height == pytest.approx(0.011)
    assert run.steps[0].truth.volume == pytest.approx(np.pi * 500 * 25e-9, rel=0.01)


def test_a_run_overwrites_nothing(whole):
    with pytest.raises(InputError, match="not empty"):
        Run.start(folder=whole.folder)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"object": "cubiod"}, "Did you mean 'cuboid'"),
        ({"setting": "slipery"}, "Did you mean 'slippery'"),
        ({"method": "random"}, "unknown method"),
        ({"shape": "ball"}, "unknown shape"),
        ({"actions": 0}, "from 1 to"),
        ({"seed": -1}, "seed must be"),
        ({"width": "10cm"}, "has a size of its own"),
        ({"object": "a.stl", "width": 10}, "width must be a positive length with its unit"),
        ({"object": "a.stl", "width": "10cm", "units": "mm"}, "width is not stated"),
        ({"object": "a.stl", "units": "inch"}, "Did you mean 'in'"),
        ({"min_height": "5mm"}, "finger's radius"),
        ({"until": 1}, "with its unit"),
        ({"until": "1mm", "method": "paper"}, "has none"),
    ],
)
def test_bad_parameters_are_refused_before_anything_is_written(tmp_path, parameters, message):
    with pytest.raises(InputError, match=message):
        Run.start(**parameters, folder=tmp_path / "run")
    assert not list(tmp_path.iterdir())


def test_a_file_is_no_folder_for_a_run(tmp_path):
    (tmp_path / "notes").write_text("mine")
    with pytest.raises(InputError, match="cannot be made a folder"):
        Run.start(folder=tmp_path / "notes")
    assert (tmp_path / "notes").read_text() == "mine"


@pytest.fixture
def run_directory(whole, tmp_path):
    return shutil.copytree(whole.folder, tmp_path / "run")


def test_concurrent_resume_is_refused(run_directory, toy_explorer):
    first, second = (Run.open(run_directory, actions=4) for _ in range(2))
    explorer = toy_explorer()
    plan = explorer.planner.plan

    def resume_again(estimate, log):
        with pytest.raises(InputError, match="another process is exploring this run"):
            second.explore(toy_explorer())
        return plan(estimate, log)

    explorer.planner.plan = resume_again
    first.explore(explorer)
    assert len(Run.open(run_directory).steps) == 4 and len(second.steps) == 3


def test_stale_run_does_not_overwrite_later_actions(run_directory, toy_explorer):
    stale = Run.open(run_directory, actions=4)
    Run.open(run_directory, actions=5).explore(toy_explorer())
    expected = (run_directory / "touch.csv").read_bytes()
    stale.explore(toy_explorer())
    assert (run_directory / "touch.csv").read_bytes() == expected
    assert len(stale.steps) == len(Run.open(run_directory).scores) == 5


@pytest.mark.parametrize(
    ("line_count", "byte_count", "message"),
    [
        (0, 3, "last line is incomplete"),
        (1, 0, "action 3 of 3 has 75 rows, expected 76"),
        (76, 0, "action 3 of 3 has 0 rows"),
        (100, 0, "action 2 of 3 has 52 rows"),
    ],
)
def test_truncated_log_is_refused(run_directory, line_count, byte_count, message):
    path = run_directory / "touch.csv"
    content = b"".join(path.read_bytes().splitlines(keepends=True)[: -line_count or None])
    path.write_bytes(content[: -byte_count or None])
    with pytest.raises(InputError, match=f"touch.csv: .*{message}"):
        Run.open(run_directory)


@pytest.mark.parametrize("name", ["001.json", "002.json", "003.json", "002-estimate.json"])
def test_missing_action_file_is_named(run_directory, name):
    (run_directory / "actions" / name).unlink()
    with pytest.raises(InputError, match=name):
        Run.open(run_directory)


def test_run_that_was_killed_before_saving_an_action_opens_without_it(run_directory):
    (run_directory / "actions" / "003.json").unlink()
    pd.read_csv(run_directory / "scores.csv")[:2].to_csv(run_directory / "scores.csv", index=False)
    assert len(Run.open(run_directory).steps[-1].log) == 2


def test_numpy_integers_are_stored_as_integers(tmp_path):
    assert job_for(Trial(seed=np.int64(3))).key() == job_for(Trial(seed=3)).key()
    Run.start(seed=np.int64(3), actions=np.int32(2), folder=tmp_path)
    assert Run.open(tmp_path).trial == Trial(shape="auto", seed=3, actions=2)


@pytest.mark.parametrize(
    ("parameters", "expected"),
    [
        ({"setting": "sliding"}, 20),
        ({"setting": "arm"}, 40),
        ({"setting": "arm", "until": "1mm"}, 60),
    ],
)
def test_default_action_count_follows_the_setting(tmp_path, parameters, expected):
    assert Run.start(**parameters, folder=tmp_path).trial.actions == expected


@pytest.mark.parametrize(
    ("setting", "waypoints", "text"),
    [
        ("stylus", [[[0, 0, 0.06]], [[0, 0, 0.05]]], "stayed clear of the object"),
        (
            "sliding",
            [[[x, 0, z], [0.1, 0, z]] for x, z in ((0, 0.07), (0, 0.05), (0.01, 0.05))],
            "2\n  sliding paths",
        ),
    ],
)
def test_guarded_and_sliding_runs_resume_to_the_same_result(
    tmp_path, toy_explorer, setting, waypoints, text
):
    approach = Approach.from_waypoints(waypoints, np.linspace(0, 0.6, len(waypoints)))
    planner = SimpleNamespace(plan=lambda estimate, log: approach)

    def explore(run):
        run.explore(Explorer(run.scene, estimator=toy_explorer().estimator, planner=planner))
        return run

    expected = explore(Run.start("box", setting, actions=2, folder=tmp_path / "a"))
    explore(Run.start("box", setting, actions=1, folder=tmp_path / "b"))
    explore(Run.open(tmp_path / "b", actions=2))
    run = Run.open(tmp_path / "b")
    assert (run.folder / "touch.csv").read_bytes() == (expected.folder / "touch.csv").read_bytes()
    assert run.scores.contacts.min() > 0 and text in (run.folder / "index.html").read_text()
    np.testing.assert_array_equal(run.steps[0].approach.at(0.4), approach.at(0.4))
    assert run.steps[1].peak_force == expected.steps[1].peak_force


def test_up_axis_of_a_mesh_file_is_kept_by_the_run(tmp_path):
    trimesh.creation.box([0.03, 0.05, 0.04]).export(tmp_path / "box.stl")
    Run.start(tmp_path / "box.stl", folder=tmp_path / "run", up="y")
    height = Run.open(tmp_path / "run")._restore_robot().true_mesh().extents[2]
    assert height == pytest.approx(0.05, abs=1e-4)
    with pytest.raises(InputError, match="up orients a mesh file"):
        Run.start("cup", folder=tmp_path / "cup", up="y")
