"""The spot check's decisions, with reruns that are derived from the stored trials."""

import json
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from typer.testing import CliRunner

from tactex.cli import app
from tactex.commands.experiments import CHECKOUT, STORED
from tactex.experiments import spot_check, tables
from tactex.experiments.environment import describe_processor, get_versions
from tactex.experiments.spot_check import Verdict, compare_results


@pytest.fixture(scope="module")
def entries():
    return tables.read_table(STORED / "cuboids.csv")


def scale_errors(result, factor):
    rows = [
        row | {name: factor * row[name] for name in ("exact_bch", "paper_bch")}
        for row in result.rows
    ]
    return replace(result, rows=rows)


@pytest.fixture
def run_check(entries, monkeypatch, tmp_path):
    """Checks a copy of the table. Each rerun has a random factor whose log has `rerun_sigma`."""

    def run(source, stored_factors, rerun_sigma, seed=0):
        rng, copies, reruns = np.random.default_rng(seed), [], {}
        here = {"processor": describe_processor(), "versions": get_versions()}
        for entry in entries:
            result = replace(entry.result, source=entry.result.source | here | source)
            factor = stored_factors.get(entry.arm, 1.0)
            copies.append(entry._replace(result=scale_errors(result, factor)))
            reruns[tables.job_for(entry.trial).key()] = scale_errors(
                result, rng.lognormal(sigma=rerun_sigma)
            )
        for module in (tables, spot_check):
            monkeypatch.setattr(
                module, "sweep", lambda jobs, *_, **__: [reruns[job.key()] for job in jobs]
            )
        tables.write_table(tmp_path / "cuboids.csv", copies, "tactex run cuboids")
        return CliRunner().invoke(
            app, ["spot-check", str(tmp_path / "cuboids.csv"), "--seed", str(seed)]
        )

    return run


@pytest.mark.parametrize(("rerun_sigma", "exit_code"), [(0.0, 0), (0.01, 1)])
def test_same_environment_is_compared_exactly(run_check, rerun_sigma, exit_code):
    outcome = run_check({}, {}, rerun_sigma)
    assert "digit for digit" in outcome.output
    assert outcome.exit_code == exit_code
    assert ("tactex regenerate cuboids" in outcome.output) == bool(exit_code)


@pytest.mark.parametrize("source", [{"versions": {"jax": "0.10.2"}}, {"processor": "another"}])
@pytest.mark.parametrize("seed", range(3))
def test_other_environment_passes_when_only_individual_trials_differ(run_check, source, seed):
    outcome = run_check(source, {}, rerun_sigma=0.3, seed=seed)
    assert "statistically" in outcome.output and "reproduces" in outcome.output
    assert outcome.exit_code == 0


@pytest.mark.parametrize(
    "stored_factors",
    [{"EIG": 2, "random": 2}, {"EIG": 0.5, "random": 0.5}, {"EIG": 2, "random": 0.5}],
)
@pytest.mark.parametrize("seed", range(3))
def test_other_environment_fails_when_errors_are_doubled_or_halved(run_check, stored_factors, seed):
    outcome = run_check({"processor": "another"}, stored_factors, rerun_sigma=0.3, seed=seed)
    assert "DIFFERS" in outcome.output
    assert outcome.exit_code == 1


def test_failed_reruns_differ(entries):
    failures = [replace(entry.result, rows=[], failure="ValueError") for entry in entries[:12]]
    assert compare_results(entries[:12], failures, is_final=False).verdict == Verdict.DIFFERENT


def test_a_single_trial_is_inconclusive(entries):
    comparison = compare_results(entries[:1], [entries[0].result], is_final=True)
    assert comparison.verdict == Verdict.INCONCLUSIVE


@pytest.mark.parametrize("path", sorted(STORED.glob("*.json")), ids=lambda path: path.stem)
def test_every_cited_commit_is_in_the_history(path):
    def run_git(*arguments):
        return subprocess.run(["git", "-C", CHECKOUT, *arguments], capture_output=True, text=True)

    if run_git("rev-parse", "--is-shallow-repository").stdout.strip() != "false":
        pytest.skip("needs a clone with its whole history")
    for source in json.loads(path.read_text())["sources"]:
        assert run_git("merge-base", "--is-ancestor", source["commit"], "HEAD").returncode == 0
