from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from tactex import InputError
from tactex.experiments import tables
from tactex.experiments.tables import Arm
from tactex.experiments.trial import Trial, explore

# An estimator that costs nothing, so that whole trials can run in Drake.
FIXED_CUBE = """
import numpy as np
from tactex import SE3
from tactex import Estimate, Status
from tactex.shapes import Cuboid


class Cube:
    def __init__(self, scene, shape, seed):
        self.seed = seed

    def update(self, log):
        if self.seed == 1001 and len(log) == 2:
            raise FloatingPointError("=lost, twice")
        pose = SE3(np.array([1, 0, 0, 0, 0, 0, 0.02]))
        return Estimate(Cuboid(np.full(3, 0.02)), pose, Status.CONVERGED)
"""
TRIAL = Trial(estimator="fixed_cube:Cube", planner="random", actions=2, first_touch="aimed")
OPTIONS = {"workers": 1, "progress": False}


@pytest.fixture(scope="module")
def entries(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")
    (folder / "fixed_cube.py").write_text(FIXED_CUBE)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        patch.setenv("TACTEX_STORE", str(folder / "store"))
        yield tables.run_arms({"NA": Arm(TRIAL, 2)}, **OPTIONS)


def test_a_swept_trial_equals_one_run_here(entries):
    table = tables.tidy(entries)
    here = [step.scores()["exact_bch"] for step in explore(replace(TRIAL, seed=1000))]
    assert table[table.seed == 1000].exact_bch.tolist() == here


def test_a_failed_trial_keeps_its_rows_and_counts_as_infinitely_wrong(entries):
    first, second = tables.tidy(entries).query("seed == 1001").itertuples()
    assert np.isfinite(first.exact_bch) and not first.failure
    assert (second.status, second.exact_bch) == ("failed", np.inf)
    assert second.failure == "FloatingPointError: =lost, twice"


def test_a_table_survives_storage_with_its_origin(entries, tmp_path):
    path = tmp_path / "table.csv"
    tables.write_table(path, entries, "tactex run table")
    stored = tables.read_table(path)
    pd.testing.assert_frame_equal(
        tables.tidy(stored), tables.tidy(entries), rtol=1e-5, check_dtype=False
    )
    assert set(stored[0].result.source) == {"code", "commit", "versions", "processor", "hardware"}
    path.write_text("".join(path.read_text().splitlines(keepends=True)[:-1]))
    with pytest.raises(InputError, match="its rows are not those"):
        tables.read_table(path)


def altered(entry, code):
    rows = [row | {"exact_bch": row["exact_bch"] + 1e-4} for row in entry.result.rows]
    source = entry.result.source | {"code": code}
    return entry._replace(result=replace(entry.result, rows=rows, source=source))


def test_a_rerun_finds_what_has_changed(entries):
    gaps = tables.differences([*entries, altered(entries[0], "")], **OPTIONS)
    assert gaps == pytest.approx([0, 0, 1e-4], abs=1e-12)


def test_stored_trials_stand_only_if_their_kind_reproduces(entries, capsys):
    sound = entries[0]._replace(result=replace(entries[0].result, source={"code": "older"}))
    shorter = {"shorter": Arm(replace(TRIAL, actions=1), 2)}
    kept, remade = tables.run_arms(shorter, standing=[sound, altered(entries[1], "x")], **OPTIONS)
    assert (kept.result.source, len(kept.result.rows)) == ({"code": "older"}, 1)
    assert remade.result.rows[0]["exact_bch"] == entries[1].result.rows[0]["exact_bch"]
    assert "1 of 2 sampled trials reproduce" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"setting": "slipery"}, "Did you mean 'slippery'"),
        ({"planner": "randm"}, "Did you mean 'random'"),
        ({"estimator": "fixed_cube:Cub"}, "cannot be loaded"),
    ],
)
def test_a_mistyped_arm_is_refused_before_any_work(entries, tmp_path, change, message):
    arms = {"sound": Arm(TRIAL), "mistyped": Arm(replace(TRIAL, **change))}
    with pytest.raises(InputError, match=message):
        tables.run_arms(arms, store=tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_mesh_may_be_given_as_a_path(tmp_path):
    (path := tmp_path / "thing.obj").write_text("v 0 0 0")
    assert tables.job_for(Trial(path)).key() == tables.job_for(Trial(str(path))).key()
