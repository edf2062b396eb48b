"""Find the shape and pose of an unknown object by touch alone, while touching moves it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tactex.errors import InputError as InputError
    from tactex.estimation.estimate import Estimate as Estimate
    from tactex.estimation.estimate import Status as Status
    from tactex.estimation.estimate_file import read_estimate as read_estimate
    from tactex.estimation.estimate_file import write_estimate as write_estimate
    from tactex.estimation.model_file import write_model as write_model
    from tactex.explorer import Explorer as Explorer
    from tactex.logs import log_table as log_table
    from tactex.logs import read_log as read_log
    from tactex.logs import write_log as write_log
    from tactex.planning.approach import Approach as Approach
    from tactex.poses import SE3 as SE3
    from tactex.poses import SO3 as SO3
    from tactex.scene import Scene as Scene
    from tactex.scene import read_scene as read_scene
    from tactex.scene import write_scene as write_scene
    from tactex.touch_log import TouchLog as TouchLog

# Loaded on first use, so that the command line starts without JAX.
_LAZY_IMPORTS = {
    "Approach": "planning.approach",
    "Estimate": "estimation.estimate",
    "Explorer": "explorer",
    "InputError": "errors",
    "SE3": "poses",
    "SO3": "poses",
    "Scene": "scene",
    "Status": "estimation.estimate",
    "TouchLog": "touch_log",
    "log_table": "logs",
    "read_estimate": "estimation.estimate_file",
    "read_log": "logs",
    "read_scene": "scene",
    "write_estimate": "estimation.estimate_file",
    "write_log": "logs",
    "write_model": "estimation.model_file",
    "write_scene": "scene",
}
__all__ = list(_LAZY_IMPORTS)


def __getattr__(name: str) -> Any:
    if name not in _LAZY_IMPORTS:
        raise AttributeError(f"module 'tactex' has no attribute {name!r}")
    return getattr(import_module(f"tactex.{_LAZY_IMPORTS[name]}"), name)


def __dir__() -> list[str]:
    return __all__
