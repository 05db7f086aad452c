"""Tells a fault of the grading machine from a failure that the model caused."""

import errno
import signal
import subprocess

from .errors import MachineFault

# Neither a crash nor the CPU limit sends these.
OUTSIDE_SIGNALS = (signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT)
FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EIO, errno.EROFS, errno.ENFILE)


def is_fault(error: Exception) -> bool:
    return isinstance(error, MachineFault) or (isinstance(error, OSError) and error.errno in FAULTS)


def end_on_outside_signals() -> None:
    """A handler would turn such a signal into what looks like a crash."""
    for number in set(OUTSIDE_SIGNALS) - {signal.SIGKILL}:
        signal.signal(number, signal.SIG_DFL)


def succeeds(command: list[str], folder: str) -> bool:
    """Runs a program on the model. FreeCAD's own runners do not say how it ended."""
    try:
        status = subprocess.call(command, cwd=folder, stdin=subprocess.DEVNULL)
    except OSError as error:
        raise MachineFault(f"{command[0]} did not start: {error}") from error
    if -status in OUTSIDE_SIGNALS:
        raise MachineFault(f"{command[0]} was killed")
    return status == 0
