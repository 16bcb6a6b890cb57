"""Become the trainer, after giving up priority and memory, and the right to outlive the daemon.

Usage: python confine.py DAEMON_PID DATA_LIMIT_BYTES PROGRAM ARGUMENT...
This is a program of its own because a process with threads cannot run Python between fork and exec.
"""

import contextlib
import ctypes
import os
import resource
import signal
import sys
from pathlib import Path

NICENESS = 10
_PR_SET_PDEATHSIG = 1
_FIRST_TO_BE_KILLED = "1000"


def main() -> None:
    daemon, limit, *command = sys.argv[1:]
    with contextlib.suppress(AttributeError):  # only Linux has prctl
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL.value)
    if os.getppid() != int(daemon):
        sys.exit("the daemon has ended")
    with contextlib.suppress(OSError):
        os.nice(NICENESS)
    with contextlib.suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text(_FIRST_TO_BE_KILLED)
    with contextlib.suppress(OSError, ValueError):  # the limit is lower already
        resource.setrlimit(resource.RLIMIT_DATA, (int(limit), int(limit)))
    os.execv(command[0], command)


if __name__ == "__main__":
    main()
