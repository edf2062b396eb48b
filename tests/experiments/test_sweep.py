import os
import random
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from tactex import InputError
from tactex.experiments.sweep import Job, sweep

SEEDS = range(6)


def jobs(seeds=SEEDS, steps=3, **more):
    return [Job("stand_in:steps", {"seed": seed, **more}, steps) for seed in seeds]


def values(results):
    return [[row["value"] for row in result.rows] for result in results]


def expected(seeds=SEEDS, steps=3, scale=1):
    return [[scale * rng.random() for _ in range(steps)] for rng in map(random.Random, seeds)]


def calls(folder):
    """Seed, process and parent process of each call so far."""
    return [tuple(map(int, line.split())) for line in (folder / "calls").read_text().splitlines()]


def wait_until(condition):
    give_up = time.monotonic() + 60
    while not (found := condition()):
        assert time.monotonic() < give_up
        time.sleep(0.01)
    return found


def call_for(folder, seed):
    return wait_until(lambda: next((call for call in calls(folder) if call[0] == seed), None))


def is_gone(process):
    try:
        return Path(f"/proc/{process}/stat").read_text().split()[2] == "Z"
    except OSError:
        return True


def test_results_depend_on_neither_order_nor_workers(stand_in):
    assert values(sweep(jobs(), workers=1)) == expected()
    assert len({process for _, process, _ in calls(stand_in)}) == 1  # it stays alive
    assert values(sweep(jobs()[::-1], stand_in / "other", workers=2)) == expected()[::-1]


def test_only_equal_parameters_are_reused(stand_in):
    sweep(jobs([0, 1]) + jobs([1], steps=2), workers=1)
    assert values(sweep(jobs([0, 1], steps=2))) == expected([0, 1], steps=2)
    assert len(calls(stand_in)) == 2
    assert values(sweep(jobs([0], steps=4) + jobs([1], fault="none"))) == [
        *expected([0], steps=4),
        *expected([1]),
    ]
    assert len(calls(stand_in)) == 4


def test_other_code_is_not_reused_but_other_comments_are(stand_in):
    sweep(jobs([0]))
    (stand_in / "stand_in_scale.py").write_text('"""Words."""\nSCALE = (1)  # more words\n')
    sweep(jobs([0]))
    assert len(calls(stand_in)) == 1
    (stand_in / "stand_in_scale.py").write_text("SCALE = 2\n")
    assert values(sweep(jobs([0]))) == expected([0], scale=2)


def test_a_changed_input_file_is_not_reused(stand_in):
    mesh = stand_in / "mesh.obj"
    for content in ("one", "one", "two"):
        mesh.write_text(content)
        sweep([Job("stand_in:steps", {"seed": 0}, 1, reads=(str(mesh),))])
    assert len(calls(stand_in)) == 2


def test_a_damaged_record_is_made_again(stand_in):
    sweep(jobs([0]))
    (record,) = (stand_in / "store").iterdir()
    record.write_text(record.read_text()[:50])
    assert values(sweep(jobs([0]))) == expected([0])


def test_failures_are_recorded_while_the_rest_go_on(stand_in):
    raised, crashed, *rest = sweep(
        jobs([7], fault="raise") + jobs([8], fault="crash") + jobs(), workers=1
    )
    assert (raised.failure, values([raised])) == ("ValueError: no good", expected([7], steps=1))
    assert crashed.failure == "its worker died 3 times, with status 3"
    assert values(rest) == expected()
    assert not any(result.failure for result in rest)
    assert len(list((stand_in / "store").iterdir())) == 8


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_a_killed_sweep_resumes(stand_in, ending):
    (stand_in / "hold-3").touch()
    script = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        f"from tactex.experiments.sweep import Job, sweep; sweep({jobs()}, workers=1)"
    )
    with subprocess.Popen([sys.executable, "-c", script], cwd=stand_in) as first:
        _, worker, _ = call_for(stand_in, 3)
        wait_until(lambda: len(list(stand_in.glob("store/*.json"))) == 3)
        first.send_signal(ending)
    wait_until(lambda: is_gone(worker))
    (stand_in / "hold-3").unlink()
    assert values(sweep(jobs(), workers=1)) == expected()
    assert [seed for seed, _, _ in calls(stand_in)] == [0, 1, 2, 3, 3, 4, 5]


