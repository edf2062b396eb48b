"""`tactex spot-check`: do the stored results reproduce on this machine?"""

import random
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tactex.commands.experiments import STORED, Cluster, Workers, choose_experiments

if TYPE_CHECKING:
    from tactex.experiments.tables import Entry


def spot_check(
    names: Annotated[
        list[str] | None,
        typer.Argument(help="Experiments or .csv tables; all if absent.", metavar="[NAME]..."),
    ] = None,
    samples: Annotated[
        int, typer.Option(help="Trials of each kind to compare exactly.", metavar="N", min=1)
    ] = 1,
    seed: Annotated[int | None, typer.Option(help="Picks them; random.", metavar="N")] = None,
    workers: Workers = None,
    cluster: Cluster = "",
) -> None:
    """Rerun sampled trials of the stored tables, and fail unless they reproduce."""
    from tactex.experiments.environment import describe_processor
    from tactex.experiments.spot_check import matches_environment
    from tactex.experiments.tables import read_table, sample

    paths = {path.stem: path for path in sorted(STORED.glob("*.csv"))}
    paths |= {name: Path(name) for name in names or () if Path(name).suffix == ".csv"}
    tables = {name: read_table(path) for name, path in choose_experiments(names, paths).items()}
    seed = random.randrange(10_000) if seed is None else seed
    print(f"Trials are picked by --seed {seed}, and rerun on {describe_processor()}.", flush=True)

    exact_samples: list[tuple[str, Entry]] = []
    failed_names = set()
    options = {"workers": workers, "cluster": cluster}
    for name, entries in tables.items():
        # The processors of a cluster are unknown here.
        if not cluster and matches_environment(entries):
            exact_samples += [(name, entry) for entry in sample(entries, samples, seed)]
        elif not _check_statistically(name, entries, seed, options):
            failed_names.add(name)
    if exact_samples:
        failed_names |= _check_exactly(exact_samples, options)
    if failed_names:
        stems = sorted(Path(name).stem for name in failed_names)
        print(f"Remake these with: tactex regenerate {' '.join(stems)}")
        raise typer.Exit(1)
    print("The stored results stand.")


def _check_exactly(samples: list[tuple[str, Entry]], options: dict[str, Any]) -> set[str]:
    """Print each trial's verdict, and return the names of the tables that differ."""
    from tactex.experiments.tables import TOLERANCE, differences

    print("Same processor and versions, so these are compared digit for digit:", flush=True)
    gaps = differences([entry for _, entry in samples], **options)
    for (name, entry), gap in zip(samples, gaps, strict=True):
        verdict = "reproduces" if gap <= TOLERANCE else f"DIFFERS by {1000 * gap:.3g} mm"
        print(f"{name}: {entry.arm}, seed {entry.trial.seed}: {verdict}")
    return {name for (name, _), gap in zip(samples, gaps, strict=True) if gap > TOLERANCE}


def _check_statistically(
    name: str, entries: list[Entry], seed: int, options: dict[str, Any]
) -> bool:
    """Print the table's verdict with its intervals, and return whether it passes."""
    from tactex.experiments.spot_check import CONFIDENCE, MARGIN, Verdict, compare_statistically
    from tactex.experiments.tables import LENGTH_COLUMNS

    print(f"{name}: other processor or versions, so it is compared statistically.", flush=True)
    comparison = compare_statistically(entries, seed, **options)
    print(
        f"{name}: {comparison.verdict}. Rerun over stored on {comparison.trial_count} trials, with "
        f"{CONFIDENCE:.0%} paired t-intervals; {1 / MARGIN:.2f} to {MARGIN:.2f} is equivalent:"
    )
    for column, ratio, low, high in zip(LENGTH_COLUMNS, *comparison.ratios, strict=True):
        print(f"  {column:10} {ratio:.2f} ({low:.2f} to {high:.2f})")
    for arm in comparison.different_arms:
        print(f"  arm {arm!r} differs")
    return comparison.verdict != Verdict.DIFFERENT
