"""One run of `edged-train`, in a process that yields CPU and memory to the daemon."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from uuid import uuid4

from edged.errors import EdgedError, require_extra

NICENESS = 10
TIMEOUT_SECONDS = 600


class NoTrainer(EdgedError):
    """The companion tool is not installed here."""


def _program() -> str:
    require_extra("train", "training here", "sklearn", "skl2onnx")
    beside = str(Path(sys.executable).parent)
    program = shutil.which("edged-train", path=beside) or shutil.which("edged-train")
    if program is None:
        raise EdgedError("`edged-train` is neither beside edged nor on the PATH")
    return program


class Training:
    """Starts at once. `done` gets this run and the model's bytes or an error, on another thread."""

    def __init__(self, store: Path, done: Callable[["Training", bytes | EdgedError], None]) -> None:
        try:
            program = _program()
        except EdgedError as error:
            raise NoTrainer(
                f"{error}. Or copy {store} to a computer that has the trainer, and there run: "
                f"edged-train fit {store.name} --out MODEL.onnx"
            ) from error
        # A trainer that outlives a killed daemon must not write over its successor's model.
        self._out = store.absolute() / f"training-{uuid4().hex}.onnx"
        self._process = subprocess.Popen(
            [program, "fit", store.absolute(), "--out", self._out],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            env={k: v for k, v in os.environ.items() if not k.startswith(("EDGED_", "NOTIFY_"))},
            process_group=0,
        )
        pid = self._process.pid
        with contextlib.suppress(OSError):
            niceness = os.getpriority(os.PRIO_PROCESS, 0) + NICENESS
            os.setpriority(os.PRIO_PROCESS, pid, niceness)
        with contextlib.suppress(OSError):
            Path(f"/proc/{pid}/oom_score_adj").write_text("1000")
        threading.Thread(target=self._watch, args=[done], name="training", daemon=True).start()

    def kill(self) -> None:
        if self._process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)

    def _watch(self, done: Callable[["Training", bytes | EdgedError], None]) -> None:
        result: bytes | EdgedError
        try:
            result = self._result()
        except (EdgedError, OSError) as error:
            result = EdgedError(str(error))
        with contextlib.suppress(OSError):
            self._out.unlink()
        done(self, result)

    def _result(self) -> bytes:
        try:
            _, log = self._process.communicate(timeout=TIMEOUT_SECONDS)
        except subprocess.TimeoutExpired:
            self.kill()
            self._process.communicate()
            raise EdgedError(f"the trainer was stopped after {TIMEOUT_SECONDS} s.") from None
        status = self._process.returncode
        if status < 0:
            raise EdgedError(f"the trainer was killed by signal {-status}. Is memory short?")
        if status > 0:
            lines = log.decode(errors="replace").strip().splitlines()
            raise EdgedError(lines[-1] if lines else f"the trainer ended with status {status}.")
        return self._out.read_bytes()
