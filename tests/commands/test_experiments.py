import ast
import json
import signal
import subprocess
import sys
from dataclasses import fields

import pytest
from typer.testing import CliRunner

from book.experiments import running
from tactex import InputError
from tactex.cli import app
from tactex.commands import experiments
from tactex.experiments import tables

ECHO = """\
# %% [markdown]
# # Echo

# %% tags=["parameters"]
label = "text"
count = None
loud: bool = False
output = ""

# %%
import json
import pathlib
import warnings

warnings.warn("check the input")
pathlib.Path(output, "given.json").write_text(json.dumps([label, count, loud]))
"""
SLOW_TO_STOP = """\
# %% tags=["parameters"]
seconds = 3  # longer than Jupyter would wait

# %%
import pathlib
import time

try:
    print("moving", flush=True)
    time.sleep(60)
except KeyboardInterrupt:
    time.sleep(seconds)
    pathlib.Path("saved").touch()
"""
EXPERIMENTS = ("cuboids", "platonic", "rig_protocol", "ablations", "swaps")


def tactex(*words):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_parameters_reach_the_notebook_and_text_stays_text(tmp_path):
    (tmp_path / "echo.py").write_text(ECHO)
    words = ["-p", "label", '1 "{x}"', "-p", "count=-3,2", "-p", "loud", "true"]
    assert "UserWarning: check the input" in tactex("run", "echo.py", *words).stderr
    (folder,) = (tmp_path / "runs").iterdir()
    assert json.loads((folder / "given.json").read_text()) == ['1 "{x}"', [-3, 2], True]
    assert (folder / "echo.ipynb").exists()


def test_a_notebook_that_is_told_to_end_gets_time_to_withdraw_and_save(tmp_path):
    (tmp_path / "slow.py").write_text(SLOW_TO_STOP)
    command = [sys.executable, "-c", "from tactex.cli import main; main()", "run", "slow.py"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"moving\n"
        process.send_signal(signal.SIGTERM)
        assert b"Traceback" not in process.communicate()[1]
    assert (tmp_path / "saved").exists()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("run cuboids -p trails 3", "Did you mean 'trials'.*size, trials, actions"),
        ("run cuboids -p trials", "write -p NAME VALUE"),
        ("run cuboids --trials 3", "write -p NAME VALUE"),
        ("run cuboids -p keep_stored maybe", "keep_stored must be true or false, not 'maybe'"),
        ("run cuboids -p first_seed 0,5", "first_seed must be a number, not '0,5'"),
        ("run cuboids -p first_seed yes", "first_seed must be a number"),
        ("run cubiods", "Did you mean 'cuboids'"),
        ("run absent.ipynb", "absent.ipynb: cannot be read"),
        ("regenerate cubiods", "Did you mean 'cuboids'"),
        ("spot-check cubiods", "Did you mean 'cuboids'"),
    ],
)
def test_a_mistake_is_refused_before_any_work(tmp_path, words, message):
    with pytest.raises(InputError, match=message):
        tactex(*words.split())
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("notebook", "message"),
    [
        ({"In": ["# Parameters\ntrails = 3\n"]}, "Did you mean 'trials'"),  # as papermill writes it
        ({"size": "ful"}, "Did you mean 'full'"),
        ({"trials": 0}, "trials must be a whole number from 1"),
        ({"actions": 2.5}, "actions must be a whole number"),
        ({"first_seed": None}, "first_seed must be a whole number"),
        ({"keep_stored": "no"}, "keep_stored must be True or False"),
        ({"output": str(running.STORED)}, "full-size results only"),
        ({"output": str(running.STORED), "size": "full", "trials": 2}, "full-size results only"),
    ],
)
def test_a_notebook_refuses_mistakes_itself(notebook, message):
    with pytest.raises(InputError, match=message):
        running.run_experiment("cuboids", {}, notebook)


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_every_experiment_has_the_same_parameters_and_a_stored_table(name):
    defaults = experiments._defaults(experiments._find(name))
    assert {name: node.value for name, node in defaults.items()} == {
        field.name: field.default for field in fields(running.Parameters)
    }
    assert running.stored(name).seed.min() == tables.FIRST_SEED


def test_regenerating_first_says_how_long_counting_shared_trials_once():
    shown = tactex("regenerate", "cuboids", "ablations", "--dry-run", "--workers", 2).output
    ablations = running.stored("ablations").query("arm != 'baseline'")
    minutes = (running.stored("cuboids").cost.sum() + ablations.cost.sum()) / 60
    assert float(shown.split("about ")[1].split()[0]) == pytest.approx(minutes, abs=1)


@pytest.mark.parametrize(
    ("default", "text", "expected"),
    [
        ("True", "no", False),
        ("True", "OFF", False),
        ("True", "0", False),
        ("False", "y", True),
        ("None", "no", False),
        ("None", "-3", -3),
        ("None", "1,2", [1, 2]),
        ("None", "A=B,C=D", "A=B,C=D"),
        ("(0, 1)", "(1, (2.5, 3))", [1, [2.5, 3]]),
        ("[0]", "3", [3]),
        ("['a']", "b, c", ["b", "c"]),
        ("1", "0.5", 0.5),
        ("-1", "007", 7),
        ("'a'", "1,2", "1,2"),
    ],
)
def test_a_value_takes_the_type_of_its_default(default, text, expected):
    defaults = {"name": ast.parse(default, mode="eval").body}
    value = experiments._parse_parameters(["-p", "name", text], defaults)["name"]
    assert (value, type(value)) == (expected, type(expected))
