"""Run a parameterised notebook from the command line."""

import logging
import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import papermill
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager

from tactex.errors import InputError

EXPLORE = Path(__file__).with_name("explore.ipynb")
_USER_ERRORS = ("InputError", "RigError")  # their messages need no traceback
_SHUTDOWN_TIMEOUT = 150.0  # seconds; an interrupted rig needs a whole move to withdraw and save
# A kernel logs a traceback when interrupted, and at times another as it closes its sockets.
_KERNEL_ARGUMENTS = (
    "--log-level=CRITICAL",
    "--IPKernelApp.exec_lines=__import__('logging').getLogger('tornado.general').setLevel(50)",
)


class _OwnKernel(AsyncKernelManager):
    """This very Python, whatever kernel the user has registered as `python3`."""

    def __init__(self, **options: Any) -> None:
        own = KernelSpecManager(kernel_dirs=[])
        super().__init__(**options, kernel_spec_manager=own, shutdown_wait_time=_SHUTDOWN_TIMEOUT)


@contextmanager
def _interrupt_on_termination() -> Iterator[None]:
    """Take a request to end, or a lost terminal, as Ctrl-C. Under `nohup` the last is ignored."""
    with ExitStack() as stack:
        for number in (signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):
            if signal.getsignal(number) == signal.SIG_DFL:
                signal.signal(number, signal.default_int_handler)
                stack.callback(signal.signal, number, signal.SIG_DFL)
        yield


@_interrupt_on_termination()
def run_notebook(source: Path, output: Path, parameters: dict[str, Any]) -> None:
    """Execute with papermill, echo its output and warnings, and re-raise an `InputError`."""
    logging.getLogger("papermill").setLevel(logging.ERROR)
    try:
        papermill.execute_notebook(
            _escape_braces(source),
            _escape_braces(output),
            parameters,
            kernel_name="python3",
            kernel_manager_class=_OwnKernel,
            extra_arguments=list(_KERNEL_ARGUMENTS),
            progress_bar=False,
            start_timeout=300,
            stdout_file=sys.stdout,
            stderr_file=sys.stderr,
        )
    except papermill.PapermillExecutionError as error:
        if error.ename in _USER_ERRORS:
            raise InputError(error.evalue) from None
        raise


def _escape_braces(path: Path) -> str:
    """Papermill reads braces in a path as a template."""
    return str(path.resolve()).replace("{", "{{").replace("}", "}}")
