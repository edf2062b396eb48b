import os
import subprocess
import sys

import pytest

from tactex.robots.system_libraries import explain_missing_library


@pytest.mark.skipif(sys.platform != "linux", reason="only the Linux wheels load the system's GLib")
@pytest.mark.parametrize("arguments", [["explore"], ["serve", "memq://"]])
def test_missing_glib_gives_one_message_that_names_the_package(arguments, tmp_path):
    (tmp_path / "libglib-2.0.so.0").touch()  # hides the real library from the dynamic loader
    outcome = subprocess.run(
        [sys.executable, "-c", "from tactex.cli import main; main()", *arguments],
        capture_output=True,
        text=True,
        cwd=tmp_path,
        env=os.environ | {"LD_LIBRARY_PATH": str(tmp_path)},
    )
    (message,) = (outcome.stdout + outcome.stderr).splitlines()
    assert outcome.returncode == 1 and "libglib2.0-0" in message


def test_other_import_errors_are_unchanged():
    with pytest.raises(ModuleNotFoundError), explain_missing_library():
        import no_such_module  # noqa: F401
