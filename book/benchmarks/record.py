"""A benchmark's table, stored beside the command, code and machine that made it."""

import json
import os
from importlib.metadata import version
from pathlib import Path

import pandas as pd

from book.kit import DATA
from tactex.experiments.environment import describe_hardware, get_versions


def store(table, folder, name, command, packages=("cvxpylayers",)):
    """Write `name`.csv and `name`.json, unless `folder` is empty.

    `packages` are those whose versions matter, beyond the numerical core's.
    """
    if not folder:
        return
    origin = {
        "format": "tactex benchmark 1",
        "command": command,
        "hardware": describe_hardware(),
        "load": round(os.getloadavg()[0], 1),
        "versions": get_versions()
        | {package: version(package) for package in ("tactex", *packages)},
    }
    Path(folder).mkdir(parents=True, exist_ok=True)
    table.to_csv(Path(folder, f"{name}.csv"), index=False, float_format="%.5g")
    Path(folder, f"{name}.json").write_text(json.dumps(origin, indent=1) + "\n")


def load(folder, name):
    """A table from `data/folder`, and Markdown that says where it came from."""
    origin = json.loads((DATA / folder / f"{name}.json").read_text())
    made = f"*Made on {origin['hardware']}, at a load average of {origin['load']}, by:*"
    return pd.read_csv(DATA / folder / f"{name}.csv"), f"{made}\n```sh\n{origin['command']}\n```"


def markdown(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)
