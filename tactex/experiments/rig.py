"""A real rig or a simulated one, chosen by parameters alone."""

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

from tactex.errors import InputError, unknown_name
from tactex.experiments.objects import make_object
from tactex.experiments.settings import find_setting
from tactex.explorer import Explorer
from tactex.files import FilePath, new_folder
from tactex.mesh_file import write_mesh
from tactex.robots.rig.channels import ChannelOverrides
from tactex.scene import Scene, Table, Workspace, read_scene
from tactex.shapes import Mesh
from tactex.touch_log import TouchLog

# LCM and Drake are imported on use, so that `rig_scene` needs neither.
if TYPE_CHECKING:
    from tactex.robots.rig.client import Rig
    from tactex.robots.rig.server import Server
    from tactex.robots.rig.wire import Bus

_ORDER_MARGIN = 0.001  # metres by which xyzw must explain a reference track better than wxyz
_WORKSPACE = Workspace(lower=(-0.25, -0.25, -0.05), upper=(0.25, 0.25, 0.35))


def rig_scene(setting: str = "slippery") -> Scene:
    """A setting's scene, with the workspace of the simulated rig."""
    return find_setting(setting).scene.model_copy(update={"workspace": _WORKSPACE})


def simulate(
    url: str = "memq://",
    scene: Scene | None = None,
    object: str = "cuboid",
    setting: str = "slippery",
    seed: int = 0,
    move_duration: float | None = None,
    channels: ChannelOverrides = None,
    **faults: float,
) -> tuple[Bus, Server]:
    """A simulated rig and its bus. The setting supplies the noise, and what `scene` leaves out.

    `scene` is the rig's true scene, not a client's. `move_duration` is the time that the rig takes
    over each move, in seconds; the default is that scene's `actions.duration`.
    """
    from tactex.robots.rig.server import Faults, Server
    from tactex.robots.rig.wire import Bus

    usual, given = (
        rig_scene(setting).model_dump(),
        scene.model_dump(exclude_none=True) if scene else {},
    )
    world = Scene(**{name: section | given.get(name, {}) for name, section in usual.items()})
    body = make_object(object, seed).apply_translation([*world.actions.centre, 0])
    bus = Bus(url, simulated=True, channels=channels)
    if move_duration is None:
        move_duration = world.actions.duration
    server = Server(
        bus, world, body, find_setting(setting).noise, Faults(**faults), seed, move_duration
    )
    bus.instead_of_waiting = server.step
    return bus, server


def connect(
    url: str | None,
    scene: FilePath | None,
    armed: bool = False,
    simulated_table: Table | None = None,
    channels: ChannelOverrides = None,
    listen_only: bool = False,
    **options: Any,
) -> Rig:
    """The rig at `url`; with none, a simulated one in this process, which is always armed.

    `simulated_table` is where that one's table truly lies. With `listen_only`, neither rig is
    armed, so no command is sent. `channels` and `options` go to `Rig`.
    """
    from tactex.robots.rig.client import Rig

    if not isinstance(armed, bool):
        raise InputError(f"armed must be True or False, not {armed!r}")
    if url is not None and scene is None:
        raise InputError("a rig at a URL needs its own scene file")
    known = read_scene(scene) if scene else rig_scene()
    truth = known.model_copy(update={"table": simulated_table or known.table})
    if url is None:
        rig = Rig(simulate(scene=truth, channels=channels)[0], known, **options)
    else:
        rig = Rig(url, known, channels=channels, **options)
    if (armed or url is None) and not listen_only:
        with ExitStack() as on_error:
            on_error.enter_context(rig).arm()
            on_error.pop_all()
    return rig


def record_example(parent: FilePath, actions: int = 3, channels: ChannelOverrides = None) -> Path:
    """A folder with a simulated run, tracked with 2 mm of noise, and its `object.obj`."""
    from tactex.robots.rig.client import Rig

    bus, server = simulate(channels=channels, reference_noise=0.002)
    folder = new_folder(parent, "simulated-rig")
    explorer = Explorer(rig_scene(), "cuboid")
    with Rig(bus, explorer.scene, folder) as rig:
        rig.arm()
        for _ in range(actions):
            explorer.tell(rig.execute(explorer.ask()))
    write_mesh(server.surface, folder / "object.obj")
    return folder


def validate_reference_track(
    times: np.ndarray,
    poses: np.ndarray,
    mesh: trimesh.Trimesh,
    log: TouchLog,
    scene: Scene,
    order: str = "wxyz",
) -> np.ndarray:
    """Return a reference track `poses` (n, 7), whose quaternions are in `order`, as `wxyz_xyz`.

    Raises if `mesh` fits the table and the contacts of `log` clearly better in the other order.
    """
    other_order = {"wxyz": "xyzw", "xyzw": "wxyz"}.get(order)
    if other_order is None:
        raise unknown_name("quaternion_order", order, ("wxyz", "xyzw"))
    contacts = np.concatenate(
        [np.c_[a.time[a.contact.nonzero()[0]], a.position[a.contact]] for a in log.actions]
    )
    contacts = contacts[:: 1 + len(contacts) // 100]
    touched = poses[np.searchsorted(times, contacts[:, 0]).clip(max=len(times) - 1)]
    sampled, errors = poses[:: 1 + len(poses) // 100], []
    for is_wxyz in (order == "wxyz", order != "wxyz"):
        up = Rotation.from_quat(sampled[:, :4], scalar_first=is_wxyz).apply(
            scene.table.normal, True
        )
        heights = (sampled[:, 4:] - scene.table.origin) @ scene.table.normal
        error = np.median(np.abs(heights + (up @ mesh.vertices.T).min(axis=1)))
        if len(contacts):
            rotation = Rotation.from_quat(touched[:, :4], scalar_first=is_wxyz)
            centres = rotation.apply(contacts[:, 1:] - touched[:, 4:], inverse=True)
            distances = Mesh(mesh.vertices, mesh.faces).distance(centres)[0]
            error += np.mean(np.abs(distances - scene.fingers.radius))
        errors.append(error)
    if errors[1] + _ORDER_MARGIN < errors[0] / 1.2:
        raise InputError(
            f"the reference track's quaternions seem to be {other_order}, not {order}: the object "
            f"misses the table and the contacts by {1000 * errors[0]:.1f} mm as {order}, and by "
            f"{1000 * errors[1]:.1f} mm as {other_order}. Set quaternion_order to {other_order}."
        )
    return poses if order == "wxyz" else poses[:, [3, 0, 1, 2, 4, 5, 6]]
