"""A TriFinger rig, or anything else that speaks its LCM protocol."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tactex.robots.monitor import RigError as RigError
    from tactex.robots.rig.client import Rig as Rig
    from tactex.robots.rig.recording import Recording as Recording
    from tactex.robots.rig.recording import read_lcm_log as read_lcm_log
    from tactex.robots.rig.table import find_table as find_table

# Loaded on first use, so that `safety` can be imported without LCM.
_LAZY_IMPORTS = {
    "Recording": "rig.recording",
    "Rig": "rig.client",
    "RigError": "monitor",
    "find_table": "rig.table",
    "read_lcm_log": "rig.recording",
}
__all__ = list(_LAZY_IMPORTS)


def __getattr__(name: str) -> Any:
    if name not in _LAZY_IMPORTS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"tactex.robots.{_LAZY_IMPORTS[name]}"), name)


def __dir__() -> list[str]:
    return __all__
