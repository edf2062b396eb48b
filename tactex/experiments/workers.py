"""Worker processes: one thread each, kept alive between jobs so that JAX compiles only once.

Local sweeps and Dask workers both hand their jobs to these, so a job meets the same conditions
wherever it runs, and a crash costs only that job. Jobs and results travel as lines of JSON.
"""

import json
import os
import pkgutil
import signal
import subprocess
import sys
from contextlib import suppress
from functools import cache
from itertools import islice
from queue import Empty, SimpleQueue
from threading import Lock, Thread
from time import process_time
from typing import Any

from tactex.errors import InputError
from tactex.experiments import fingerprint
from tactex.experiments.environment import describe_hardware, describe_processor, get_versions

_ATTEMPTS = 3
# Sums split among threads round differently, and the workers would compete for cores.
_THREAD_COUNTS = ("PJRT_NPROC", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


class Workers:
    """As many processes as there are threads calling `run` at once."""

    def __init__(self) -> None:
        self._idle: SimpleQueue[subprocess.Popen] = SimpleQueue()
        self._started: list[subprocess.Popen] = []
        self._closed, self._lock = False, Lock()

    def run(self, job: dict[str, Any], code: str) -> dict[str, Any]:
        """The job's result from a process whose fingerprint is `code`. A dead one is replaced."""
        for _ in range(_ATTEMPTS):
            process, line = self._take(), ""
            assert process.stdin and process.stdout
            with suppress(OSError):
                print(json.dumps([job, code]), file=process.stdin, flush=True)
                line = process.stdout.readline()
            if line.endswith("\n") and (result := json.loads(line)):
                self._idle.put(process)
                return result
            _end(process)
        if line == "null\n":
            raise InputError(
                "a worker's code or libraries differ from those that the sweep began with. "
                "Finished trials are stored. Make them the same, and run the sweep again."
            )
        return failure(f"its worker died {_ATTEMPTS} times, with status {process.returncode}", code)

    def close(self) -> None:
        with self._lock:
            self._closed = True
        for process in self._started:
            process.kill()
            process.wait()
        while not self._idle.empty():
            _end(self._idle.get())

    def _take(self) -> subprocess.Popen:
        with self._lock:
            if self._closed:
                raise RuntimeError("the sweep has ended")
            with suppress(Empty):
                return self._idle.get_nowait()
            environment = os.environ | dict.fromkeys(_THREAD_COUNTS, "1")
            environment["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, sys.path))
            command, pipe = [sys.executable, "-P", "-m", __name__], subprocess.PIPE
            process = subprocess.Popen(command, stdin=pipe, stdout=pipe, env=environment, text=True)
            self._started.append(process)
            return process


_ON_THIS_MACHINE = Workers()


def run_on_cluster(job: dict[str, Any], code: str) -> dict[str, Any]:
    """What a Dask worker runs. Its processes end when it does."""
    return _ON_THIS_MACHINE.run(job, code)


def encode_json(value: Any) -> str:
    """Return JSON in which NumPy scalars and arrays are plain numbers and lists."""
    return json.dumps(value, default=lambda item: item.tolist())


def failure(reason: str, code: str) -> dict[str, Any]:
    """The result of a job that never reported."""
    return {"rows": [], "failure": reason, "source": _source(code, ())}


def _end(process: subprocess.Popen) -> None:
    process.kill()
    with suppress(OSError), process:
        pass


def _source(code: str, modules: tuple[str, ...]) -> dict[str, Any]:
    return {
        "code": code,
        "commit": fingerprint.commit(fingerprint.sources(modules, _as_first_read).values()),
        "versions": get_versions(),
        "processor": describe_processor(),
        "hardware": describe_hardware(),
    }


# A process keeps the code that it imported, whatever happens to the files afterwards.
_as_first_read = cache(fingerprint.parse)
_first_source = cache(_source)


@cache
def _own_code(modules: tuple[str, ...]) -> str:
    return fingerprint.fingerprint(modules, _as_first_read)


def _work(job: dict[str, Any], code: str) -> dict[str, Any] | None:
    modules = tuple(job["modules"])
    if _own_code(modules) != code:
        return None
    result: dict[str, Any] = {"rows": [], "failure": "", "source": _first_source(code, modules)}
    try:
        steps = pkgutil.resolve_name(job["function"])(**job["parameters"])
        began = process_time()
        for row in islice(steps, job["steps"]):
            result["rows"].append({**row, "cost": process_time() - began})
            began = process_time()
    except Exception as error:
        result["failure"] = " ".join(f"{type(error).__name__}: {error}".split())
    return result


def _serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the sweep ends its workers itself
    results = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # whatever a job prints must stay out of the results
    jobs: SimpleQueue[str] = SimpleQueue()

    def listen() -> None:
        for line in sys.stdin:
            jobs.put(line)
        os._exit(0)  # the sweep is gone, even if it was killed

    Thread(target=listen, daemon=True).start()
    while True:
        print(encode_json(_work(*json.loads(jobs.get()))), file=results, flush=True)


if __name__ == "__main__":
    _serve()
