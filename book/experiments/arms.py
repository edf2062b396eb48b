"""The trials behind each experiment. Equal trials are run once, whichever page asks first."""

from dataclasses import replace

from tactex.experiments.tables import Arm
from tactex.experiments.trial import Trial

# The paper's step 0 is the first touch, so its step 5 is the sixth action.
CUBOID = Trial("cuboid", "paper", "cuboid", "paper", "paper", actions=6, first_touch="aimed")
PLATONIC = replace(CUBOID, object="platonic", shape="polytope", actions=9)
RIG = replace(CUBOID, object="box", setting="rig")


def both_policies(trial, trials):
    return {"EIG": Arm(trial, trials), "random": Arm(replace(trial, planner="random"), trials)}


TERMS = (
    "velocity",
    "position",
    "complementarity",
    "dissipation",
    "inelasticity",
    "penetration",
    "resting",
)
OFFSETS = (1, 2, 3, 4, 5)  # millimetres
_FITS, _PLANS = "book.experiments.fits:", "book.experiments.plans:"


def ablations():
    """The paper's method on cuboids, and the same with one thing changed."""
    simulator = {
        "through the simulator": {"estimator": "book.experiments.shooting:ThroughSimulator"}
    }
    information = {
        "forward sensitivities": {"planner": _PLANS + "differentiated"},
        "marginalised": {"planner": _PLANS + "marginalised"},
    }
    changes = {
        "baseline": {},
        **{f"no {term}": {"estimator": f"{_FITS}without_{term}"} for term in TERMS},
        "warm start only": {"estimator": _FITS + "warm_start_only"},
        "simulated start only": {"estimator": _FITS + "simulated_start_only"},
        **information,
        "slippery": {"setting": "slippery"},
        **{
            f"slippery, {name}": each | {"setting": "slippery"}
            for name, each in (information | simulator).items()
        },
        **{
            f"{offset} mm offset": {
                "position_offset": offset / 1000,
                "estimator": _FITS + "simulation_likelihood",
                "planner": _PLANS + "simulation_likelihood",
            }
            for offset in OFFSETS
        },
        **simulator,
        "small ridge": {"planner": _PLANS + "small_ridge"},
    }
    return {name: Arm(replace(CUBOID, actions=5, **each)) for name, each in changes.items()}


def make_constants_arms():
    """Return the paper's experiments with our step sizes, and with each set of the authors'."""
    cuboid, platonic = (
        replace(trial, estimator=_FITS + name, planner=_PLANS + name)
        for trial, name in [
            (CUBOID, "cuboid_figure_constants"),
            (PLATONIC, "polytope_figure_constants"),
        ]
    )
    trials = {
        "cuboids, our step sizes": CUBOID,
        "cuboids, late constants": replace(CUBOID, estimator=_FITS + "late_constants"),
        "cuboids, figure constants": cuboid,
        "cuboids, figure constants, slippery": replace(cuboid, setting="slippery"),
        "cuboids, figure constants, random": replace(cuboid, planner="random"),
        "Platonic solids, our step sizes": PLATONIC,
        "Platonic solids, figure constants": platonic,
    }
    return {name: Arm(trial, trials=20) for name, trial in trials.items()}


PROBLEMS = {"cuboids": replace(CUBOID, actions=5), "Platonic solids": replace(PLATONIC, actions=8)}
ESTIMATORS = ("paper", "default")
PLANNERS = {"paper": "paper", "default": "default", "fixed": _PLANS + "Spread"}


def swaps():
    """Each estimator with each planner, on both of the paper's problems."""
    return {
        f"{problem}: {estimator} fit, {plan} plan": Arm(
            replace(trial, estimator=estimator, planner=planner)
        )
        for problem, trial in PROBLEMS.items()
        for estimator in ESTIMATORS
        for plan, planner in PLANNERS.items()
    }
