"""The processor and library versions, which together decide how a computation rounds."""

import os
import platform
import subprocess
import sys
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

import numpy as np

_LIBRARIES = ("drake", "jax", "jaxlib", "manifold3d", "numpy", "scipy", "trimesh")
# A virtual machine may report only a brand name. These fields of /proc/cpuinfo identify the model.
_MODEL_FIELDS = ("cpu family", "model", "stepping", "CPU implementer", "CPU part")


def get_versions() -> dict[str, str]:
    """Return the versions of Python, the C library and the installed numerical libraries."""
    versions = {"python": platform.python_version(), "libc": " ".join(platform.libc_ver()).strip()}
    for name in _LIBRARIES:
        with suppress(PackageNotFoundError):
            versions[name] = version(name)
    return versions


def describe_processor() -> str:
    """Return the processor's name, its model numbers and the vector extensions that it enables."""
    name, details = platform.processor() or platform.machine(), []
    if sys.platform == "darwin":
        command = ["/usr/sbin/sysctl", "-n", "machdep.cpu.brand_string"]
        name = subprocess.check_output(command, text=True).strip()
    elif sys.platform == "linux":
        lines = (line.partition(":") for line in Path("/proc/cpuinfo").read_text().splitlines())
        fields = {key.strip(): value.strip() for key, _, value in lines}
        name = fields.get("model name", name)
        details = [f"{key} {fields[key]}" for key in _MODEL_FIELDS if key in fields]
    extensions = np.show_config("dicts")["SIMD Extensions"].get("found", [])
    return f"{name} ({', '.join([*details, *extensions])})"


def describe_hardware() -> str:
    """Return the processor, the core count and the operating system, for a result's caption."""
    system = f"{platform.system()} {platform.machine()}"
    return f"{describe_processor()}, {os.cpu_count()} cores, {system}"
