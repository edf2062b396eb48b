"""The closed loop between two processes, over UDP, inside a network namespace (so: Linux, as root).

python -m book.benchmarks.rig_loop data/rig
"""

import ctypes
import subprocess
import sys
import tempfile
import uuid
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import trimesh
import typer

from book.benchmarks.record import store
from tactex import SE3, Explorer
from tactex.experiments.rig import rig_scene
from tactex.robots.rig import Rig, read_lcm_log
from tactex.shapes.measures import exact_bch

FIRST_SEED, ACTIONS = 1000, 5
SILENCE_TIMEOUT = 30.0  # seconds of silence; a simulator on a busy machine may pause


@contextmanager
def private_network():
    """Move this thread, and what it starts, to a network that has only loopback. Yields a URL."""
    name = f"tactex-{uuid.uuid4().hex[:8]}"
    with ExitStack() as undo:
        _ip(f"netns add {name}")
        undo.callback(_ip, f"netns delete {name}")
        _ip(f"-n {name} link set lo up multicast on")
        _ip(f"-n {name} route add 224.0.0.0/4 dev lo")
        undo.callback(_enter, undo.enter_context(open("/proc/thread-self/ns/net")))
        _enter(undo.enter_context(open(f"/run/netns/{name}")))
        yield "udpm://239.255.76.68:7668?ttl=0"


def _ip(arguments):
    subprocess.run(["ip", *arguments.split()], check=True, capture_output=True)


def _enter(namespace):
    if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), 0):
        raise OSError(ctypes.get_errno(), "cannot enter the network namespace")


@contextmanager
def served(url, *options):
    """`tactex serve`, once it is ready."""
    command = [Path(sys.executable).with_name("tactex"), "serve", url, "--speed", 10, *options]
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE) as server:
        try:
            if not server.stdout.readline():
                raise RuntimeError("the server did not start")
            yield server
        finally:
            server.kill()


def trial(url, folder, seed, loss):
    """The server's reference track is exact, so it gives the truth."""
    explorer, mesh = Explorer(rig_scene(), "cuboid", seed), folder / "object.obj"
    with (
        served(url, "--seed", seed, "--loss", loss, "--mesh", mesh),
        Rig(url, explorer.scene, folder, simulated=True, timeout=SILENCE_TIMEOUT) as rig,
    ):
        rig.arm()
        for _ in range(ACTIONS):
            explorer.tell(rig.execute(explorer.ask()))
    times, poses = read_lcm_log(folder / "rig.lcm").reference()
    body = trimesh.load_mesh(mesh)

    def corners(time):
        pose = poses[min(np.searchsorted(times, time), len(times) - 1)]
        return trimesh.transform_points(body.vertices, SE3(pose).as_matrix())

    ends = [time for action in rig.log.actions for time in action.time[[0, -1]]]
    unrecorded = np.reshape([times[0], *ends, times[-1]], (-1, 2))
    moved = [np.linalg.norm(corners(b) - corners(a), axis=1).max() for a, b in unrecorded]
    truth = body.apply_transform(SE3(poses[-1]).as_matrix())
    return {
        "seed": seed,
        "loss": loss,
        "exact_bch": exact_bch(explorer.estimate.mesh(), truth),
        "bound": explorer.estimate.error_bound(0.9),
        "status": explorer.estimate.status,
        "moved_unrecorded": max(moved),
    }


def main(output: Path, seeds: int = 10, first_seed: int = FIRST_SEED, loss: float = 0.1):
    rows = []
    with private_network() as url:
        for seed in range(first_seed, first_seed + seeds):
            with tempfile.TemporaryDirectory() as folder:
                rows.append(trial(url, Path(folder), seed, loss))
            print(rows[-1], flush=True)
    command = " ".join(["python -m book.benchmarks.rig_loop", *sys.argv[1:]])
    store(pd.DataFrame(rows), output, "closed_loop", command, ("lcm",))


if __name__ == "__main__":
    typer.run(main)
