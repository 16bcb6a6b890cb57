"""One run of `edged-train`, in a process that yields CPU and memory to the daemon."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from uuid import uuid4

import psutil

from edged.errors import EdgedError, require_extra

TIMEOUT_SECONDS = 600
MAX_RESIDENT_BYTES = 600 << 20
MAX_SHARE_OF_MEMORY = 0.75
"""On a small machine, the trainer gets no more than this of all its memory."""
_RESERVED_PER_RESIDENT = 2
"""The kernel limits what is reserved, which is more than is used. That is only a backstop."""
_WATCH_SECONDS = 0.05
_ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}

_one_at_a_time = threading.Lock()
"""All inputs of a daemon may want to train at once, as they do after an upgrade."""


class NoTrainer(EdgedError):
    """The companion tool is not installed here. The message says how to get it."""


def _program() -> str:
    require_extra("train", "Training here", "sklearn", "skl2onnx")
    beside = str(Path(sys.executable).parent)
    program = shutil.which("edged-train", path=beside) or shutil.which("edged-train")
    if program is None:
        raise EdgedError("`edged-train` is neither beside edged nor on the PATH")
    return program


class Training:
    """Starts by itself. `done` gets it and the model's bytes or an error, on another thread."""

    def __init__(self, store: Path, done: Callable[["Training", bytes | EdgedError], None]) -> None:
        try:
            program = _program()
        except EdgedError as error:
            raise NoTrainer(
                f"{error}. Or copy {store} to a computer that has the trainer, and there run: "
                f"edged-train fit {store.name} --out MODEL.onnx"
            ) from error
        self._out = store.absolute() / f"training-{uuid4().hex}.onnx"
        self._command = [program, "fit", str(store.absolute()), "--out", str(self._out)]
        self._killed = threading.Event()
        threading.Thread(target=self._run, args=[done], name="training", daemon=True).start()

    def kill(self) -> None:
        self._killed.set()

    def _run(self, done: Callable[["Training", bytes | EdgedError], None]) -> None:
        result: bytes | EdgedError
        try:
            with _one_at_a_time:
                result = self._train()
        except EdgedError as error:
            result = error
        except OSError as error:
            result = EdgedError(f"the trainer gave no model: {error.strerror}.")
        with contextlib.suppress(OSError):
            self._out.unlink()
        done(self, result)

    def _train(self) -> bytes:
        """The kernel kills the trainer when this thread ends, however the daemon dies."""
        limit = min(MAX_RESIDENT_BYTES, int(MAX_SHARE_OF_MEMORY * psutil.virtual_memory().total))
        confine = [sys.executable, "-I", "-S", str(Path(__file__).with_name("confine.py"))]
        confine += [str(os.getpid()), str(_RESERVED_PER_RESIDENT * MAX_RESIDENT_BYTES)]
        public = {k: v for k, v in os.environ.items() if not k.startswith(("EDGED_", "NOTIFY_"))}
        with subprocess.Popen(
            confine + self._command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            env=public | _ONE_THREAD,
            process_group=0,
        ) as process:
            try:
                log = self._watch(process, limit)
            except EdgedError:
                os.killpg(process.pid, signal.SIGKILL)
                raise
        if process.returncode < 0:
            signal_number = -process.returncode
            raise EdgedError(f"the trainer was killed by signal {signal_number}. Is memory short?")
        if process.returncode > 0:
            lines = log.decode(errors="replace").strip().splitlines()
            if lines and "MemoryError" in lines[-1]:
                raise _too_much_memory(limit)
            last = lines[-1] if lines else f"the trainer ended with status {process.returncode}."
            raise EdgedError(last.removeprefix("edged-train: ").rstrip(".") + ".")
        return self._out.read_bytes()

    def _watch(self, process: subprocess.Popen[bytes], limit: int) -> bytes:
        """What it wrote to standard error. Raises if it has to be stopped."""
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not self._killed.is_set():
            with contextlib.suppress(subprocess.TimeoutExpired):
                return process.communicate(timeout=_WATCH_SECONDS)[1]
            if time.monotonic() > deadline:
                raise EdgedError(f"the trainer was stopped after {TIMEOUT_SECONDS} s.")
            with contextlib.suppress(psutil.Error):
                if psutil.Process(process.pid).memory_info().rss > limit:
                    raise _too_much_memory(limit)
        raise EdgedError("the trainer was stopped.")


def _too_much_memory(limit: int) -> EdgedError:
    return EdgedError(
        f"the trainer needed more than its {limit >> 20} MB of memory. Forget some examples, or "
        "train on another computer."
    )
