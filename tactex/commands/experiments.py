"""The commands that run parameterised notebooks, and remake or check the stored results."""

import ast
import json
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from tactex.errors import InputError, unknown_name
from tactex.files import new_folder, read_text

CHECKOUT = Path(__file__).resolve().parents[2]
STORED = CHECKOUT / "data" / "experiments"
FREE_ARGUMENTS = {"allow_extra_args": True, "ignore_unknown_options": True}
_KEYWORDS = dict.fromkeys(("true", "yes", "on"), "True") | dict.fromkeys(
    ("false", "no", "off"), "False"
)

Names = Annotated[
    list[str] | None, typer.Argument(help="Experiments; all if absent.", metavar="[NAME]...")
]
Workers = Annotated[
    int | None, typer.Option(help="Processes; one a core if absent.", metavar="N", min=1, max=512)
]
Cluster = Annotated[str, typer.Option(help="A Dask scheduler to use instead.", metavar="ADDRESS")]
Runs = Annotated[Path, typer.Option(help="Where to make the run's folder.", metavar="FOLDER")]


def run(
    context: typer.Context,
    name: Annotated[str, typer.Argument(help="Such as cuboids; or a file.", metavar="NAME")],
    runs: Runs = Path("runs"),
) -> None:
    """Run a notebook. Set each parameter with -p NAME VALUE."""
    source = _find(name)
    _execute(source, _parse_parameters(context.args, _defaults(source)), runs)


def regenerate(
    names: Names = None,
    workers: Workers = None,
    cluster: Cluster = "",
    keep_stored: Annotated[
        bool, typer.Option("--keep-stored", help="Keep stored trials of which samples reproduce.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say how long.")] = False,
    runs: Runs = Path("runs"),
) -> None:
    """Run experiments at full size, and replace their tables in data/experiments."""
    from joblib import cpu_count

    from tactex.experiments.tables import job_for, read_table

    known = {
        path.stem: path
        for path in _notebooks()
        if "run_experiment(" in read_text(path, megabytes=50)
    }
    chosen = choose_experiments(names, known)
    costs: dict[tuple[str, int], float] = {}  # shared trials count once
    for name in chosen:
        if not (STORED / f"{name}.csv").exists():
            print(f"{name} has no stored table, so the time below leaves it out.")
            continue
        for _, trial, result in read_table(STORED / f"{name}.csv"):
            costs |= {(job_for(trial).key(), row["action"]): row["cost"] for row in result.rows}
    minutes, count = sum(costs.values()) / 60, workers or cpu_count()
    share = "to share among the cluster" if cluster else f"or {minutes / count:.0f} on {count}"
    print(
        f"Regenerating {', '.join(chosen)}.\nExpect about {minutes:.0f} minutes on one core, "
        f"{share}, going by the stored trials. Any that this code has already run are reused.",
        flush=True,
    )
    given = {"size": "full", "workers": workers, "cluster": cluster, "keep_stored": keep_stored}
    for source in () if dry_run else chosen.values():
        _execute(source, given | {"output": str(STORED)}, runs)


def choose_experiments(names: list[str] | None, known: dict[str, Path]) -> dict[str, Path]:
    if not known:
        raise InputError("the experiments and their tables come with a checkout of tactex")
    for name in names or ():
        if name not in known:
            raise unknown_name("experiment", name, known)
    return {name: known[name] for name in names or known}


def _notebooks() -> list[Path]:
    """The checkout's notebooks that take parameters."""
    pages = sorted([*CHECKOUT.glob("book/**/*.py"), *CHECKOUT.glob("hardware_notebooks/*.py")])
    return [page for page in pages if '\n# %% tags=["parameters"' in read_text(page, megabytes=50)]


def _find(name: str) -> Path:
    if Path(name).suffix in (".py", ".ipynb"):
        return Path(name)
    pages = _notebooks()
    stems = [page.stem for page in pages]
    known = {
        page.stem if stems.count(page.stem) == 1 else f"{page.parent.name}/{page.stem}": page
        for page in pages
    }
    return choose_experiments([name], known)[name]


def _read(source: Path) -> Any:
    import jupytext

    text = read_text(source, megabytes=50)
    try:
        notebook = jupytext.reads(text, fmt="py:percent" if source.suffix == ".py" else "ipynb")
    except (AttributeError, ValueError) as error:
        raise InputError(f"{source}: not a notebook ({error})") from error
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "", "language": "python"}
    return notebook


def _defaults(source: Path) -> dict[str, ast.expr | None]:
    """The names in the parameters cell, each with its default."""
    cells = [cell for cell in _read(source).cells if "parameters" in cell.metadata.get("tags", ())]
    if not cells:
        raise InputError(f"{source}: no cell is tagged 'parameters'")
    return {
        node.id: statement.value
        for statement in ast.parse(cells[0].source).body
        if isinstance(statement, ast.Assign | ast.AnnAssign)
        for node in ast.walk(statement)
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
    }


def _parse_parameters(words: list[str], defaults: dict[str, ast.expr | None]) -> dict[str, Any]:
    """From `-p NAME VALUE` or `-p NAME=VALUE`."""
    given: dict[str, Any] = {}
    rest = iter(words)
    for flag in rest:
        name, joined, value = next(rest, "").partition("=")
        text = value if joined else next(rest, None)
        if flag != "-p" or text is None:
            raise InputError(
                f"at {flag!r}: write -p NAME VALUE, with one of: {', '.join(defaults)}"
            )
        if name not in defaults:
            raise unknown_name("parameter", name, defaults)
        given[name] = _parse_value(name, text, defaults[name])
    return given


def _parse_value(name: str, text: str, default_node: ast.expr | None) -> Any:
    """Convert `text` to the type of the parameter's default. Without one, it is any literal."""
    from pydantic import TypeAdapter, ValidationError

    default = None
    with suppress(ValueError, TypeError):
        default = ast.literal_eval(default_node or "None")
    if isinstance(default, str):
        return text
    value = _parse_literal(text)
    if isinstance(default, list | tuple) and not isinstance(value, list | None):
        return [_parse_literal(item.strip()) for item in text.split(",") if item.strip()]
    if not isinstance(default, int | float) or (value is None and type(default) is not bool):
        return value
    kind: Any = bool if type(default) is bool else int | float
    expected = "true or false" if kind is bool else "a number"
    try:
        return TypeAdapter(kind).validate_python(text if type(value) is bool else value)
    except ValidationError:
        raise InputError(f"parameter {name} must be {expected}, not {text!r}") from None


def _parse_literal(text: str) -> Any:
    """A Python literal with lists for its tuples, which papermill would pass as strings."""
    with suppress(ValueError, SyntaxError, TypeError):
        value = ast.literal_eval(_KEYWORDS.get(text.lower(), text))
        return json.loads(json.dumps(value, default=list))
    return text


def _execute(source: Path, given: dict[str, Any], runs: Path) -> None:
    import jupytext

    from tactex.runs.notebooks import run_notebook

    folder = new_folder(runs, source.stem)
    executed = folder / f"{source.stem}.ipynb"
    if "output" in _defaults(source):
        given = {"output": str(folder)} | given
    with tempfile.TemporaryDirectory() as scratch:
        jupytext.write(_read(source), converted := Path(scratch, "source.ipynb"))
        try:
            run_notebook(converted, executed, given)
        except InputError:
            if list(folder.iterdir()) == [executed]:  # refused before it made anything
                shutil.rmtree(folder)
            raise
    print(f"The executed notebook is {executed}")
