import json
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
import trimesh
from typer.testing import CliRunner

from tactex import InputError, log_table, read_estimate, write_log, write_scene
from tactex.cli import app
from tactex.experiments.trial import Trial, explore
from tactex.runs.notebooks import EXPLORE

FIT = ["fit", "touch.csv", "--scene", "scene.toml", "--shape", "cuboid"]
HEAVY = {"pydrake", "matplotlib", "plotly", "papermill", "jupyter_book", "cv2", "lcm", "cvxpy"}
# Runs the real entry point, then lists the packages that it loaded.
SPY = """
import atexit, sys
atexit.register(lambda: print(*{name.split(".")[0] for name in sys.modules}))
from tactex.cli import main
main()
"""


def tactex(*arguments, cwd=None):
    command = [sys.executable, "-c", SPY, *map(str, arguments)]
    result = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    result.loaded = set(result.stdout.splitlines()[-1].split())
    return result


@pytest.fixture(scope="module")
def log(toy_explorer):
    return list(explore(Trial(actions=2), toy_explorer()))[-1].log


@pytest.fixture
def inputs(tmp_path, monkeypatch, log, toy_explorer):
    monkeypatch.chdir(tmp_path)
    write_log(log, "touch.csv")
    write_scene(toy_explorer().scene, "scene.toml")
    return tmp_path


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_help_loads_no_numerics():
    result = tactex("--help")
    assert "explore" in result.stdout and not result.loaded & (HEAVY | {"jax", "numpy", "pandas"})


def test_bad_input_is_one_line_and_a_failure(inputs):
    log = Path("touch.csv")
    log.write_text(log.read_text().replace("\n", "\n0,0,0,inf,0,0,0,,,\n", 1))
    result = tactex(*FIT, "--mesh", "out.obj")
    assert result.returncode == 1 and not Path("out.obj").exists()
    assert result.stderr == "tactex: touch.csv, line 2: x must be a finite number, and is inf\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([*FIT, "--mesh", "touch.csv"], "is an input"),
        ([*FIT, "--mesh", "link.obj"], "is an input"),
        ([*FIT, "--model", "scene.toml"], "is an input"),
        ([*FIT, "--mesh", "out.ply"], "must end in .obj or .stl"),
        ([*FIT, "--mesh", "out.obj", "--save", "absent/out.json"], "folder that exists"),
        ([*FIT, "--mesh", "out.obj", "--method", "papre"], "Did you mean 'paper'"),
        (["fit", "missed.csv", *FIT[2:], "--mesh", "out.obj"], "missed.csv: no row has contact"),
        (["explore", "--resume", "."], "not a run folder"),
        (["explore", "--resume", ".", "--seed", "1"], "keeps its own seed"),
    ],
)
def test_a_refusal_changes_no_file(inputs, log, arguments, message):
    Path("link.obj").symlink_to("touch.csv")
    log_table(log).assign(contact=0).to_csv("missed.csv")
    before = contents(inputs)
    error = CliRunner().invoke(app, arguments).exception
    assert isinstance(error, InputError) and message in str(error)
    assert contents(inputs) == before


def test_normals_under_other_headings_are_not_ignored_in_silence(inputs, log):
    log_table(log).rename(columns={"nx": "n_x", "ny": "n_y", "nz": "n_z"}).to_csv("other.csv")
    note = "note:        No contact has nx, ny, nz"
    assert note in CliRunner().invoke(app, ["fit", "other.csv", *FIT[2:]]).stdout
    clean = CliRunner().invoke(app, FIT).stdout
    assert "error bound" in clean and note not in clean


def test_a_bad_parameter_comes_back_from_the_notebook_as_text(tmp_path):
    name = 'a"); print("b'
    result = tactex("explore", "--setting", name, cwd=tmp_path)
    assert result.returncode == 1 and result.stderr.startswith(f"tactex: unknown setting {name!r}")
    assert not contents(tmp_path)


def test_explore_then_continue_under_papermill_then_fit(tmp_path):
    result = tactex("explore", "--actions", 1, "--runs", "my {runs}", cwd=tmp_path)
    assert result.returncode == 0 and "action  1 of 1" in result.stdout, result.stderr
    (folder,) = (tmp_path / "my {runs}").iterdir()
    assert "simulated" in (folder / "index.html").read_text()
    assert nbformat.read(folder / "explore.ipynb", 4).cells[-1].outputs

    papermill = [sys.executable, "-m", "papermill", EXPLORE, tmp_path / "out.ipynb"]
    subprocess.run([*papermill, "-p", "resume", ".", "-p", "actions", "2"], cwd=folder, check=True)
    assert json.loads((folder / "run.json").read_text())["trial"]["actions"] == 2

    result = tactex(
        *FIT[:4], "--mesh", "fit.STL", "--save", "fit.json", "--model", "fit.sdf", cwd=folder
    )
    assert result.returncode == 0 and not result.loaded & HEAVY, result.stderr
    explored, fitted = (read_estimate(folder / name) for name in ("estimate.json", "fit.json"))
    assert fitted.error_bound() == pytest.approx(explored.error_bound(), abs=1e-5)
    assert str(explored.shape) in result.stdout
    assert f"error bound: {1000 * fitted.error_bound():.2f} mm" in result.stdout
    assert "<mass>0.5</mass>" in (folder / "fit.sdf").read_text()
    written = trimesh.load_mesh(folder / "fit.STL")
    assert written.is_watertight and written.bounds == pytest.approx(
        explored.mesh().bounds, abs=1e-6
    )
