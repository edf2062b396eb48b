"""The paper's claims, each turned into a rule that a table of trials passes or fails."""

import numpy as np
import pandas as pd

from book.experiments.published import get_published_curve, subtract_intervals
from book.experiments.reports import (
    POLICIES,
    change,
    corrected_p,
    interval,
    millimetres,
    number,
    probability,
)
from book.experiments.running import stored
from tactex.experiments.statistics import Interval, mean_interval

PAPER_TRIAL_COUNT = 10
STEP_FIVE = 6  # the action that the paper calls step 5, as its step 0 is the first touch
_RESAMPLE_COUNT = 2000

type Row = dict[str, str]


def _bootstrap(statistic, eig, random) -> Interval:
    """Return a statistic of paired trials, with a 95% interval from resampling their seeds."""
    eig, random = np.asarray(eig), np.asarray(random)
    draws = np.random.default_rng(0).integers(len(eig), size=(_RESAMPLE_COUNT, len(eig)))
    values = [statistic(eig[rows], random[rows]) for rows in draws]
    return Interval(statistic(eig, random), *np.quantile(values, [0.025, 0.975]))


def compute_spread_ratio(eig: pd.DataFrame, random: pd.DataFrame, actions: list[int]) -> Interval:
    """Return EIG's standard deviation over random's, with the variances summed over `actions`."""
    return _bootstrap(
        lambda first, second: np.sqrt(first.var(axis=0).sum() / second.var(axis=0).sum()),
        eig[actions],
        random[actions],
    )


def _compute_lead_of_means(eig: np.ndarray, random: np.ndarray, action: int) -> float:
    curve = np.minimum.accumulate(eig)
    actions = np.arange(1, len(curve) + 1)
    return action - np.interp(-random[action - 1], -curve, actions, right=len(curve) + 1)


def compute_lead(eig: pd.DataFrame, random: pd.DataFrame, action: int) -> Interval:
    """Return how many actions earlier EIG's mean reaches the mean that random has after `action`.

    If EIG never reaches it, it counts as doing so one action after its last.
    """
    return _bootstrap(
        lambda first, second: _compute_lead_of_means(first.mean(0), second.mean(0), action),
        eig,
        random,
    )


def _format_verdict(holds: bool) -> str:
    return "**reproduced**" if holds else "**not reproduced**"


def _make_row(claim: str, published: str, ours: str, verdict: str) -> Row:
    return {"Claim": claim, "The paper's curves": published, "Ours": ours, "Verdict": verdict}


def compare_curves(errors: pd.DataFrame, published: Interval) -> pd.Series:
    """Return, for each action, whether our mean is "lower", "higher" or "consistent"."""
    ours = Interval(*(pd.Series(part, errors.columns) for part in mean_interval(errors)))
    _, low, high = subtract_intervals(ours, published)
    return pd.Series(np.select([high < 0, low > 0], ["lower", "higher"], "consistent"), low.index)


def describe_agreement(errors: pd.DataFrame, published: Interval) -> str:
    """Return the actions at which `errors` leave the published curve, and in which direction."""
    outcomes = compare_curves(errors, published)
    differences = [
        f"{outcome} at action{'s' * (len(actions) > 1)} {', '.join(map(str, actions))}"
        for outcome in ("lower", "higher")
        if len(actions := outcomes.index[outcomes == outcome])
    ]
    return "; ".join(differences) or "consistent at every action"


def _score_curve(table: pd.DataFrame, experiment: str, policy: str, trials: int) -> list[Row]:
    """Return one row for the last action's level, and one for the whole curve."""
    errors = millimetres(table, policy, trials=trials)
    published = get_published_curve(experiment, policy)
    outcomes, last = compare_curves(errors, published), len(published.value)
    is_consistent = outcomes == "consistent"
    return [
        _make_row(
            f"Final error, {policy}",
            interval([part[last] for part in published], tuple),
            interval(errors[last]),
            _format_verdict(is_consistent[last])
            + ("" if is_consistent[last] else f": ours is {outcomes[last]}"),
        ),
        _make_row(
            f"Whole curve, {policy}",
            f"{last} actions",
            describe_agreement(errors, published),
            _format_verdict(is_consistent.all()),
        ),
    ]


