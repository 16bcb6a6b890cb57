"""Do the same work on each of many files: on all cores, past bad files, and resumably."""

import logging
import sys
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, wait
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeAlias, TypeVar

from edged.archive.finished import Finished, file_key
from edged.archive.progress import Progress
from edged.archive.workers import Cluster, Processes, Workers, core_count
from edged.errors import EdgedError, UsageError
from edged.features.stored import decode, encode

log = logging.getLogger(__name__)

Result = TypeVar("Result")
_Work: TypeAlias = Callable[[Path], object]
_Reply: TypeAlias = bytes | EdgedError

_BATCH_FILES, _BATCH_BYTES = 16, 4 << 20
"""Small files go to a worker together, since each trip costs a share of their own time."""
_BATCHES_PER_WORKER = 3
_WORTH_WORKERS_BYTES = 16 << 20
"""Less audio than this is done before workers have started."""


@dataclass(frozen=True)
class Outcome(Generic[Result]):
    """A file's `result`, or else an `error` that names the file."""

    file: str
    result: Result | None = None
    error: EdgedError | None = None


def run_files(
    work: Callable[[Path], Result],
    kind: type[Result],
    files: Sequence[str],
    *,
    identity: Sequence[object] | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Generator[Outcome[Result], None, None]:
    """The outcome of `work` on each file, in the order of `files`.

    `work` must pickle. Its results are of type `kind`: dataclasses, structs and arrays will do.
    An `identity` makes the run resumable. Its `repr` must hold the paths that the user named, and
    all that results depend on but the file. `jobs` is the number of processes (default: the cores).
    """
    keys = [file_key(file, index) for index, file in enumerate(files)]
    is_resumable = identity is not None and len(files) > 1
    finished = Finished([Path.cwd(), identity] if is_resumable else None)
    given = 0
    try:
        waiting = {index: files[index] for index, key in enumerate(keys) if not finished.has(key)}
        if len(waiting) < len(files):
            log.info("Resuming: %d of %d files are done.", len(files) - len(waiting), len(files))
        errors: dict[int, EdgedError] = {}
        replies = _replies(work, waiting.copy(), jobs, scheduler)
        with closing(replies), closing(Progress(len(files), len(waiting))) as progress:
            for index, file in enumerate(files):
                while index in waiting:
                    done, reply = next(replies)
                    if isinstance(reply, EdgedError):
                        errors[done] = reply
                    else:
                        finished.put(keys[done], reply)
                    del waiting[done]
                    progress.advance()
                error = errors.pop(index, None)
                result = None if error else decode(finished.get(keys[index]), kind)
                with progress.hidden(error is not None or sys.stdout.isatty()):
                    yield Outcome(file, result, error)
                given += 1
    finally:
        finished.close(complete=given == len(files))


def _replies(
    work: _Work, files: dict[int, str], jobs: int | None, scheduler: str | None
) -> Generator[tuple[int, _Reply], None, None]:
    """For each file its index and its reply, in the order in which they finish."""
    sizes = {index: _size(file) for index, file in files.items()}
    is_small = len(files) < 2 or sum(sizes.values()) < _WORTH_WORKERS_BYTES
    count = min(jobs or (1 if is_small else core_count()), len(files))
    # A pipe, such as /dev/stdin, is open in this process alone.
    has_pipe = any(_is_pipe(file) for index, file in files.items() if not sizes[index])
    if has_pipe and scheduler:
        raise UsageError("a cluster cannot read from a pipe. Save the audio as a file.")
    if not files or has_pipe or (count == 1 and not scheduler):
        for index, file in files.items():
            yield index, _attempt(work, Path(file), file)
        return
    with closing(Cluster(scheduler) if scheduler else Processes(count)) as workers:

        def submit(batch: list[int]) -> Future[list[_Reply]]:
            places = [(Path(files[index]).absolute(), files[index]) for index in batch]
            return workers.submit(_attempt_each, work, places)

        batches = _batches(sizes, workers.count)
        running: dict[Future[list[_Reply]], list[int]] = {}
        suspects: list[int] = []
        while batches or running:
            room = workers.count * _BATCHES_PER_WORKER - len(running)
            for _ in range(min(room, len(batches))):
                batch = batches.popleft()
                running[submit(batch)] = batch
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                batch = running.pop(future)
                if replies := _collect(future, workers):
                    yield from zip(batch, replies, strict=True)
                else:
                    suspects += batch
        for index in suspects:  # one at a time, to find the file that ends its worker
            replies = _collect(submit([index]), workers)
            cause = "working on it ended the process: it may be damaged, or memory ran out."
            yield index, replies[0] if replies else EdgedError(f"{files[index]}: {cause}")


def _collect(future: Future[list[_Reply]], workers: Workers) -> list[_Reply] | None:
    """None if a worker died."""
    try:
        return future.result()
    except workers.death:
        return None
    except CancelledError:
        raise EdgedError("the Dask scheduler went away. Run this again to resume.") from None
    except ImportError as error:
        raise EdgedError(f"a worker cannot run edged: {error}. Install it there.") from error


def _batches(sizes: dict[int, int], workers: int) -> deque[list[int]]:
    most_files = min(_BATCH_FILES, len(sizes) // (workers * _BATCHES_PER_WORKER))
    batches: deque[list[int]] = deque()
    filled = 0
    for index, size in sizes.items():
        if not batches or len(batches[-1]) >= most_files or filled + size > _BATCH_BYTES:
            batches.append([])
            filled = 0
        batches[-1].append(index)
        filled += size
    return batches


def _size(file: str) -> int:
    with suppress(OSError):
        return Path(file).stat().st_size
    return 0


def _is_pipe(file: str) -> bool:
    with suppress(OSError):
        return Path(file).is_fifo()
    return False


def _attempt_each(work: _Work, places: list[tuple[Path, str]]) -> list[_Reply]:
    return [_attempt(work, path, file) for path, file in places]


def _attempt(work: _Work, path: Path, file: str) -> _Reply:
    """An error begins with `file`, the name by which the user knows `path`."""
    try:
        return encode(work(path))
    except EdgedError as error:
        return type(error)(f"{file}: {str(error).removeprefix(f'{path}: ')}")
    except Exception as error:  # one odd file must not cost a night's work
        return EdgedError(f"{file}: {type(error).__name__}: {error}")