def sweep_and_interfere(folder, interfere, **options):
    """Call `interfere` with the worker's process and its parent, in the middle of seed 2."""
    (folder / "hold-2").touch()
    with ThreadPoolExecutor(1) as background:
        running = background.submit(sweep, jobs(), **options)
        try:
            interfere(*call_for(folder, 2)[1:])
        finally:
            (folder / "hold-2").unlink()
        return running.result()


def test_a_killed_worker_is_replaced(stand_in):
    results = sweep_and_interfere(
        stand_in, lambda worker, _: os.kill(worker, signal.SIGKILL), workers=2
    )
    assert values(results) == expected()
    assert sorted(seed for seed, _, _ in calls(stand_in)) == [0, 1, 2, 2, 3, 4, 5]


def test_an_edit_leaves_a_running_worker_alone(stand_in):
    def edit(*_):
        (stand_in / "stand_in_scale.py").write_text("SCALE = 2\n")

    assert values(sweep_and_interfere(stand_in, edit, workers=1)) == expected()


def test_a_new_worker_with_other_code_stops_the_sweep(stand_in):
    def edit_and_kill(worker, _):
        (stand_in / "stand_in_scale.py").write_text("SCALE = 2\n")
        os.kill(worker, signal.SIGKILL)

    with pytest.raises(InputError, match="differ from those that the sweep began with"):
        sweep_and_interfere(stand_in, edit_and_kill, workers=1)
    assert values(sweep(jobs())) == expected(scale=2)


def test_numpy_integers_give_the_job_of_plain_ones(stand_in):
    assert values(sweep(jobs(np.arange(2), np.int32(3)), workers=1)) == expected([0, 1])
    sweep(jobs([0, 1]))
    assert len(calls(stand_in)) == 2


def start_cluster(directory, **options):
    return pytest.importorskip("distributed").LocalCluster(
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        worker_dashboard_address="127.0.0.1:0",
        local_directory=str(directory),
        **options,
    )


def test_a_lost_scheduler_is_named(stand_in):
    with start_cluster(stand_in, n_workers=0) as cluster, ThreadPoolExecutor(1) as background:
        running = background.submit(sweep, jobs(), cluster=cluster.scheduler_address)
        wait_until(lambda: len(cluster.scheduler.tasks) == len(SEEDS))
        cluster.close()
        with pytest.raises(InputError, match="Dask scheduler at .* was lost"):
            running.result()


def test_a_dask_cluster_gives_the_same_even_if_a_worker_is_killed(stand_in):
    with start_cluster(stand_in, n_workers=2) as cluster:
        dask_workers = {nanny.pid for nanny in cluster.workers.values()}

        def kill_dask_worker(_, parent):
            assert parent in dask_workers
            os.kill(parent, signal.SIGKILL)

        results = sweep_and_interfere(stand_in, kill_dask_worker, cluster=cluster.scheduler_address)
    assert values(results) == expected()
    assert dask_workers <= {parent for _, _, parent in calls(stand_in)}
    assert [seed for seed, _, _ in calls(stand_in)].count(2) == 2


def test_a_bad_store_or_address_is_refused(stand_in):
    with pytest.raises(InputError, match="cannot be made a folder"):
        sweep(jobs(), stand_in / "calls")
    pytest.importorskip("distributed")
    with pytest.raises(InputError, match="no Dask scheduler answers"):
        sweep(jobs(), cluster="no-such-scheme://127.0.0.1")
    assert not calls(stand_in)
