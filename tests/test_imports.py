"""The package's layers, read from its source."""

import ast
from pathlib import Path

import pytest

import tactex
from tactex.experiments.fingerprint import parse

PACKAGE = Path(tactex.__file__).parent
# Each may import only from those before it.
LAYERS = """
errors files spreadsheet progress numerics poses scene touch_log logs mesh_repair mesh_file
point_cloud_file shapes likelihood
contact estimation frames planning explorer densetact robots experiments plots runs commands cli
__init__
""".split()  # noqa: SIM905
ONLY_IN = {
    "book": (),
    "cv2": ("densetact",),
    "lcm": ("robots",),
    "matplotlib": ("plots",),
    "papermill": ("runs", "commands"),
    "plotly": ("plots",),
    "pydrake": ("robots",),
}


def imports():
    """Layer, file and imported name. Display hooks and imports for typing are left out."""
    for path in PACKAGE.rglob("*.py"):
        layer = Path(path.relative_to(PACKAGE).parts[0]).stem
        for node in ast.walk(parse(path)):
            if isinstance(node, ast.Import | ast.ImportFrom):
                home = [node.module] if isinstance(node, ast.ImportFrom) else []
                yield from (
                    (layer, path, ".".join([*home, one.name]).split(".")) for one in node.names
                )


@pytest.fixture(scope="module")
def found():
    return list(imports())


def test_imports_point_one_way(found):
    assert not [
        (path, name)
        for layer, path, name in found
        if name[0] == "tactex" and name[1] not in LAYERS[: LAYERS.index(layer) + 1]
    ]


def test_each_heavy_library_stays_in_its_layer(found):
    assert not [
        (path, name) for layer, path, name in found if layer not in ONLY_IN.get(name[0], LAYERS)
    ]
