"""Run many jobs in parallel, and store each as it ends, so that a killed sweep resumes."""

import hashlib
import json
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, as_completed
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from joblib import cpu_count
from platformdirs import user_cache_path
from tqdm import tqdm

from tactex.errors import InputError
from tactex.experiments.fingerprint import fingerprint, parse
from tactex.experiments.workers import Workers, encode_json, failure, run_on_cluster
from tactex.files import FilePath, make_folder, reading_json, write_json

_FORMAT = "tactex trial 1"


@dataclass(frozen=True)
class Job:
    """The first `steps` rows that `function(**parameters)` yields."""

    function: str  # "module:name"
    parameters: dict[str, Any]  # JSON values
    steps: int
    uses: tuple[str, ...] = ()  # modules that it loads by name, which its imports do not show
    reads: tuple[str, ...] = ()  # files that it reads

    def __post_init__(self) -> None:
        for name in ("parameters", "steps"):  # so that a NumPy seed has the key of an `int`
            object.__setattr__(self, name, json.loads(encode_json(getattr(self, name))))

    @property
    def modules(self) -> tuple[str, ...]:
        return (self.function.partition(":")[0], *self.uses)

    def key(self, code: str = "") -> str:
        """Leaves out `steps`, so that a longer run also answers a shorter one."""
        contents = [hashlib.sha256(Path(path).read_bytes()).hexdigest() for path in self.reads]
        identity = json.dumps([self.function, self.parameters, contents, code], sort_keys=True)
        return hashlib.sha256(identity.encode()).hexdigest()[:32]


@dataclass(frozen=True)
class Result:
    rows: list[dict[str, Any]]  # each with its `cost` in CPU seconds
    failure: str  # why the rows stop early; empty if they do not
    source: dict[str, Any]  # the code's fingerprint, the commit, the versions and the hardware

    def first(self, steps: int) -> Result:
        return replace(self, rows=self.rows[:steps], failure="") if self.covers(steps) else self

    def covers(self, steps: int) -> bool:
        return len(self.rows) >= steps


def default_store() -> Path:
    return Path(os.environ.get("TACTEX_STORE") or user_cache_path("tactex") / "trials")


def sweep(
    jobs: Sequence[Job],
    store: FilePath | None = None,
    workers: int | None = None,
    cluster: str = "",
    progress: bool = True,
) -> list[Result]:
    """Each job's result: from `store` if the same code has made it, and otherwise computed.

    Runs on `workers` local processes (one a core by default), or on the Dask scheduler at the
    address `cluster`. A job that fails is recorded as failed, and tried again by the next sweep.
    """
    folder = make_folder(store or default_store())
    code_of = cache(partial(fingerprint, read=cache(parse)))
    paths = [folder / f"{job.key(code_of(job.modules))}.json" for job in jobs]
    longest: dict[Path, Job] = {}
    for path, job in zip(paths, jobs, strict=True):
        longest[path] = max(longest.get(path, job), job, key=lambda each: each.steps)
    results = {path: found for path, job in longest.items() if (found := _stored(path, job))}

    bar = tqdm(
        total=len(longest),
        initial=len(results),
        unit="trial",
        file=sys.stdout,
        disable=not progress,
    )
    with bar, _cluster(cluster) if cluster else _local(workers) as submit:
        running = {
            submit(asdict(job) | {"modules": job.modules}, code_of(job.modules)): path
            for path, job in longest.items()
            if path not in results
        }
        for future in as_completed(running):
            path = running[future]
            result = _outcome(future, code_of(longest[path].modules))
            write_json(path, _FORMAT, {"job": asdict(longest[path]), "result": result})
            results[path] = Result(**result)
            if failed := sum(bool(each.failure) for each in results.values()):
                bar.set_postfix(failed=failed, refresh=False)
            bar.update()
    return [results[path].first(job.steps) for path, job in zip(paths, jobs, strict=True)]


def _stored(path: Path, job: Job) -> Result | None:
    with suppress(InputError), reading_json(path, _FORMAT) as content:
        if (result := Result(**content["result"])).covers(job.steps):
            return result
    return None


def _outcome(future: Future, code: str) -> dict[str, Any]:
    error = future.exception()
    if type(error).__name__ == "KilledWorker":  # Dask has given up; it need not be installed
        return failure("every Dask worker that took it died", code)
    return future.result()


@contextmanager
def _local(count: int | None) -> Iterator[Callable[..., Future]]:
    workers, threads = Workers(), ThreadPoolExecutor(count or cpu_count())
    try:
        yield lambda *arguments: threads.submit(workers.run, *arguments)
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
        workers.close()


@contextmanager
def _cluster(address: str) -> Iterator[Callable[..., Future]]:
    if not find_spec("distributed"):
        raise InputError("a cluster needs Dask: pip install 'tactex[cluster]'")
    from distributed import Client
    from distributed.client import ClosedClientError
    from distributed.comm import CommClosedError

    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cluster: no Dask scheduler answers at {address!r} ({error})") from error
    with client:
        try:
            yield partial(client.get_executor(pure=False).submit, run_on_cluster)
        except (CancelledError, ClosedClientError, CommClosedError) as error:
            raise InputError(
                f"cluster: the connection to the Dask scheduler at {address!r} was lost. Finished "
                "trials are stored. Restart the scheduler, and run the sweep again."
            ) from error
