"""Run a pretrained ONNX file. A process holds one session per file, whoever asks for it."""

import hashlib
import threading
from collections.abc import Callable, Mapping
from pathlib import Path

from edged.dsp.arithmetic import Array
from edged.errors import EdgedError

MAX_BYTES = 1 << 30


class Network:
    """A graph on one thread. Several threads may run it at once."""

    def __init__(self, path: Path) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.enable_cpu_mem_arena = False
        options.log_severity_level = 4
        with path.open("rb") as file:
            self.path, self.sha256 = path, hashlib.file_digest(file, "sha256").hexdigest()
        try:  # from the path, as a session that is given bytes keeps them for good
            self._session = onnxruntime.InferenceSession(
                path, options, ["CPUExecutionProvider"], enable_fallback=False
            )
        except Exception as error:  # onnxruntime's errors share no other base
            raise EdgedError(
                "it is damaged, or not an ONNX file that onnxruntime can run."
            ) from error
        self.inputs = {node.name: node.shape for node in self._session.get_inputs()}
        self.outputs: list[str] = [node.name for node in self._session.get_outputs()]

    def run(self, inputs: Mapping[str, Array], outputs: list[str] | None = None) -> list[Array]:
        """The named outputs, or all of them."""
        return list(self._session.run(outputs, inputs))


_lock = threading.Lock()
_loaded: dict[Path, tuple[tuple[int, int, int], Network]] = {}


def shared(path: Path, make: Callable[[Path], Network] = Network) -> Network:
    """The network that is in `path` now. The file is read again only when it has changed."""
    with _lock:
        known = _loaded.pop(path, None)
        try:
            status = path.stat()
            stamp = (status.st_ino, status.st_size, status.st_mtime_ns)
            if known is None or known[0] != stamp:
                if not path.is_file() or status.st_size > MAX_BYTES:
                    raise EdgedError(f"it is not a file of at most {MAX_BYTES >> 20} MB.")
                known = stamp, make(path)
        except OSError as error:
            raise EdgedError(f"{path}: {error.strerror}.") from error
        except EdgedError as error:
            raise EdgedError(f"{path}: {error}") from error
        _loaded[path] = known
        return known[1]


def newest(network: Network) -> Network:
    """What has since been loaded from the same file, else `network`. The disk is not touched."""
    known = _loaded.get(network.path)
    return known[1] if known else network


def release(path: Path) -> None:
    """Let go of a file's session. It is freed once nobody else holds it."""
    with _lock:
        _loaded.pop(path, None)
