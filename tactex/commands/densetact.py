"""`tactex densetact`: frames in, a table of readings out."""

import csv
import re
from collections import Counter
from contextlib import suppress
from itertools import chain, islice, tee
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tactex.errors import InputError

_UNLOADED_FRAMES = 30


def densetact(
    source: Annotated[str, Argument(help="A camera's number, a video or a directory of images.")],
    out: Annotated[Path, Option(help="The table of readings to make (CSV).")],
    calibration: Annotated[Path | None, Option(help="A saved calibration.")] = None,
    unloaded: Annotated[
        Path | None,
        Option(help="A video or images of the untouched sensor; else the first good frame."),
    ] = None,
    presses: Annotated[Path | None, Option(help="Known presses (CSV: image,nx,ny,nz).")] = None,
    save_calibration: Annotated[Path | None, Option(help="Keep the calibration here.")] = None,
    rate: Annotated[float, Option(help="Frames a second, if the source does not say.")] = 30.0,
    frames: Annotated[int | None, Option(help="Stop after this many.", min=1)] = None,
    size: Annotated[
        str | None, Option(help="A camera's size, such as 1024x768; else the calibration's.")
    ] = None,
    pixel_format: Annotated[str | None, Option(help="A camera's format, such as MJPG.")] = None,
    timeout: Annotated[float, Option(help="Seconds to wait for a camera's frame.")] = 5.0,
) -> None:
    """Read contact and normals from a DenseTact's images."""
    from tactex.densetact import DenseTact, calibrate, read_calibration, read_frames, read_presses
    from tactex.densetact.flow import select_exposed
    from tactex.progress import progress

    if calibration and (unloaded or presses or save_calibration):
        raise InputError("give --calibration, or the options that make one, but not both")
    for path in filter(None, (out, save_calibration)):
        if path.exists() or not path.parent.is_dir() or out == save_calibration:
            raise InputError(f"{path}: must name a new file, in a directory that exists")
    is_camera = source.isdecimal() and not Path(source).exists()
    if (size or pixel_format) and not is_camera:
        raise InputError(f"--size and --pixel-format apply to a camera, and {source} is not one")
    if size and not re.fullmatch(r"\d+\s*[xX×]\s*\d+", size):
        raise InputError(f"--size must be a width and a height, like 1024x768, not {size!r}")
    known_presses = read_presses(presses) if presses else ()
    known = read_calibration(calibration) if calibration else None
    if unloaded:
        idle = islice(read_frames(unloaded), _UNLOADED_FRAMES)
        known = calibrate([frame.image for frame in idle if frame.image is not None], known_presses)
    camera_size = known.size if known else None
    if size:
        width, height = map(int, re.findall(r"\d+", size))
        camera_size = width, height
    stream = read_frames(
        int(source) if is_camera else source, rate, camera_size, pixel_format, timeout
    )
    stream, reference_index = islice(stream, frames), None
    if not known:
        stream, preview = tee(stream)
        images = {
            index: frame.image
            for index, frame in enumerate(islice(preview, _UNLOADED_FRAMES))
            if frame.image is not None
        }
        del preview  # or `tee` would keep every frame for it
        if not images:
            raise InputError(f"{source}: none of the first frames can be read as an image")
        reference_index = list(images)[select_exposed(list(images.values()))[0]]
        known = calibrate([images[reference_index]], known_presses)
    rows = DenseTact(known).rows(stream)
    opening = next(rows)  # a frame that does not fit the calibration is refused before writing
    if save_calibration:
        known.save(save_calibration)

    counts: Counter[str] = Counter()
    try:
        with open(out, "x", buffering=1, newline="") as file, suppress(KeyboardInterrupt):
            table = csv.DictWriter(file, list(opening))
            table.writeheader()
            for row in progress(chain([opening], rows), "frames"):
                table.writerow(row)
                counts.update({row["status"]: 1, "with contact": row["contact"] or 0})
                counts["dropped"] += row["dropped"]
    except OSError as error:
        raise InputError(f"{out}: cannot be written: {error.strerror}") from error
    except InputError as error:
        raise InputError(f"{source}: {error}. The earlier readings are in {out}.") from error
    print(f"{out}: " + ", ".join(f"{count} {name}" for name, count in counts.most_common()))
    if reference_index is not None:
        print(
            f"Frame {reference_index + 1} was taken to be unloaded; if it is not, give --unloaded."
        )
    if known.residual is None:
        print("The lens is nominal, so the normals are rough; give --presses to calibrate it.")
