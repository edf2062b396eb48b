"""One clear error for a system library that the wheels of Drake and LCM load but do not bundle."""

from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from io import StringIO

from tactex.errors import InputError

_GLIB = "libglib-2.0.so"


@contextmanager
def explain_missing_library() -> Iterator[None]:
    """Turn an import that fails for lack of GLib into an `InputError` that names the package."""
    try:
        with redirect_stdout(StringIO()):  # Drake also prints a page of general advice
            yield
    except ImportError as error:
        if _GLIB not in str(error):
            raise
        raise InputError(
            f"Drake and LCM need the system library {_GLIB}.0, which is not installed. Install the "
            "package libglib2.0-0 (Debian, Ubuntu) or glib2 (Fedora, Arch)."
        ) from None
