# %% [markdown]
# # Experiments and stored results
#
# An experiment is a notebook that names some *arms*. An arm is one `Trial`, repeated on consecutive
# seeds from 1000; lower seeds are kept for tuning. Every trial is simulated in Drake.
#
# ## Run one
#
# ```sh
# tactex run cuboids                             # the quick size
# tactex run cuboids -p size full
# tactex run platonic -p trials 5 -p actions 4 -p workers 2
# ```
#
# `tactex run` takes the name of any notebook in the checkout that has a parameters cell, or a `.py`
# or `.ipynb` file. It leaves the executed notebook and its table in a new folder under `runs/`.
# Plain papermill does the same:
#
# ```sh
# jupytext --to ipynb book/experiments/cuboids.py -o cuboids.ipynb
# papermill cuboids.ipynb out.ipynb -k python3 -l python -p size full
# ```
#
# | Parameter | Default | Meaning |
# |---|---|---|
# | `size` | `quick` | `quick` is one trial of two actions, for a few arms. `full` is the stored size |
# | `trials`, `actions` | the size's | For every arm; at most 10,000 and 200 |
# | `first_seed` | 1000 | Each arm counts up from it |
# | `workers` | one a core | Local processes, each with one thread and up to about 1 GB |
# | `cluster` | none | A Dask scheduler's address, used instead of local workers |
# | `keep_stored` | `False` | Take trials from the stored tables, [if samples reproduce](#stored-tables) |
# | `output` | the run's folder | Where to write the table. Plain papermill writes none without it |
#
# `tactex run` converts each value to the type of the parameter's default, and passes the notebook's
# output and warnings on to the terminal.
#
# | The default is | `-p NAME VALUE` takes |
# |---|---|
# | text | the text, unchanged |
# | `True` or `False` | `true`, `yes`, `on` or `1`; `false`, `no`, `off` or `0`; in any case |
# | a number | a number, with a decimal point |
# | a list or a tuple | items with commas between them, such as `1,2` or `a,b`; they arrive as a list |
# | `None` | a Python literal (`1,2` is a list), one of the words above, or else text |
#
# A mistyped name or value is refused before any trial starts, either way. At the plain quick size a
# page only shows that its code runs, and then draws the stored table. At any other size it draws
# what it ran; its prose still describes the stored table.
#
# ## Sweeps
#
# | Event | What happens |
# |---|---|
# | A trial ends | It is written atomically to the store: `TACTEX_STORE`, or `tactex/trials` in the user's cache folder |
# | The sweep is killed | Its workers end. The same command carries on from the finished trials |
# | A worker dies | Another takes its trial, up to three attempts |
# | The Dask scheduler is lost | The sweep stops with a message. The same command carries on once it is back |
# | A trial raises an error | It is recorded as failed, and the rest go on. Its remaining errors count as infinite. The next sweep tries it again |
# | The code is edited midway | Running workers keep the code that they loaded. A new worker with other code stops the sweep |
#
# A trial is reused only if its parameters, its mesh file if any, and its **fingerprint** are equal. A
# longer trial also answers a shorter one. The fingerprint is a digest of the syntax trees of
# `tactex.experiments.trial`, of the estimator's and the planner's modules, and of all that these
# import, with the versions of Python, the C library, Drake, JAX, NumPy, SciPy, trimesh and manifold3d. Comments,
# docstrings and formatting do not change it, and neither does a change to the other method. It does
# not see other installed libraries, or files that your own estimator opens or imports by name.
#
# ### On a cluster
#
# ```sh
# pip install ".[cluster]"                       # in a clone, on every machine
# dask scheduler --host 127.0.0.1 --no-dashboard --dashboard-address 127.0.0.1:0 &
# dask worker tcp://127.0.0.1:8786 --nworkers 2 --nthreads 1 \
#   --host 127.0.0.1 --no-dashboard --dashboard-address 127.0.0.1:0 &
# tactex run cuboids -p size full -p cluster tcp://127.0.0.1:8786
# ```
#
# Each Dask thread runs one trial at a time. Every machine needs the same checkout and library
# versions, or the sweep stops; only the machine that you type on needs the store. Dask runs any code
# that reaches its port, so keep it on a network that you trust.
#
# ### Throughput

# %% tags=["remove-input"]
from book.benchmarks.record import load
from book.experiments.reports import show_table
from book.experiments.running import STORED
from book.kit import say
from tactex.experiments.tables import read_table

table, origin = load("throughput", "workers")
(measured,) = table.itertuples()
say(
    f"{measured.trials} trials of the paper's method, of {measured.actions} actions each, take "
    f"{measured.one_worker_seconds} s on one worker and one core, and "
    f"{measured.two_workers_seconds} s on two of each: **{measured.ratio} times** the throughput, "
    "with the workers' start included. The results are "
    f"{'identical' if measured.identical else '**not** identical'}.\n\n{origin}"
)