def _score_advantage(table: pd.DataFrame, experiment: str, trials: int) -> Row:
    """Use the paper's test at up to its own N, and a paired test beyond."""
    eig, random = (millimetres(table, arm, trials=trials).mean() for arm in POLICIES)
    gain = (random - eig)[STEP_FIVE]
    p = corrected_p(table, 5, trials, paired=trials > PAPER_TRIAL_COUNT)[STEP_FIVE]
    published = subtract_intervals(*(get_published_curve(experiment, a) for a in ("random", "EIG")))
    return _make_row(
        "EIG is better at step 5, p < 0.05",
        f"gain {interval([part[STEP_FIVE] for part in published], tuple)}",
        f"gain {number(gain)}, " + f"p {probability(p, '= ')}".replace(" ", "\N{NO-BREAK SPACE}"),
        _format_verdict(p < 0.05 and gain > 0),
    )


def score_cuboids(table: pd.DataFrame, trials: int) -> list[Row]:
    rows = [row for policy in POLICIES for row in _score_curve(table, "cuboids", policy, trials)]
    return [*rows, _score_advantage(table, "cuboids", trials)]


def score_platonic(table: pd.DataFrame, trials: int) -> list[Row]:
    eig, random = (millimetres(table, arm, trials=trials) for arm in POLICIES)
    curves = [get_published_curve("platonic", policy) for policy in POLICIES]
    planned = list(eig.columns[1:])  # the first touch is the same for both policies
    spread, lead = compute_spread_ratio(eig, random, planned), compute_lead(eig, random, STEP_FIVE)
    widths = [np.linalg.norm((curve.high - curve.value)[planned]) for curve in curves]
    published_lead = _compute_lead_of_means(*(c.value.to_numpy() for c in curves), STEP_FIVE)
    return [
        *(row for policy in POLICIES for row in _score_curve(table, "platonic", policy, trials)),
        _make_row(
            "EIG has less variance (ratio of standard deviations, steps 1 to 8)",
            number(widths[0] / widths[1], 2),
            interval(spread, tuple, 2),
            _format_verdict(spread.high < 1),
        ),
        _make_row(
            "EIG needs about 3 actions fewer (to reach random's step 5)",
            number(published_lead),
            interval(lead, tuple),
            _format_verdict(0 < lead.low <= published_lead <= lead.high),
        ),
    ]


def score_hardware(table: pd.DataFrame) -> list[Row]:
    rows = [row for policy in POLICIES for row in _score_curve(table, "hardware", policy, 6)]
    rows.append(_score_advantage(table, "hardware", 6))
    return [row | {"Verdict": "**cannot be tested here**"} for row in rows]


def score_design() -> list[Row]:
    """The paper's reasons for its design, which come with no figures."""
    table = stored("ablations")

    def row(claim, arm, holds, baseline="baseline"):
        ratio = change(table, arm, baseline)
        figure = f"{arm}: {interval(ratio, tuple, 2)}"
        return {
            "The paper": claim,
            "Verdict": _format_verdict(holds(ratio)),
            "Error against the baseline's": figure,
        }

    def worse(ratio):
        return ratio.low > 1

    def no_better(ratio):
        return ratio.high >= 1

    return [
        row("The violation loss beats fitting through a simulator", "through the simulator", worse),
        row(
            "The same, where the object slides",
            "slippery, through the simulator",
            worse,
            "slippery",
        ),
        row("Several starts are needed", "warm start only", worse),
        row("The identity Jacobian does for mild sliding", "forward sensitivities", no_better),
        row("The same", "marginalised", no_better),
    ]
