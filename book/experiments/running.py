"""What every experiment's notebook does with its parameters: check them, sweep, and store."""

import ast
import json
import shlex
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path

from book.kit import DATA, say
from tactex.errors import InputError, unknown_name
from tactex.experiments.tables import FIRST_SEED, Arm, read_table, run_arms, tidy, write_table

STORED = DATA / "experiments"
QUICK_ACTIONS = 2
# Least and most. The upper limits are far above real use, and catch a slip of the finger.
_RANGES = {
    "trials": (1, 10_000),
    "actions": (1, 200),
    "first_seed": (0, 10**9),
    "workers": (1, 512),
}


@dataclass(frozen=True)
class Parameters:
    """The parameters cell of every experiment."""

    size: str = "quick"
    trials: int | None = None
    actions: int | None = None
    first_seed: int = FIRST_SEED
    workers: int | None = None
    cluster: str = ""
    keep_stored: bool = False
    output: str = ""

    def __post_init__(self):
        if self.size not in ("quick", "full"):
            raise unknown_name("size", self.size, ("quick", "full"))
        for field in fields(self):
            name, value = field.name, getattr(self, field.name)
            if name in _RANGES and value is not field.default:
                least, most = _RANGES[name]
                if type(value) is not int or not least <= value <= most:
                    raise InputError(
                        f"{name} must be a whole number from {least} to {most}, not {value!r}"
                    )
            elif not isinstance(value, field.type):
                kind = "True or False" if field.type is bool else "text"
                raise InputError(f"{name} must be {kind}, not {value!r}")

    @classmethod
    def of(cls, notebook):
        """From a notebook's variables. Papermill itself lets a mistyped name through."""
        names = [field.name for field in fields(cls)]
        for cell in notebook.get("In", ()):
            if cell.startswith("# Parameters\n"):
                for assignment in ast.parse(cell).body:
                    if (name := assignment.targets[0].id) not in names:
                        raise unknown_name("parameter", name, names)
        return cls(**{name: notebook[name] for name in names if name in notebook})

    @property
    def is_rehearsal(self):
        """The quick size as it is, which only shows that the code runs."""
        return (self.size, self.trials, self.actions) == ("quick", None, None)

    def sized(self, arm):
        trials, actions = (1, QUICK_ACTIONS) if self.size == "quick" else (None, None)
        trial = replace(arm.trial, actions=self.actions or actions or arm.trial.actions)
        return Arm(trial, self.trials or trials or arm.trials)

    def command(self, name):
        """The command that gives the same table."""
        deciding = ("size", "trials", "actions", "first_seed", "keep_stored")
        given, usual = asdict(self), asdict(Parameters())
        options = [("-p", key, str(given[key])) for key in deciding if given[key] != usual[key]]
        return shlex.join(["tactex", "run", name, *sum(options, ())])


def run_experiment(name, arms, notebook, rehearse=None):
    """Run `arms` as the parameters among the `notebook`'s variables ask, and give a tidy table.

    The quick size runs one short trial of each arm in `rehearse` (all by default), and then gives
    the stored full-size table. Any other size gives its own.
    """
    asked = Parameters.of(notebook)
    if asked.output:
        try:
            Path(asked.output).mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"output: {asked.output}: {error.strerror}") from error
        resized = asked.size != "full" or asked.trials or asked.actions
        if Path(asked.output).resolve() == STORED and (resized or asked.first_seed != FIRST_SEED):
            raise InputError(f"output: {asked.output} is for full-size results only")
    chosen = rehearse if rehearse and asked.is_rehearsal else arms
    standing = sorted(STORED.glob("*.csv")) if asked.keep_stored else ()
    entries = run_arms(
        {label: asked.sized(arms[label]) for label in chosen},
        asked.first_seed,
        [entry for path in standing for entry in read_table(path)],
        # A second worker would spend longer on importing and compiling than it saved.
        workers=asked.workers or (1 if asked.is_rehearsal else None),
        cluster=asked.cluster,
        progress=not asked.is_rehearsal,
    )
    if asked.output:
        write_table(Path(asked.output, f"{name}.csv"), entries, asked.command(name))
        last = tidy(entries).query("action == actions").groupby("arm", sort=False)
        medians = 1000 * last[["paper_bch", "exact_bch"]].median()
        print(f"Medians after the last action, in mm:\n{medians.round(2).to_string()}")
    failures = [entry for entry in entries if entry.result.failure]
    for arm, trial, result in failures:
        print(f"{arm}, seed {trial.seed} failed: {result.failure}")
    if not asked.is_rehearsal:
        say(f"This page shows the {len(entries)} trials just run, of which {len(failures)} failed.")
        return tidy(entries)
    if failures:
        raise RuntimeError(f"{len(failures)} of the quick size's trials failed")
    if not (STORED / f"{name}.csv").exists():
        say("No full-size table is stored yet, so this page shows the quick size.")
        return tidy(entries)
    say(f"A short rehearsal has shown that the experiment runs. This page draws {origin(name)}")
    return stored(name)


def stored(name):
    """The stored full-size table of an experiment."""
    return tidy(read_table(STORED / f"{name}.csv"))


def origin(name):
    """A sentence's end that says where a stored table came from."""
    entries = read_table(STORED / f"{name}.csv")
    command = json.loads((STORED / f"{name}.json").read_text())["command"]
    commits, machines = (
        sorted({entry.result.source[key] for entry in entries}) for key in ("commit", "hardware")
    )
    return (
        f"the stored full-size table: {len(entries)} **simulated** trials, of which "
        f"{sum(bool(entry.result.failure) for entry in entries)} failed, made by `{command}` "
        f"at commit{'s' * (len(commits) > 1)} {', '.join(commits)} ({'; '.join(machines)})."
    )
