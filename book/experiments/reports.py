"""The figures and tables that the experiments' pages share. All lengths shown are millimetres."""

import warnings
from html import escape

import matplotlib.pyplot as plt
import numpy as np
from IPython.display import HTML
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from book.experiments.published import get_published_curve
from book.kit import say
from tactex.experiments import statistics
from tactex.experiments.statistics import bonferroni, mean_interval, median_interval, t_test
from tactex.plots.style import ACCENT, ESTIMATE, MUTED, PAPER, TRUTH

POLICIES = {"EIG": PAPER, "random": TRUTH}
MEASURES = {"paper_bch": "paper bCH (mm)", "exact_bch": "exact bCH (mm)"}

# One trial has no spread, and equal samples have no p-value. The tables show those as a dash.
warnings.filterwarnings("ignore", category=RuntimeWarning, module="scipy|numpy|tactex.experiments")
warnings.filterwarnings("ignore", message=".*(too small|Precision loss)")


def millimetres(table, arm, column="paper_bch", trials=None):
    """A row for each of the arm's first `trials` seeds, and a column for each action."""
    return 1000 * statistics.by_seed(table, arm, column).iloc[:trials]


def number(value, digits=1):
    return "–" if np.isnan(value) else f"{value:z.{digits}f}".replace("inf", "∞").replace("-", "−")


def interval(samples, of=mean_interval, digits=1):
    value, low, high = (number(part, digits) for part in of(samples))
    return f"{value} " + f"({low} to {high})".replace(" ", "\N{NO-BREAK SPACE}")


def probability(p, equals=""):
    return "< 0.001" if p < 0.001 else equals + number(p, 3 if p < 0.1 else 2)


def show_table(rows):
    """From a list of dictionaries."""
    lines = [rows[0], ["---"] * len(rows[0]), *(row.values() for row in rows)]
    say("\n".join(f"| {' | '.join(map(str, line))} |" for line in lines))


def log_scale(axis):
    axis.axes.set(**{f"{axis.axis_name}scale": "log"})
    low, high = sorted(axis.get_view_interval())
    ticks = (1, 2, 3, 4, 5, 7) if high < 12 * low else (1, 2, 5) if high < 100 * low else (1,)
    axis.set_major_locator(LogLocator(subs=ticks))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter("{x:g}")


def draw_published_curve(ax, experiment, policy, colour, offset=0.0):
    """Draw the paper's means and 95% intervals, `offset` actions to the right for legibility."""
    mean, _, high = get_published_curve(experiment, policy)
    style = {"fmt": "s--", "mfc": "white", "ms": 4, "lw": 1, "capsize": 2, "color": colour}
    ax.errorbar(mean.index + offset, mean, high - mean, label=f"paper: {policy}", **style)


def draw_policies(table, experiment, sizes, column="paper_bch"):
    """A panel for each of `sizes`: every trial, the means, the floor and the paper's curves."""
    as_reported = column == "paper_bch"  # the exact measure is skewed, so it gets medians
    _, axes = plt.subplots(1, len(sizes), figsize=(7.5, 3.9), sharey=True, squeeze=False)
    for ax, trials in zip(axes[0], sizes, strict=True):
        for (arm, colour), offset in zip(POLICIES.items(), (-0.1, 0.1), strict=True):
            errors = millimetres(table, arm, column, trials)
            mean, low, high = (mean_interval if as_reported else median_interval)(errors)
            ax.plot(errors.columns, errors.T, color=colour, linewidth=0.5, alpha=0.2)
            ax.fill_between(errors.columns, low, high, color=colour, alpha=0.2, linewidth=0)
            ax.plot(errors.columns, mean, "o-", color=colour, markersize=4, label=f"ours: {arm}")
            _, lost = np.nonzero(np.isinf(errors))
            above = ax.get_xaxis_transform()
            ax.plot(lost + 1, np.full(len(lost), 0.98), "x", color=colour, transform=above)
            if as_reported:
                draw_published_curve(ax, experiment, arm, colour, offset)
        if as_reported:
            floor = millimetres(table, "EIG", "paper_floor", trials)[1].mean()
            ax.axhline(floor, color=MUTED, linestyle=":", label="our mean floor")
        ax.set(title=f"N = {len(errors)}, simulated", xlabel="actions, with the first touch")
        ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    if as_reported:
        ax.set_ylim(bottom=0.7 * floor)  # a wide interval may reach below zero
    log_scale(axes[0, 0].yaxis)
    axes[0, 0].set_ylabel(MEASURES[column])
    ax.figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=5)


def corrected_p(table, tests, trials=None, paired=False):
    """EIG against random after each action, with Bonferroni's correction for `tests` tests."""
    eig, random = (millimetres(table, arm, trials=trials) for arm in POLICIES)
    return dict(zip(eig.columns, bonferroni(t_test(eig, random, paired), tests), strict=True))


def show_tests(table, tests, trials=None, paired=False):
    eig, random = (millimetres(table, arm, trials=trials) for arm in POLICIES)
    plain, corrected = (corrected_p(table, count, trials, paired) for count in (1, tests))
    rows = []
    for action in eig.columns:
        row = {"Action": action, "EIG": interval(eig[action]), "Random": interval(random[action])}
        if paired:
            gain = random[action] - eig[action]
            row |= {"EIG": number(eig[action].mean()), "Random": number(random[action].mean())}
            row |= {"Gain": interval(gain), "EIG ahead": f"{(gain > 0).sum()}/{len(gain)}"}
        rows.append(
            row | {"p": probability(plain[action]), f"p × {tests}": probability(corrected[action])}
        )
    show_table(rows)


