"""The default planner: touch where the surface is least known, and move the object least."""

from tactex.planning.default.config import PlannerConfig
from tactex.planning.default.gain import compute_expected_gain
from tactex.planning.default.planner import DefaultPlanner

__all__ = ["DefaultPlanner", "PlannerConfig", "compute_expected_gain"]
