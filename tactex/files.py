"""Reading users' files within a size limit, and writing so that nothing is lost or half done."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any

from tactex.errors import InputError

FilePath = str | os.PathLike[str]


@contextmanager
def _naming(path: FilePath, verb: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: cannot be {verb}: {error.strerror}") from error


def read_bytes(path: FilePath, megabytes: int) -> bytes:
    with _naming(path, "read"), open(os.fspath(path), "rb") as file:
        content = file.read(megabytes * 10**6 + 1)
    if len(content) > megabytes * 10**6:
        raise InputError(f"{path}: the file is larger than the limit of {megabytes} MB")
    return content


def read_text(path: FilePath, megabytes: int) -> str:
    return read_bytes(path, megabytes).decode("utf-8-sig", errors="backslashreplace")


def make_folder(path: FilePath, parents: bool = True) -> Path:
    """The folder, which may exist already."""
    with _naming(path, "made a folder"):
        Path(path).mkdir(parents=parents, exist_ok=True)
    return Path(path)


def write_atomically(path: FilePath, content: str | bytes) -> None:
    """Replace a file in one step, so that an interruption leaves the old one or the new one."""
    draft = Path(f"{os.fspath(path)}.{os.getpid()}.draft")
    with _naming(path, "written"):
        try:
            draft.write_bytes(content.encode() if isinstance(content, str) else content)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def write_json(path: FilePath, format_name: str, content: dict[str, Any]) -> None:
    """Write `content`, which may hold arrays, under a format's name and version."""
    text = json.dumps({"format": format_name, **content}, default=lambda array: array.tolist())
    write_atomically(path, text + "\n")


@contextmanager
def reading_json(path: FilePath, format_name: str) -> Iterator[dict[str, Any]]:
    """What `write_json` wrote. A missing or malformed entry inside the block is an `InputError`."""
    text = read_text(path, megabytes=200)
    try:
        content = json.loads(text)
        if (found := content.pop("format")) != format_name:
            raise InputError(f"{path}: the format is {found!r}, not {format_name!r}")
        yield content
    except InputError:
        raise
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"{path}: not a valid {format_name!r} file ({error!r})") from error


def numbered(parent: FilePath, stem: str, suffix: str = "") -> Iterator[Path]:
    """`stem`, `stem-2`, `stem-3` and so on, for finding a name that is free."""
    yield Path(parent, stem + suffix)
    yield from (Path(parent, f"{stem}-{number}{suffix}") for number in count(2))


def new_folder(parent: FilePath, name: str) -> Path:
    """Make `parent/DATE-TIME-name`, numbered if need be, so that no run overwrites another."""
    with _naming(parent, "written"):
        for folder in numbered(make_folder(parent), f"{datetime.now():%Y%m%d-%H%M%S}-{name}"):
            with suppress(FileExistsError):
                folder.mkdir()
                break
    return folder
