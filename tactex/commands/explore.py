"""`tactex explore`."""

import shutil
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any

from tactex.commands.options import make_option
from tactex.errors import InputError
from tactex.files import new_folder, numbered


def explore(
    object: Annotated[
        str | None,
        make_option("cuboid (the default), hull, cup and others, or a mesh file.", "NAME"),
    ] = None,
    width: Annotated[
        str | None, make_option("Scale a mesh's longest side to this.", "10cm")
    ] = None,
    units: Annotated[
        str | None, make_option("Or the mesh's own: m, cm, mm, um or in.", "UNIT")
    ] = None,
    up: Annotated[
        str | None, make_option("The mesh's up axis, such as y or -x; z, or y for GLB.", "AXIS")
    ] = None,
    setting: Annotated[
        str | None,
        make_option(
            "paper (the default), slippery, grippy, rig, fingers, sliding, arm, switch, stylus.",
            "NAME",
        ),
    ] = None,
    min_height: Annotated[
        str | None, make_option("How low a fingertip's centre may go; follows the setting.", "11mm")
    ] = None,
    shape: Annotated[
        str | None, make_option("auto (the default), cuboid, polytope or union.", "NAME")
    ] = None,
    method: Annotated[str | None, make_option("default or paper.", "NAME")] = None,
    actions: Annotated[
        int | None,
        make_option(
            "5 for a cuboid, 8 for a polytope, 24 for a union, 20 for auto; 30 with --until. "
            "Twice that for one probe.",
            "N",
        ),
    ] = None,
    seed: Annotated[
        int | None, make_option("Seeds the object and the noise; 0 if absent.", "N")
    ] = None,
    until: Annotated[
        str | None, make_option("Stop when the 90% bound is within it.", "1mm")
    ] = None,
    runs: Annotated[Path, make_option("Where to make the run's folder.", "FOLDER")] = Path("runs"),
    resume: Annotated[Path | None, make_option("Continue this run instead.", "FOLDER")] = None,
) -> None:
    """Explore a simulated object, and save the run with a page to look at."""
    from tactex.runs.notebooks import EXPLORE, run_notebook

    if not find_spec("pydrake"):
        raise InputError("explore needs Drake, which runs on Linux and on Apple-silicon macOS")
    world = {"object": object, "setting": setting, "shape": shape, "method": method, "seed": seed}
    world |= {"width": width, "units": units, "up": up, "min_height": min_height}
    given: dict[str, Any] = {name: value for name, value in world.items() if value is not None}
    if resume and given:
        raise InputError(f"a resumed run keeps its own {', '.join(given)}")
    if resume and not (resume / "run.json").is_file():
        raise InputError(f"{resume}: not a run folder, as it has no run.json")
    folder = resume or new_folder(runs, "explore")
    given |= {"actions": actions, "until": until, "resume" if resume else "folder": str(folder)}
    notebook = _reserve_notebook(folder)
    try:
        run_notebook(EXPLORE, notebook, given)
    except InputError:
        notebook.unlink()
        raise
    except KeyboardInterrupt:
        if (folder / "run.json").exists():
            print(f"Stopped. To go on: tactex explore --resume {folder}", file=sys.stderr)
        raise
    finally:
        if not (folder / "run.json").exists():  # refused before it began
            shutil.rmtree(folder)


def _reserve_notebook(directory: Path) -> Path:
    """Create an empty notebook file, under a name that no concurrent command can also take."""
    for path in numbered(directory, "explore", ".ipynb"):
        try:
            path.touch(exist_ok=False)
            break
        except FileExistsError:
            continue
        except OSError as error:
            raise InputError(f"{path}: cannot be written: {error.strerror}") from error
    return path
