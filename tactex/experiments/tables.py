"""An experiment's trials as a tidy table, stored with its origin, and checked by rerunning some."""

import math
import random
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from tactex.errors import InputError
from tactex.experiments.sweep import Job, Result, sweep
from tactex.experiments.trial import Trial, check, modules_of
from tactex.files import FilePath, reading_json, write_atomically, write_json

FIRST_SEED = 1000  # lower seeds are for tuning
TOLERANCE = 1e-6  # metres by which a rerun may differ and still count as the same
_FORMAT = "tactex table 1"
LENGTH_COLUMNS = ("exact_bch", "paper_bch", "bound")
_TEXT = {"arm": str, "failure": str}
_FAILED = {"exact_bch": math.inf, "paper_bch": math.inf, "status": "failed"}


class Arm(NamedTuple):
    """One trial, to be repeated on consecutive seeds."""

    trial: Trial
    trials: int = 10


class Entry(NamedTuple):
    arm: str
    trial: Trial
    result: Result


def job_for(trial: Trial) -> Job:
    parameters = {name: value for name, value in asdict(trial).items() if name != "actions"}
    mesh = (trial.object,) if Path(trial.object).suffix else ()
    function = "tactex.experiments.trial:scored_steps"
    return Job(function, parameters, trial.actions, modules_of(trial), mesh)


def run_arms(
    arms: Mapping[str, Arm],
    first_seed: int = FIRST_SEED,
    standing: Iterable[Entry] = (),
    **options: Any,
) -> list[Entry]:
    """Every trial of every arm. `options` go to `sweep`.

    A trial that is among `standing` is taken from there, if a sample of its kind reproduces.
    """
    for arm in arms.values():
        check(arm.trial)
    requested = [
        (name, replace(arm.trial, seed=first_seed + number))
        for name, arm in arms.items()
        for number in range(arm.trials)
    ]
    results = _still_standing([trial for _, trial in requested], standing, options)
    missing = [trial for _, trial in requested if trial not in results]
    results |= zip(missing, sweep([job_for(trial) for trial in missing], **options), strict=True)
    return [Entry(name, trial, results[trial]) for name, trial in requested]


def tidy(entries: Iterable[Entry]) -> pd.DataFrame:
    """A row for each arm, seed and action. After a failure, the errors are infinite."""
    return pd.DataFrame(
        {"arm": arm, **asdict(trial), **row}
        for arm, trial, result in entries
        for row in _every_action(trial, result)
    )


def write_table(path: FilePath, entries: Sequence[Entry], command: str) -> None:
    """Write the scores to `path` (.csv), and what made them to the .json beside it."""
    arms: dict[str, dict[str, Any]] = {}
    sources, rows = [], []
    for arm, trial, result in entries:
        parameters = {name: value for name, value in asdict(trial).items() if name != "seed"}
        arms.setdefault(arm, {"trial": parameters, "seeds": []})["seeds"].append(trial.seed)
        if result.source not in sources:
            sources.append(result.source)
        shared = {"arm": arm, "seed": trial.seed, "source": sources.index(result.source)}
        rows += [shared | row for row in _every_action(trial, result)]
    write_atomically(path, pd.DataFrame(rows).to_csv(index=False, float_format="%.6g"))
    about = {"command": command, "sources": sources, "arms": arms}
    write_json(Path(path).with_suffix(".json"), _FORMAT, about)


def read_table(path: FilePath) -> list[Entry]:
    """What `write_table` wrote. `tidy` makes a DataFrame of it."""
    if not Path(path).is_file():
        raise InputError(f"{path}: there is no such table")
    with reading_json(Path(path).with_suffix(".json"), _FORMAT) as about:
        table = pd.read_csv(Path(path), dtype=_TEXT, keep_default_na=False, na_values=[""])
        table, entries = table.fillna({"failure": ""}), []
        for (arm, seed), rows in table.groupby(["arm", "seed"], sort=False):
            trial = Trial(**about["arms"][arm]["trial"], seed=int(seed))
            done = rows[rows.failure == ""].drop(columns=["arm", "seed", "source", "failure"])
            source = about["sources"][rows.source.iloc[0]]
            result = Result(done.to_dict("records"), rows.failure.iloc[-1], source)
            entries.append(Entry(arm, trial, result))
        if len(table) != sum(
            len(arm["seeds"]) * arm["trial"]["actions"] for arm in about["arms"].values()
        ):
            raise InputError(f"{path}: its rows are not those that the .json beside it lists")
        return entries


def sample(entries: Iterable[Entry], count: int, seed: int) -> list[Entry]:
    """`count` trials of each kind."""
    kinds: dict[tuple, list[Entry]] = {}
    for entry in entries:
        kinds.setdefault(_kind(entry), []).append(entry)
    draw = random.Random(int(seed)).sample
    return [entry for kind in kinds.values() for entry in draw(kind, min(count, len(kind)))]


def differences(entries: Sequence[Entry], **options: Any) -> list[float]:
    """Rerun each from nothing. Gives the most that any of its errors or bounds moves, in metres."""
    with tempfile.TemporaryDirectory() as empty:
        options["store"] = empty
        reruns = sweep([job_for(entry.trial) for entry in entries], **options)
    return [_difference(entry.result, rerun) for entry, rerun in zip(entries, reruns, strict=True)]


def _difference(stored: Result, rerun: Result) -> float:
    if [row["status"] for row in stored.rows] != [row["status"] for row in rerun.rows]:
        return math.inf
    pairs = zip(stored.rows, rerun.rows, strict=True)
    gaps = [
        abs(a[name] - b[name]) for a, b in pairs for name in LENGTH_COLUMNS if a[name] != b[name]
    ]
    return math.inf if any(map(math.isnan, gaps)) else max(gaps, default=0.0)


def _kind(entry: Entry) -> tuple:
    """Trials of one kind ran the same code, on the same shape model and setting."""
    return entry.result.source["code"], entry.trial.shape, entry.trial.setting


def _still_standing(
    trials: Sequence[Trial], standing: Iterable[Entry], options: dict[str, Any]
) -> dict[Trial, Result]:
    by_length = sorted(standing, key=lambda entry: len(entry.result.rows))
    stored = {replace(entry.trial, actions=1): entry for entry in by_length}
    offered = [
        Entry(entry.arm, trial, entry.result.first(trial.actions))
        for trial in trials
        if (entry := stored.get(replace(trial, actions=1))) and entry.result.covers(trial.actions)
    ]
    if not offered:
        return {}
    samples = sample(offered, 1, seed=0)
    moved = dict(zip(map(_kind, samples), differences(samples, **options), strict=True))
    kept = {entry.trial: entry.result for entry in offered if moved[_kind(entry)] <= TOLERANCE}
    print(
        f"{sum(gap <= TOLERANCE for gap in moved.values())} of {len(moved)} sampled trials "
        f"reproduce, so {len(kept)} stored trials of their kinds stand."
    )
    return kept


def _every_action(trial: Trial, result: Result) -> list[dict[str, Any]]:
    lost = range(len(result.rows) + 1, trial.actions + 1)
    return [row | {"failure": ""} for row in result.rows] + [
        {"action": action, **_FAILED, "failure": result.failure} for action in lost
    ]