def show_overall_gain(table):
    """Say how much lower EIG's error is than random's, averaged over the planned actions."""
    eig, random = (millimetres(table, arm).iloc[:, 1:].mean(axis=1) for arm in POLICIES)
    say(
        f"Averaged over every action after the first touch, EIG gains {interval(random - eig)} mm "
        f"(paired test, N = {len(eig)}, p {probability(float(t_test(eig, random, True)), '= ')})."
    )


def draw_finals(table, arms, reported=()):
    """A row for each arm: each trial's last error, and their median with its 95% interval."""
    _, axes = plt.subplots(1, 2, figsize=(7.5, 1.2 + 0.32 * len(arms)), sharey=True)
    for ax, (column, label) in zip(axes, MEASURES.items(), strict=True):
        for row, arm in enumerate(arms):
            errors = millimetres(table, arm, column).iloc[:, -1]
            median, low, high = median_interval(errors)
            ax.plot(
                [low, high], [row, row], color=PAPER, alpha=0.3, linewidth=7, solid_capstyle="butt"
            )
            ax.plot(errors, row + np.linspace(-0.15, 0.15, len(errors)), ".", color=TRUTH, ms=4)
            ax.plot(median, row, "|", color=PAPER, markersize=13, markeredgewidth=2)
            if lost := np.isinf(errors).sum():
                ax.text(1, row, f"{lost} failed", transform=ax.get_yaxis_transform(), ha="right")
        ax.set(xlabel=label)
    floor = millimetres(table, arms[0], "paper_floor")[1].median()
    axes[0].axvline(floor, color=MUTED, linestyle=":", label="median floor")
    for label, level in dict(reported).items():
        axes[0].axvline(level, color=ACCENT, linestyle="--", linewidth=1.2, label=label)
    for ax in axes:
        log_scale(ax.xaxis)
    axes[0].set_yticks(range(len(arms)), arms)
    axes[0].set_ylim(len(arms) - 0.5, -0.5)
    ax.figure.legend(loc="outside upper right", ncols=2)


def draw_swaps(table, against):
    """A panel for each problem: the median exact error of each estimator with each planner."""
    problems = table.arm.str.partition(": ")[0]
    _, axes = plt.subplots(1, problems.nunique(), figsize=(7.5, 4.2), sharey=True, squeeze=False)
    for ax, (problem, own) in zip(axes[0], table.groupby(problems, sort=False), strict=True):
        for arm, rows in own.groupby("arm", sort=False):
            errors = millimetres(own, arm, "exact_bch")
            median, low, high = median_interval(errors)
            colour = PAPER if rows.estimator.iloc[0] == "paper" else ESTIMATE
            dashes = {"default": "-", "paper": "--"}.get(rows.planner.iloc[0], ":")
            if against == "actions":
                along = errors.columns
                ax.fill_between(along, low, high, color=colour, alpha=0.08, linewidth=0)
            else:
                along = statistics.by_seed(own, arm, "cpu_seconds").cumsum(axis=1).median()
            label = arm.partition(": ")[2]
            ax.plot(along, median, dashes, marker="o", ms=3, color=colour, label=label)
        ax.set(title=f"{problem}, simulated", xlabel=against)
        ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    log_scale(axes[0, 0].yaxis)
    axes[0, 0].set_ylabel(MEASURES["exact_bch"])
    ax.figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=2)


def change(table, arm, baseline):
    """The ratio of exact errors to the baseline's at the last action, with its 95% interval.

    It is the geometric mean over seeds, because errors range over two orders of magnitude.
    """
    ours, theirs = (millimetres(table, name, "exact_bch").iloc[:, -1] for name in (arm, baseline))
    return statistics.Interval(*np.exp(mean_interval(np.log(ours / theirs))))


def show_finals(table, arms):
    """Each arm's last errors, and their ratio to the first arm's."""
    rows = []
    for arm in arms:
        paper, exact = (millimetres(table, arm, column).iloc[:, -1] for column in MEASURES)
        ratio = change(table, arm, arms[0])
        ratio = interval(ratio, tuple, digits=2 if ratio.high < 1 else 1)
        rows.append(
            {
                "": arm,
                "Mean paper bCH": interval(paper),
                "Median exact bCH": number(exact.median(), 2),
                "Worst": number(exact.max()),
                "Ratio": "" if arm == arms[0] else ratio,
            }
        )
    show_table(rows)


def every_trial(table, column="paper_bch"):
    """A folded table of each trial's error after each action."""
    errors = 1000 * table.pivot(index=["arm", "seed"], columns="action", values=column)
    errors = errors.reindex(table.arm.unique(), level="arm")
    text = errors.to_string(float_format="{:.2f}".format, na_rep="").replace("inf", "failed")
    return HTML(
        f"<details><summary>All {len(errors)} trials: {MEASURES[column]} after each action"
        f'</summary><pre style="max-height:30em;overflow:auto">{escape(text)}</pre></details>'
    )