# %% [markdown]
# ## Stored tables
#
# The book draws from `data/experiments/NAME.csv`.

# %% tags=["remove-input"]
rows = []
for path in sorted(STORED.glob("*.csv")):
    results = [entry.result for entry in read_table(path)]
    rows.append(
        {
            "Name": f"`{path.stem}`",
            "Trials": len(results),
            "Failed": sum(bool(result.failure) for result in results),
            "CPU minutes": f"{sum(row['cost'] for each in results for row in each.rows) / 60:.0f}",
            "Commits": ", ".join(sorted({result.source["commit"] for result in results})),
        }
    )
show_table(rows)

# %% [markdown]
# ```sh
# tactex spot-check                      # or: make check-results
# tactex regenerate                      # or: make results
# tactex regenerate swaps --keep-stored  # rerun only what has changed
# ```
#
# `spot-check` reruns sampled trials from nothing, and exits with status 1 if a table does not
# reproduce. Besides an experiment's name, it takes the path of any table's `.csv`. A closed loop
# amplifies rounding: once that tips the choice of one action, the trial goes another way. So the check
# depends on where the table was made.
#
# | The table's processor and versions | What is rerun | It fails if |
# |---|---|---|
# | Are this machine's | `--samples` trials of each *kind*: a fingerprint, shape model and setting | A status differs, or an error or bound moves by more than 0.001 mm |
# | Differ, or `--cluster` is given | 12 trials, drawn evenly from the arms; then 24 and 48, until the test below decides | The test says `DIFFERS` |
#
# **The test** is one of equivalence. For each trial it takes the logarithm of the rerun's value over
# the stored one, averaged over the actions, for the exact bCH, the paper bCH and the bound. Each gets
# a 99% paired t-interval, which is printed as a ratio.
#
# | Verdict | When |
# |---|---|
# | `DIFFERS` | An interval lies wholly beyond a factor of 1.5. This is also asked of each arm alone, with Bonferroni's correction. At the last stage it is enough that an interval excludes 1, if the table's reaches beyond that factor or an arm's is centred beyond it |
# | `reproduces` | Otherwise, if all three intervals lie within a factor of 1.5 |
# | `shows no difference, but is too noisy to confirm` | Neither, after the last stage. This passes |
#
# The test confirms a table's error levels, not each p-value in the book. To judge a claim on your own
# trials, run its experiment at full size: its page then repeats the paper's tests on them.
#
# `regenerate` first says how long it expects to take (`--dry-run` stops there). It then runs each
# experiment at full size and replaces its table. With `--keep-stored` it reruns one stored trial of
# each kind, keeps the kinds that reproduce with their original commit, and says how many it kept.
# Both take names, `--workers` and `--cluster`.
#
# | Column | Meaning |
# |---|---|
# | `arm`, `seed`, `action` | One row for each. Action 1 is the first touch |
# | `source` | An index into `sources` in the JSON file |
# | `exact_bch`, `paper_bch`, `paper_floor` | The two error measures, and what the second gives a perfect estimate, in metres |
# | `bound`, `status` | The estimate's 90% error bound and status; `failed` after a failure |
# | `contacts` | Contact readings in this action |
# | `moved` | How far this action moved the object's centre, in metres |
# | `centroid_inside` | Whether the estimate's centroid is inside the object |
# | `seconds`, `cpu_seconds` | Planning plus updating, by the clock and by the processor. A worker's first trial also compiles |
# | `cost` | CPU seconds with simulating and scoring |
# | `failure` | The error that ended the trial, if any |
#
# `NAME.json` (format `tactex table 1`) holds the command, each arm's parameters and seeds, and each
# source's fingerprint, commit, versions, processor model and hardware.
#
# ## Your own
#
# Name your estimator or planner as `module:name`, in a module that Python can import:
#
# ```python
# from tactex.experiments.statistics import by_seed, median_interval
# from tactex.experiments.tables import Arm, run_arms, tidy
# from tactex.experiments.trial import Trial
#
# arms = {
#     "default": Arm(Trial(actions=5), trials=30),
#     "mine": Arm(Trial(actions=5, planner="my_planner:MyPlanner"), trials=30),
# }
# table = tidy(run_arms(arms, workers=2))
# median_interval(by_seed(table, "mine", "exact_bch"))
# ```
#
# An estimator is built as `name(scene, shape, seed)`, and a planner as `name(scene, seed)`. To add an
# experiment to the book, copy the first cells of [one of its notebooks](../experiments/cuboids.py):
# `regenerate` finds every page that uses `run_experiment`.
