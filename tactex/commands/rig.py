"""`tactex serve`: a simulated rig, as a process of its own."""

from pathlib import Path
from typing import Annotated

import typer

from tactex.errors import InputError


def serve(
    url: Annotated[str, typer.Argument(help="The LCM URL to serve on.", metavar="URL")],
    scene: Annotated[Path | None, typer.Option(help="The true scene.", metavar="FILE")] = None,
    object: Annotated[str, typer.Option(help="As in explore.", metavar="NAME")] = "cuboid",
    setting: Annotated[str, typer.Option(help="As in explore.", metavar="NAME")] = "slippery",
    seed: Annotated[int, typer.Option(help="Seeds object and noise.", min=0, metavar="N")] = 0,
    loss: Annotated[float, typer.Option(help="Share of messages lost.", min=0, max=1)] = 0.0,
    speed: Annotated[float, typer.Option(help="Most times real time.", min=0.01, max=20)] = 1.0,
    mesh: Annotated[
        Path | None, typer.Option(help="Write the object here, for scoring.", metavar="FILE.obj")
    ] = None,
    move_duration: Annotated[
        float | None,
        typer.Option(help="Time for each move. Default: the true scene's.", metavar="SECONDS"),
    ] = None,
    channels: Annotated[
        str | None, typer.Option(help="Channel names to replace.", metavar="DEFAULT=NAME,...")
    ] = None,
) -> None:
    """Simulate a rig, by default on the _SIMULATION channels, until Ctrl-C."""
    from tactex.estimation.estimate_file import write_mesh
    from tactex.experiments.rig import simulate
    from tactex.scene import read_scene

    if mesh and (mesh.suffix != ".obj" or mesh.exists()):
        raise InputError(f"{mesh}: must name a new file that ends in .obj")
    true_scene = read_scene(scene) if scene else None
    _, server = simulate(url, true_scene, object, setting, seed, move_duration, channels, loss=loss)
    if mesh:
        write_mesh(server.surface, mesh)
    print(f"Serving a simulated rig on {url}", flush=True)
    server.serve(speed)
